//! The journal: an operation's events, derived from the facts that are stored about it.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::client::Client;
use crate::clock;
use crate::context::{Origin, ScheduleContext, SlotSource};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::operator::View;
use crate::rules::lifecycle::{State, Strategy};
use crate::store::Tx;
use crate::store::leases::Member;
use crate::store::operations::Values;
use crate::store::search::Receipt;
use crate::store::settle::Attempt;
use crate::word::words;

words! {
    /// Something that happened to an operation.
    #[non_exhaustive]
    pub enum Event {
        /// It was handed to BlackOps.
        Received = "operation.received",
        /// A deferred operation was stored for a worker.
        Accepted = "operation.accepted",
        /// A process claimed it.
        AttemptStarted = "attempt.started",
        /// The handler gave an outcome.
        AttemptSucceeded = "attempt.succeeded",
        /// The attempt failed, timed out or was lost with its process.
        AttemptFailed = "attempt.failed",
        /// It will be attempted again.
        RetryScheduled = "attempt.retry_scheduled",
        /// It ended with an outcome.
        Completed = "operation.completed",
        /// It was refused.
        Rejected = "operation.rejected",
        /// It failed for good.
        Failed = "operation.failed",
        /// It ran out of attempts, or could no longer be decoded.
        DeadLettered = "operation.dead_lettered",
        /// It was cancelled.
        Cancelled = "operation.cancelled",
        /// It was asked to stop while an attempt was under way.
        CancelRequested = "operation.cancel_requested",
        /// A workflow gave up its worker, to wait.
        Waiting = "workflow.waiting",
        /// A workflow's code and history were found to disagree.
        Parked = "workflow.parked",
        /// A workflow was asked to compensate and end.
        WorkflowCancelRequested = "workflow.cancel_requested",
        /// After its end, a new operation was made to do its work again.
        Retried = "operation.retried",
        /// An operator started its schedule by hand.
        Triggered = "schedule.triggered",
        /// An operator had its slot run late. The category is the state of a skip that it took over.
        Backfilled = "schedule.backfilled",
    }
}

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JournalEntry {
    /// What happened.
    pub event: Event,
    /// From 1, without gaps.
    pub sequence: u32,
    /// By the database's clock.
    #[serde(serialize_with = "clock::serialize")]
    pub occurred_at: DateTime<Utc>,
    /// The attempt that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// The category of a rejection, or the cause of a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// The code of a rejection, what a workflow waits for, or why it is parked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// When the next attempt is due.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "clock::serialize_optional")]
    pub retry_at: Option<DateTime<Utc>>,
    /// The operation that retries this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried_as: Option<OperationId>,
}

/// Everything on record about one operation. `Debug` leaves out the private part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// The operation.
    pub id: OperationId,
    /// Its durable type name.
    pub operation_type: String,
    /// Who runs it.
    pub strategy: Strategy,
    /// The queue of a deferred operation.
    pub queue: Option<String>,
    /// The slot that started it.
    pub schedule: Option<ScheduleContext>,
    /// The root that it descends from.
    pub correlation_id: OperationId,
    /// The operation that caused it.
    pub causation_id: Option<OperationId>,
    /// Where it stands.
    pub state: State,
    /// How many attempts it has used, including one under way.
    pub attempts: u32,
    /// Its journal.
    pub timeline: Vec<JournalEntry>,
    private: Private,
}

/// The part of an operation's record that may hold private data.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Private {
    /// The value's JSON, exactly as stored.
    pub value: Option<String>,
    /// The outcome's JSON.
    pub outcome: Option<String>,
    /// The text of each error and panic, with the number of its attempt.
    pub errors: Vec<(u32, String)>,
}

impl fmt::Debug for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Inspection {
    /// The value, the outcome and the text of errors.
    pub fn reveal(&self) -> &Private {
        &self.private
    }

    /// What a waiting workflow waits for, or why a parked one is parked.
    pub fn waiting_for(&self) -> Option<&str> {
        let suspension =
            self.timeline.iter().rfind(|it| matches!(it.event, Event::Waiting | Event::Parked));
        suspension?.code.as_deref().filter(|_| matches!(self.state, State::Waiting | State::Parked))
    }

