//! What an attempt knows about itself.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, FixedOffset, Offset, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::app::entry::Entry;
use crate::authorization::Actor;
use crate::client::Client;
use crate::clock::Reading;
use crate::error::{Fallible, RuntimeError};
use crate::handler::{Error, Rejection, Result};
use crate::id::OperationId;
use crate::interrupt::Interrupt;
use crate::rules::lifecycle::{Cause, Report};
use crate::rules::limit::Gate;
use crate::service::Caller;
use crate::trace::TraceContext;
use crate::transaction::Slot;
use crate::word::words;

/// The slot that started an operation. It is the same on every attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScheduleContext {
    name: String,
    scheduled_at: DateTime<Utc>,
    timezone: String,
    /// Kept, so that newer zone data cannot change the local time between attempts.
    utc_offset: i32,
    #[serde(default, skip_serializing_if = "SlotSource::is_slot")]
    pub(crate) source: SlotSource,
    /// The state of the skipped slot whose row a backfill took over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) took_over: Option<String>,
}

words! {
    /// What made an occurrence of a schedule.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum SlotSource {
        /// Its slot came.
        #[default]
        Slot = "slot",
        /// An operator started it, outside the schedule's slots.
        Trigger = "trigger",
        /// An operator had a past slot run.
        Backfill = "backfill",
    }
}

impl SlotSource {
    fn is_slot(&self) -> bool {
        *self == Self::Slot
    }
}

impl ScheduleContext {
    pub(crate) fn new(name: &str, timezone: &str, slot: DateTime<FixedOffset>) -> Self {
        Self {
            name: name.into(),
            scheduled_at: slot.to_utc(),
            timezone: timezone.into(),
            utc_offset: slot.offset().local_minus_utc(),
            source: SlotSource::Slot,
            took_over: None,
        }
    }

    /// The name of the schedule.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// For a schedule made at run time, the key that it was made with.
    pub fn key(&self) -> Option<&str> {
        self.name.split_once(':').map(|(_, key)| key)
    }

    /// Whether the slot came, was triggered or was backfilled.
    pub fn source(&self) -> SlotSource {
        self.source
    }

    /// The slot, which may be well before the present time.
    pub fn scheduled_at(&self) -> DateTime<Utc> {
        self.scheduled_at
    }

    /// The IANA name of the schedule's zone.
    pub fn timezone(&self) -> &str {
        &self.timezone
    }

    /// The slot on the clocks of the schedule's zone.
    pub fn local_time(&self) -> DateTime<FixedOffset> {
        let offset = FixedOffset::east_opt(self.utc_offset).unwrap_or(Utc.fix());
        self.scheduled_at.with_timezone(&offset)
    }
}

/// Where an operation came from. A plain root has none of it, and stores nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<OperationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub causation_id: Option<OperationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<Actor>,
    /// The root's actor, where it differs from `actor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin_actor: Option<Actor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<ScheduleContext>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<TraceContext>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// The workflow that caused it waits for its end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaited: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<Box<Caller>>,
}

impl Origin {
    pub(crate) fn parent(&self) -> Option<OperationId> {
        self.causation_id.filter(|_| self.awaited)
    }

    pub(crate) fn encode(&self) -> Option<String> {
        (*self != Self::default()).then(|| serde_json::to_string(self).ok()).flatten()
    }

    pub(crate) fn decode(stored: Option<&str>) -> Fallible<Self> {
        stored.map_or(Ok(Self::default()), serde_json::from_str).map_err(|_| {
            RuntimeError::Storage("the stored context of an operation is damaged".into())
        })
    }
}

/// The identity and origin of the running operation.
pub struct ExecutionContext {
    pub(crate) id: OperationId,
    pub(crate) operation_type: &'static str,
    pub(crate) attempt: u32,
    pub(crate) origin: Origin,
    pub(crate) client: Client,
    /// `None` at acceptance.
    pub(crate) live: Option<Arc<Live>>,
}

