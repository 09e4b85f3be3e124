//! Searching operations.

use std::collections::HashMap;

use chrono::{DateTime, Datelike, Utc};
use serde::Serialize;

use crate::client::Client;
use crate::clock;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::name::Name;
use crate::rules::lifecycle::State;
use crate::store::Tx;
use crate::store::lanes::Lane;
use crate::store::operations::Values;
use crate::store::search::{Query, Receipt};

const MAX_PAGE: usize = 10_000;

/// Which operations to look at. Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter {
    pub(super) state: Option<State>,
    operation_type: Option<String>,
    queue: Option<String>,
    workflows: bool,
    since: Option<DateTime<Utc>>,
    until: Option<DateTime<Utc>>,
    pub(super) before: Option<OperationId>,
}

impl Filter {
    /// Every operation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Those in one state.
    pub fn state(self, state: impl Into<Option<State>>) -> Self {
        Self { state: state.into(), ..self }
    }

    /// Those of one type.
    pub fn operation_type(self, operation_type: impl Into<String>) -> Self {
        Self { operation_type: Some(operation_type.into()), ..self }
    }

    /// Only workflows.
    pub fn workflows(self) -> Self {
        Self { workflows: true, ..self }
    }

    /// Those in one queue.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self { queue: Some(queue.into()), ..self }
    }

    /// Those received at or after a time.
    pub fn since(self, since: impl Into<Option<DateTime<Utc>>>) -> Self {
        Self { since: since.into(), ..self }
    }

    /// Those received before a time.
    pub fn until(self, until: impl Into<Option<DateTime<Utc>>>) -> Self {
        Self { until: until.into(), ..self }
    }

    /// Those that come after a page: give it that page's [`next`](Page::next).
    pub fn before(self, before: impl Into<Option<OperationId>>) -> Self {
        Self { before: before.into(), ..self }
    }

    /// The matches, newest first, and the lanes that they may be in.
    pub(super) async fn find(
        &self,
        tx: &mut Tx<'_>,
        limit: usize,
    ) -> Fallible<(Vec<Receipt>, HashMap<i64, Lane>)> {
        let lanes = self.lanes(tx).await?;
        let ids: Vec<_> = lanes.keys().copied().collect();
        Ok((tx.search(&self.query(&ids, limit)).await?, lanes))
    }

    /// Checks the conditions, and gives the lanes that meet them.
    pub(super) async fn lanes(&self, tx: &mut Tx<'_>) -> Fallible<HashMap<i64, Lane>> {
        self.operation_type.as_deref().map(|it| Name::OperationType.check(it)).transpose()?;
        self.queue.as_deref().map(|it| Name::Queue.check(it)).transpose()?;
        if matches!(
            self.state,
            Some(
                State::Claimed
                    | State::Queued
                    | State::SkippedMisfire
                    | State::SkippedOverlap
                    | State::SkippedPaused
            )
        ) {
            return Err(RuntimeError::Input(
                "only occurrences have that state; see `schedule history`".into(),
            ));
        }
        let mut lanes = tx.all_lanes().await?;
        lanes.retain(|lane| {
            self.operation_type.as_ref().is_none_or(|wanted| *wanted == lane.operation_type)
                && (lane.workflow || !self.workflows)
                && self.queue.as_ref().is_none_or(|wanted| *wanted == lane.queue)
        });
        Ok(lanes.into_iter().map(|lane| (lane.id, lane)).collect())
    }

    pub(super) fn query<'a>(&self, lanes: &'a [i64], limit: usize) -> Query<'a> {
        // Years outside these would not sort as text.
        let [first, last] =
            [1970, 9000].map(|year| DateTime::UNIX_EPOCH.with_year(year).unwrap_or_default());
        Query {
            state: self.state,
            lanes,
            narrow: self.operation_type.is_some() || self.queue.is_some() || self.workflows,
            since: self.since.unwrap_or(first).clamp(first, last),
            until: self.until.unwrap_or(last).clamp(first, last),
            from: OperationId::MIN,
            before: self.before,
            limit,
        }
    }
}

/// One line of a search.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OperationSummary {
    /// The operation.
    pub id: OperationId,
    /// Its durable type name.
    #[serde(rename = "type")]
    pub operation_type: String,
    /// `None` if it is inline.
    pub queue: Option<String>,
    /// Where it stands.
    pub state: State,
    /// How many attempts it has used, including one under way.
    pub attempts: u32,
    /// Why its last attempt gave no outcome.
    pub category: Option<String>,
    /// What a workflow waits for, or why it is parked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// When it was received.
    #[serde(serialize_with = "clock::serialize")]
    pub received_at: DateTime<Utc>,
}

/// Some of the results of a search, newest first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Page {
    /// The results.
    pub operations: Vec<OperationSummary>,
    /// What to give [`Filter::before`] for more. `None` on the last page.
    pub next: Option<OperationId>,
}

impl Client {
    /// Up to `limit` operations that match, newest first.
    ///
    /// # Errors
    ///
    /// If `limit` is not from 1 to 10,000, a name is malformed, or the database fails.
    pub async fn search(&self, filter: Filter, limit: usize) -> Result<Page, RuntimeError> {
        if !(1..=MAX_PAGE).contains(&limit) {
            return Err(RuntimeError::Input(format!(
                "a page holds from 1 to {MAX_PAGE} operations"
            )));
        }
        let search = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let (mut receipts, lanes) = filter.find(&mut tx, limit + 1).await?;
            let more = receipts.len() > limit;
            receipts.truncate(limit);
            let next = receipts.last().map(|receipt| receipt.id).filter(|_| more);
            let found = summaries(&mut tx, receipts, &lanes).await?;
            let operations = found.into_iter().map(|(summary, ..)| summary).collect();
            tx.commit().await.map(|()| Page { operations, next })
        });
        search.await
    }
}

/// Where each of the operations that are in `lanes` stands, and when it ended.
pub(super) async fn summaries(
    tx: &mut Tx<'_>,
    receipts: Vec<Receipt>,
    lanes: &HashMap<i64, Lane>,
) -> Fallible<Vec<(OperationSummary, Receipt, Option<DateTime<Utc>>)>> {
    let mut last =
        tx.last_attempts(receipts.iter().map(|it| it.id).collect(), Values::Without).await?;
    let claims = tx.leases().await?.into_iter().flat_map(|lease| lease.members);
    let claims: HashMap<_, _> = claims.map(|it| ((it.id, it.claim), it.attempt)).collect();

    let summary = |receipt: Receipt| {
        let Receipt { id, lane, received_at, .. } = receipt;
        let (lane, last) = (lanes.get(&lane)?, last.remove(&id));
        let (state, attempts) =
            match (claims.get(&(id, last.as_ref().map_or(1, |it| it.claim + 1))), &last) {
                (Some(attempt), _) => (State::Running, *attempt),
                (None, Some(last)) => (last.state, last.spent()),
                (None, None) => (State::Accepted, 0),
            };
        let ended_at = last.as_ref().map(|last| last.finished_at).filter(|_| state.has_ended());
        let (operation_type, queue) = (lane.operation_type.clone(), lane.named_queue());
        let (category, code) = last.map(|last| (last.category, last.code)).unwrap_or_default();
        let waiting_for = code.filter(|_| matches!(state, State::Waiting | State::Parked));
        let summary = OperationSummary {
            id,
            operation_type,
            queue,
            state,
            attempts,
            category,
            waiting_for,
            received_at,
        };
        Some((summary, receipt, ended_at))
    };
    Ok(receipts.into_iter().filter_map(summary).collect())
}