    /// Puts an event among those that are noted already, by its time.
    fn insert(&mut self, event: Event, at: DateTime<Utc>) {
        let is_end = |it: &JournalEntry| {
            it.attempt.is_none()
                && !matches!(
                    it.event,
                    Event::Received | Event::Triggered | Event::Backfilled | Event::Accepted
                )
        };
        let later = self.timeline.iter().position(|it| it.occurred_at > at || is_end(it));
        let later = self.timeline.split_off(later.unwrap_or(self.timeline.len()).max(1));
        self.note(event, later.first().map_or(at, |next| at.min(next.occurred_at)), None);
        self.timeline
            .extend(later.into_iter().map(|it| JournalEntry { sequence: it.sequence + 1, ..it }));
    }

    /// Just the events of the timeline.
    pub fn events(&self) -> Vec<Event> {
        self.timeline.iter().map(|entry| entry.event).collect()
    }

    fn note(&mut self, event: Event, at: DateTime<Utc>, attempt: Option<u32>) -> &mut JournalEntry {
        // Different processes time these events, so a few microseconds may need straightening.
        let occurred_at = self.timeline.last().map_or(at, |last| at.max(last.occurred_at));
        let index = self.timeline.len();
        let (category, code, retry_at, retried_as) = Default::default();
        let sequence = index as u32 + 1;
        self.timeline.push(JournalEntry {
            event,
            sequence,
            occurred_at,
            attempt,
            category,
            code,
            retry_at,
            retried_as,
        });
        &mut self.timeline[index]
    }

    fn start(&mut self, attempt: u32, at: DateTime<Utc>, asked_to_stop: Option<DateTime<Utc>>) {
        self.note(Event::AttemptStarted, at, Some(attempt));
        if let Some(at) = asked_to_stop {
            self.note(Event::CancelRequested, at, None);
        }
    }

    /// `asked_to_stop` is when that was requested, if it was during this attempt.
    fn add(&mut self, attempt: Attempt, asked_to_stop: Option<DateTime<Utc>>) {
        let (at, number) = (attempt.finished_at, attempt.started_at.map(|_| attempt.number));
        if let Some(started_at) = attempt.started_at {
            self.start(attempt.number, started_at, asked_to_stop);
            if attempt.state == State::Completed {
                self.note(Event::AttemptSucceeded, at, number);
            } else if attempt
                .cause()
                .is_some_and(|cause| cause.spends_attempt() || attempt.state.has_ended())
            {
                self.note(Event::AttemptFailed, at, number).category.clone_from(&attempt.category);
            }
        }
        self.state = attempt.state;
        self.attempts = attempt.spent();
        let entry = match attempt.state {
            State::Completed => self.note(Event::Completed, at, None),
            State::Rejected => self.note(Event::Rejected, at, None),
            State::DeadLettered => self.note(Event::DeadLettered, at, None),
            State::Cancelled => self.note(Event::Cancelled, at, None),
            State::Waiting => self.note(Event::Waiting, at, number),
            State::Parked => self.note(Event::Parked, at, number),
            State::RetryScheduled => self.note(Event::RetryScheduled, at, number),
            _ => self.note(Event::Failed, at, None),
        };
        (entry.category, entry.code, entry.retry_at) = (
            attempt.category,
            attempt.code,
            attempt.retry_at.filter(|_| attempt.state != State::Waiting),
        );
        match attempt.state {
            State::Completed => self.private.outcome = attempt.detail,
            _ => self.private.errors.extend(attempt.detail.map(|text| (attempt.number, text))),
        }
    }
}

impl Client {
    /// The state and journal of an operation, of any type.
    ///
    /// # Errors
    ///
    /// If no operation has the id, or the database fails.
    pub async fn inspect(&self, id: OperationId) -> Result<Inspection, RuntimeError> {
        Ok(View::of(self).inspect(id, true, u32::MAX).await?.0)
    }
}

impl View {
    /// Like [`Client::inspect`], from the `last` claims only, and how many came before those. Without
    /// `reveal` the value, the outcome and the errors are not read, and are empty.
    pub async fn inspect(
        &self,
        id: OperationId,
        reveal: bool,
        last: u32,
    ) -> Fallible<(Inspection, u32)> {
        let (client, data) = (self.0.clone(), if reveal { Values::With } else { Values::Without });
        let inspect = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let attempts = tx.attempts(id, data, last).await?;
            let earlier = attempts.first().map_or(0, |first| first.claim.saturating_sub(1));
            let inspection = match stored(&mut tx, id, data, attempts).await? {
                None => only_claimed(&client, &mut tx, id).await?,
                found => found,
            };
            tx.commit().await?;
            Ok((inspection.ok_or(RuntimeError::NotFound(id))?, earlier))
        });
        inspect.await
    }
}