/// What an attempt shares with the runner that watches it.
pub(crate) struct Live {
    pub interrupt: Interrupt,
    pub transaction: Slot,
    pub timeout: Duration,
    pub lease: Uuid,
    pub claim: u32,
    pub reading: Reading,
}

impl fmt::Debug for ExecutionContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut context = f.debug_struct("ExecutionContext");
        context.field("id", &self.id).field("attempt", &self.attempt).finish_non_exhaustive()
    }
}

impl ExecutionContext {
    /// The context of an operation that has not been accepted yet.
    pub(crate) fn at_acceptance(
        client: &Client,
        entry: &Entry,
        id: OperationId,
        origin: Origin,
    ) -> Self {
        let operation_type = entry.definition.name;
        Self { id, operation_type, attempt: 0, origin, client: client.clone(), live: None }
    }

    /// The id, which is the same on every attempt and so makes a good idempotency key.
    pub fn operation_id(&self) -> OperationId {
        self.id
    }

    /// The durable type name.
    pub fn operation_type(&self) -> &str {
        self.operation_type
    }

    /// The number of this attempt, from 1. A policy that is asked at acceptance sees 0.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The id of the root operation that this one descends from: its own, on a root.
    pub fn correlation_id(&self) -> OperationId {
        self.origin.correlation_id.unwrap_or(self.id)
    }

    /// The id of the operation that caused this one.
    pub fn causation_id(&self) -> Option<OperationId> {
        self.origin.causation_id
    }

    /// Whom this operation runs for.
    pub fn actor(&self) -> Option<&Actor> {
        self.origin.actor.as_ref()
    }

    /// Whom the root operation ran for.
    pub fn origin_actor(&self) -> Option<&Actor> {
        self.origin.origin_actor.as_ref().or(self.actor())
    }

    /// The slot, on an operation that a schedule started. `None` on manual runs and children.
    pub fn schedule(&self) -> Option<&ScheduleContext> {
        self.origin.schedule.as_ref()
    }

    /// The call, on an operation that serves one. `None` on its children.
    pub fn caller(&self) -> Option<&Caller> {
        self.origin.caller.as_deref()
    }

    /// The W3C trace context that the operation was enqueued with.
    pub fn trace_context(&self) -> Option<&TraceContext> {
        self.origin.trace.as_ref()
    }

    /// Whether this attempt has been told to stop: by an operator, its time-out, a shutdown or the
    /// loss of its lease.
    ///
    /// A handler that has asked gets one second to return an error. Any other is dropped at once,
    /// at its next `await`.
    pub fn is_cancelled(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.interrupt.is_raised())
    }

    /// Completes when [`is_cancelled`](Self::is_cancelled) becomes true.
    pub async fn cancelled(&self) {
        match &self.live {
            Some(live) => live.interrupt.raised().await,
            None => std::future::pending().await,
        }
    }

    /// The checks of a call that its caller could not make: the handler's validation, and that it is
    /// not too late to begin.
    pub(crate) fn check_call(
        &self,
        validate: impl FnOnce() -> Result<(), Rejection>,
    ) -> Result<()> {
        let (Some(caller), Some(live)) = (self.caller(), &self.live) else { return Ok(()) };
        // An operator's retry has the caller too, but no deadline binds it.
        let deadline = caller.call_deadline_at.filter(|_| caller.service_call_id.0 == self.id);
        if deadline.is_some_and(|at| at <= self.client.store().clock().now(live.reading)) {
            return Err(Error::reported(Report::Failed(Cause::Cancelled, None)));
        }
        Ok(validate()?)
    }

    /// The origin of an operation that this one enqueues.
    pub(crate) fn child_origin(&self, actor: Option<Actor>) -> Origin {
        let actor = actor.or_else(|| self.actor().cloned());
        Origin {
            correlation_id: Some(self.correlation_id()),
            causation_id: Some(self.id),
            origin_actor: self.origin_actor().filter(|root| Some(*root) != actor.as_ref()).cloned(),
            actor,
            trace: self.origin.trace.clone(),
            ..Origin::default()
        }
    }
}
