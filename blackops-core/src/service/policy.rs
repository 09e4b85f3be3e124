//! What an application puts in the catalog.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::address;
use super::contract::{Offer, Restriction};
use crate::app::definition::Definition;
use crate::rules::limit::{Gate, Limit};
use crate::rules::retry::RetryPolicy;
use crate::word::words;

words! {
    /// What a call waits for, unless it says so itself.
    #[derive(Default)]
    pub enum Mode {
        /// The end of the call.
        #[default]
        Sync = "sync",
        /// Its admission.
        Async = "async",
    }
}

/// The rules of the boundary for one service operation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallPolicy {
    /// If the endpoint is restricted, the namespaces that it lets through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_allow: Option<Vec<String>>,
    /// The same for the service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_allow: Option<Vec<String>>,
    /// The namespaces that may call; `*` is any. A caller sees only what applies to itself.
    pub allow: Vec<String>,
    /// The default mode.
    pub mode: Mode,
    /// A call's deadline is this long after its acceptance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// The deadline of every call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_at: Option<DateTime<Utc>>,
    /// The rate of admissions, and how many calls may be open.
    pub limit: Limit,
    /// When to stop admitting calls that are likely to fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub circuit: Option<Circuit>,
    /// Whether cancelling its only caller cancels a call.
    pub cancel_with_caller: bool,
}

/// A circuit breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Circuit {
    /// So many failures in a row open it.
    pub failures: u32,
    /// It then refuses every call for this long, and after that admits one in each such period.
    pub cooldown_ms: u64,
}

impl CallPolicy {
    /// Every level that has a list must have the caller in it.
    pub(crate) fn allows(&self, namespace: &str) -> bool {
        let lists = [&self.endpoint_allow, &self.service_allow].into_iter().flatten();
        lists.chain([&self.allow]).all(|list| list.iter().any(|it| names(it, namespace)))
    }

    /// Without the names of the other callers.
    pub(crate) fn for_caller(mut self, namespace: &str) -> Self {
        let lists = [&mut self.endpoint_allow, &mut self.service_allow].into_iter().flatten();
        lists.chain([&mut self.allow]).for_each(|list| list.retain(|it| names(it, namespace)));
        self
    }

    pub(crate) fn deadline(&self, accepted_at: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.timeout_ms.map(|ms| accepted_at + Duration::from_millis(ms)).or(self.deadline_at)
    }
}

fn names(entry: &str, namespace: &str) -> bool {
    entry == namespace || entry == "*"
}

/// What a caller needs in order to queue a handler that it does not link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub operation_type: String,
    pub queue: String,
    pub priority: i8,
    pub workflow: bool,
    pub gate: Option<Gate>,
    pub retry: RetryPolicy,
}

/// One row of the catalog, as a binary has it.
#[derive(Clone, Debug)]
pub struct Listing {
    pub address: String,
    pub(crate) built_at: DateTime<Utc>,
    /// Of a restriction, only `allow` counts.
    pub policy: CallPolicy,
    /// `None` for a restriction.
    pub(crate) target: Option<Target>,
}

impl Listing {
    pub fn operation_type(&self) -> Option<&str> {
        Some(&self.target.as_ref()?.operation_type)
    }

    fn of_offer(offer: Offer, definition: &Definition) -> Self {
        let millis = |duration: Duration| duration.as_millis() as u64;
        let policy = CallPolicy {
            mode: offer.mode,
            timeout_ms: offer.timeout.map(millis),
            deadline_at: offer.deadline_at.and_then(DateTime::from_timestamp_micros),
            limit: offer.limit,
            circuit: (offer.circuit)
                .map(|(failures, cooldown)| Circuit { failures, cooldown_ms: millis(cooldown) }),
            cancel_with_caller: offer.cancel_with_caller,
            ..CallPolicy::default()
        };
        let target = Target {
            operation_type: definition.name.into(),
            queue: definition.options.queue.to_string(),
            priority: definition.options.priority,
            workflow: definition.workflow,
            // The attribute refuses a key here.
            gate: definition.limit.map(|it| it.gate(address::namespace(offer.address), "")),
            retry: definition.options.retry,
        };
        Self {
            target: Some(target),
            ..Self::new(offer.address, offer.built_at, offer.allow, policy)
        }
    }

    fn new(address: &str, built_at: i64, allow: &[&str], policy: CallPolicy) -> Self {
        Self {
            address: address.into(),
            built_at: DateTime::from_timestamp_micros(built_at).unwrap_or_default(),
            policy: CallPolicy { allow: allow.iter().map(|it| (*it).into()).collect(), ..policy },
            target: None,
        }
    }
}

/// The catalog of these operations in order of address, and what is wrong with it. If they are
/// not the `whole` binary's, restrictions on the others are left out.
pub(crate) fn listings(definitions: &[Definition], whole: bool) -> (Vec<Listing>, Vec<String>) {
    let offered =
        definitions.iter().filter_map(|it| Some((Listing::of_offer(it.offer?, it), it.place)));
    let (mut declared, mut problems): (Vec<_>, Vec<_>) = (offered.collect(), Vec::new());
    let offers = declared.len();
    for Restriction { address, built_at, allow, place } in inventory::iter::<Restriction> {
        if declared[..offers].iter().any(|(it, _)| address::is_within(&it.address, address)) {
            declared.push((Listing::new(address, *built_at, allow, CallPolicy::default()), place));
        } else if whole {
            // A misspelt restriction would leave the real endpoint open.
            problems.push(format!(
                "`restrict!` ({place}) names `{address}`, where the application serves nothing"
            ));
        }
    }
    let mut catalog = BTreeMap::new();
    for (listing, place) in declared {
        if let Some((first, other)) = catalog.insert(listing.address.clone(), (listing, place)) {
            problems
                .push(format!("`{}` is declared twice: at {other} and at {place}", first.address));
        }
    }
    (catalog.into_values().map(|(listing, _)| listing).collect(), problems)
}