async fn stored(
    tx: &mut Tx<'_>,
    id: OperationId,
    data: Values,
    attempts: Vec<Attempt>,
) -> Fallible<Option<Inspection>> {
    let Some(operation) = tx.operations([id].into_iter(), data).await?.remove(&id) else {
        return Ok(None);
    };
    let (lane, receipt) = (tx.lane_of(id).await?, tx.receipts(vec![id]).await?.pop());
    let (Some(lane), Some(Receipt { received_at, .. })) = (lane, receipt) else {
        return Ok(None);
    };
    let origin = Origin::decode(operation.origin.as_deref()).unwrap_or_default();

    let mut inspection = Inspection {
        id,
        strategy: lane.strategy(),
        queue: lane.named_queue(),
        operation_type: lane.operation_type,
        schedule: origin.schedule,
        correlation_id: origin.correlation_id.unwrap_or(id),
        causation_id: origin.causation_id,
        state: State::Accepted,
        attempts: 0,
        timeline: Vec::new(),
        private: Private { value: Some(operation.value), ..Private::default() },
    };
    inspection.note(Event::Received, received_at, None);
    match inspection.schedule.as_ref().map(|slot| (slot.source, slot.took_over.clone())) {
        Some((SlotSource::Trigger, _)) => _ = inspection.note(Event::Triggered, received_at, None),
        Some((SlotSource::Backfill, skip)) => {
            inspection.note(Event::Backfilled, received_at, None).category = skip;
        }
        _ => {}
    }
    let refused = attempts.first().is_some_and(|first| first.claim == 0);
    if inspection.strategy == Strategy::Deferred && !refused {
        inspection.note(Event::Accepted, received_at, None);
    }
    let last_claim = attempts.last().map_or(0, |last| last.claim);
    let events = tx.events(id).await?;
    let noted = |event| events.iter().find(|noted| noted.event == event);
    // No claim follows a request to stop, so it belongs to the last one.
    let asked_to_stop = noted(Event::CancelRequested).map(|noted| noted.occurred_at);
    for attempt in attempts {
        let asked_to_stop = asked_to_stop.filter(|_| attempt.state.has_ended());
        inspection.add(attempt, asked_to_stop);
    }
    if let Some(retried) = noted(Event::Retried) {
        inspection.note(Event::Retried, retried.occurred_at, None).retried_as = retried.related_id;
    }

    if !inspection.state.has_ended() {
        for lease in tx.leases().await? {
            let is_open = |member: &&Member| member.id == id && member.claim > last_claim;
            if let Some(member) = lease.members.iter().find(is_open) {
                inspection.start(member.attempt, lease.claimed_at, asked_to_stop);
                (inspection.state, inspection.attempts) = (State::Running, member.attempt);
            }
        }
    }
    if let Some(asked) = noted(Event::WorkflowCancelRequested) {
        inspection.insert(asked.event, asked.occurred_at);
    }
    Ok(Some(inspection))
}

/// An occurrence has its operation id before the operation has been received.
async fn only_claimed(
    client: &Client,
    tx: &mut Tx<'_>,
    id: OperationId,
) -> Fallible<Option<Inspection>> {
    let Some(pending) = tx.pending_by_id(vec![id]).await?.pop() else {
        return Ok(None);
    };
    let entry = client.entry_named(&pending.operation_type);
    Ok(Some(Inspection {
        id,
        strategy: entry.as_ref().map_or(Strategy::Inline, |entry| entry.definition.strategy),
        schedule: Some(pending.context()),
        operation_type: pending.operation_type,
        queue: None,
        correlation_id: id,
        causation_id: None,
        state: State::Claimed,
        attempts: 0,
        timeline: Vec::new(),
        private: Private {
            errors: pending.detail.map(|text| (0, text)).into_iter().collect(),
            ..Private::default()
        },
    }))
}
