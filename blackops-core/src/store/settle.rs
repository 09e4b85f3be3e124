//! The one way out of a claim.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::column::Row;
use super::leases::Member;
use super::operations::{NewOperation, Values};
use super::ready::{self, Place, Taken};
use super::sql::{Sql, sql, table};
use super::{Tx, leases};
use crate::codec::diagnostic;
use crate::context::Origin;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::journal::Event;
use crate::limits;
use crate::rules::lifecycle::{Cause, Report, Standing, State, Verdict};
use crate::rules::limit::Gate;
use crate::word::Word;
use crate::workflow::mail;

/// A row of `attempts`: how one claim ended.
#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    /// 0 for an operation that was refused before it was accepted.
    pub claim: u32,
    pub number: u32,
    /// `None` if no attempt was under way.
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: DateTime<Utc>,
    /// The state that it left the operation in.
    pub state: State,
    pub retry_at: Option<DateTime<Utc>>,
    /// The word of a `Cause`, or of a rejection's category.
    pub category: Option<String>,
    pub code: Option<String>,
    /// The outcome's JSON, or an error's text.
    pub detail: Option<String>,
}

impl Attempt {
    /// An ending with no attempt under way. A caller that had one fills in the rest.
    pub(crate) fn new(report: Report, verdict: Verdict, finished_at: DateTime<Utc>) -> Self {
        let (mut state, retry_at) = match verdict {
            Verdict::End(state) => (state, None),
            Verdict::Retry { at, .. } => (State::RetryScheduled, Some(at)),
        };
        let (category, code, detail) = match report {
            Report::Succeeded(outcome) => (None, None, Some(outcome)),
            Report::Rejected(it) => (Some(it.category.word()), Some(diagnostic(&it.code)), None),
            Report::Snoozed(_) => (Some(Cause::Snoozed.word()), None, None),
            Report::Suspended(it) => {
                state = if it.unread.is_some() { State::Waiting } else { State::Parked };
                (None, Some(diagnostic(&it.reason)), None)
            }
            Report::Failed(cause @ Cause::Application, json) => (Some(cause.word()), None, json),
            Report::Failed(cause, text) => {
                (Some(cause.word()), None, text.as_deref().map(diagnostic))
            }
        };
        let category = category.map(Into::into);
        Self {
            claim: 0,
            number: 0,
            started_at: None,
            finished_at,
            state,
            retry_at,
            category,
            code,
            detail,
        }
    }

    pub(crate) fn cause(&self) -> Option<Cause> {
        self.category
            .as_deref()
            .filter(|_| self.state != State::Rejected)
            .and_then(Cause::from_word)
    }

    /// How many attempts the operation has used up after this one.
    pub(crate) fn spent(&self) -> u32 {
        // A workflow that gets as far as waiting has made progress, so its count starts again.
        if self.state == State::Waiting {
            return 0;
        }
        let free = self.state == State::Parked
            || self.cause().is_some_and(|cause| !cause.spends_attempt());
        self.number.saturating_sub(free.into())
    }

    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            claim: row.get()?,
            number: row.get()?,
            started_at: row.get()?,
            finished_at: row.get()?,
            state: row.get()?,
            retry_at: row.get()?,
            category: row.get()?,
            code: row.get()?,
            detail: row.get()?,
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Settlement {
    pub id: OperationId,
    /// Where in the queue a retry goes.
    pub track: i64,
    pub scheduled: bool,
    /// The outcome is for the caller only.
    pub ephemeral: bool,
    pub gate: Option<Gate>,
    /// The workflow that waits for its end.
    pub parent: Option<OperationId>,
    pub serves_call: bool,
    /// For a workflow that suspends, how many letters it knew that it was leaving unread.
    pub unread: Option<u32>,
    pub attempt: Attempt,
}

impl Settlement {
    /// Ends an operation before it has been accepted.
    pub(crate) fn refusal(
        id: OperationId,
        scheduled: bool,
        report: Report,
        now: DateTime<Utc>,
    ) -> Self {
        let state =
            if matches!(report, Report::Rejected(_)) { State::Rejected } else { State::Failed };
        let attempt = Attempt::new(report, Verdict::End(state), now);
        Self {
            id,
            track: 0,
            scheduled,
            ephemeral: false,
            gate: None,
            parent: None,
            serves_call: false,
            unread: None,
            attempt,
        }
    }

    /// Ends an operation that has been taken from the queue, with no attempt.
    pub(crate) fn cancelled(taken: &Taken, origin: &Origin, now: DateTime<Utc>) -> Self {
        let (report, verdict) =
            (Report::Failed(Cause::Cancelled, None), Verdict::End(State::Cancelled));
        Self {
            id: taken.member.id,
            track: 0,
            scheduled: origin.schedule.is_some(),
            ephemeral: false,
            gate: origin.gate,
            parent: origin.parent(),
            serves_call: origin.caller.is_some(),
            unread: None,
            attempt: Attempt {
                claim: taken.member.claim,
                number: taken.member.attempt - 1,
                ..Attempt::new(report, verdict, now)
            },
        }
    }

    /// Ends a claim that began at `started_at`.
    pub(crate) fn of_claim(
        member: Member,
        lane: i64,
        standing: &Standing,
        started_at: DateTime<Utc>,
        ending: (Report, Verdict, DateTime<Utc>),
    ) -> Self {
        let (report, verdict, finished_at) = ending;
        let unread = if let Report::Suspended(it) = &report { it.unread } else { None };
        let attempt = Attempt {
            claim: member.claim,
            number: member.attempt,
            started_at: Some(started_at),
            ..Attempt::new(report, verdict, finished_at.max(started_at))
        };
        let track = Place::track(lane, matches!(verdict, Verdict::Retry { suspect: true, .. }));
        Self {
            id: member.id,
            track,
            scheduled: standing.scheduled,
            ephemeral: false,
            gate: standing.gate,
            parent: standing.parent,
            serves_call: standing.serves_call,
            unread,
            attempt,
        }
    }

    /// The row that it leaves in the queue.
    pub(crate) fn retry(&self) -> Option<Taken> {
        let place = Place { track: self.track, due_at: self.attempt.retry_at?, id: self.id };
        Some(Taken::new(place, self.attempt.claim, self.attempt.spent()))
    }

    fn stored_detail(&self) -> Option<&String> {
        let hidden = self.ephemeral && self.attempt.state == State::Completed;
        self.attempt.detail.as_ref().filter(|_| !hidden)
    }
}

impl Tx<'_> {
    /// Records how claims ended, queues the retries and closes whatever waited on the rest. The
    /// caller has the right to: it holds the fence, or took the operations from the queue itself.
    /// `emptied` are the leases that this leaves without an open member.
    pub(crate) async fn settle(
        &mut self,
        settled: &[&Settlement],
        emptied: &[Uuid],
    ) -> Fallible<()> {
        let leases = leases::delete(emptied.iter().copied());
        let retries: Vec<_> = settled.iter().filter_map(|it| it.retry()).collect();
        let retries = ready::insert(&retries, &mut self.news);
        self.execute_all(vec![insert_attempts(settled), retries, leases]).await?;
        self.news.endings |= settled.iter().any(|it| it.attempt.state.has_ended());
        mail::tell_of_endings(self, settled).await?;
        limits::leave(self, settled).await?;

        let mut endings = BTreeMap::<_, Vec<_>>::new();
        for it in settled.iter().filter(|it| it.scheduled && it.attempt.state.has_ended()) {
            endings
                .entry((it.attempt.state, it.attempt.category.as_ref()))
                .or_default()
                .push(it.id);
        }
        let mut schedules = Vec::new();
        for ((state, category), ids) in endings {
            schedules.extend(self.close_occurrences(ids, state, category).await?);
        }
        self.advance_lines(schedules.iter().map(String::as_str).collect()).await
    }

    /// Puts on record a root or a child that was not accepted.
    pub(crate) async fn refuse(
        &mut self,
        operation: &NewOperation,
        report: Report,
    ) -> Fallible<Attempt> {
        self.receive(&[], &[operation]).await?;
        let refusal = Settlement::refusal(operation.id, false, report, self.now());
        self.settle(&[&refusal], &[]).await?;
        Ok(refusal.attempt)
    }

    /// Brings settlements up to date with what was asked of their operations while they ran: one
    /// that was cancelled is not retried, and a workflow does not sleep through a letter. The caller
    /// holds their leases' locks, so no cancellation is still on its way.
    pub(crate) async fn reconsider(&mut self, mut settled: Vec<&mut Settlement>) -> Fallible<()> {
        let mut retries: Vec<_> =
            settled.iter_mut().filter(|it| it.attempt.state == State::RetryScheduled).collect();
        let asked =
            self.having(Event::CancelRequested, retries.iter().map(|it| it.id).collect()).await?;
        for settlement in retries.iter_mut().filter(|it| asked.contains(&it.id)) {
            (settlement.attempt.state, settlement.attempt.retry_at) = (State::Cancelled, None);
        }
        mail::recheck(self, &mut settled).await
    }

    /// The last attempt of each of these operations that has had one.
    pub(crate) async fn last_attempts(
        &mut self,
        ids: Vec<OperationId>,
        details: Values,
    ) -> Fallible<HashMap<OperationId, Attempt>> {
        let last = sql("SELECT operation_id, claim, attempt, started_at, finished_at, state, retry_at, category, code, ")
            .then(if details == Values::With { "detail" } else { "NULL" })
            .then(
                " FROM ? r CROSS JOIN {LATERAL (SELECT * FROM }blackops.attempts a
                  WHERE operation_id = r.id
                    AND claim = (SELECT max(claim) FROM blackops.attempts WHERE operation_id = r.id){ OFFSET 0) a}",
            );
        let last = last.table(table(ids).column("id", |id| id));
        let last = self.fetch(last, |row| Ok((row.get()?, Attempt::read(row)?))).await?;
        Ok(last.into_iter().collect())
    }

    /// The claims on these operations that have ended, with when and how.
    pub(crate) async fn settled(
        &mut self,
        ids: Vec<OperationId>,
    ) -> Fallible<HashMap<(OperationId, u32), (DateTime<Utc>, State)>> {
        let claims = sql("SELECT operation_id, claim, finished_at, state
                          FROM blackops.attempts WHERE operation_id IN ?");
        let read = |row: &mut Row| Ok(((row.get()?, row.get()?), (row.get()?, row.get()?)));
        let claims = self.fetch(claims.list(ids), read).await?;
        Ok(claims.into_iter().collect())
    }

    /// An operation's attempts, oldest first.
    /// Without `details`, each that there is comes back empty.
    pub(crate) async fn attempts(
        &mut self,
        id: OperationId,
        details: Values,
        last: u32,
    ) -> Fallible<Vec<Attempt>> {
        const BLANK: &str = "CASE WHEN detail IS NOT NULL THEN '' END";
        let attempts = sql(
            "SELECT claim, attempt, started_at, finished_at, state, retry_at, category, code, ",
        )
        .then(if details == Values::With { "detail" } else { BLANK })
        .then(" FROM blackops.attempts WHERE operation_id = ? ORDER BY claim DESC LIMIT ?");
        let mut attempts =
            self.fetch(attempts.bind(id).bind(i64::from(last)), Attempt::read).await?;
        attempts.reverse();
        Ok(attempts)
    }
}

fn insert_attempts<'a>(settled: &[&'a Settlement]) -> Sql<'a> {
    let rows = table(settled.iter().copied())
        .column("operation_id", |it| it.id)
        .column("claim", |it| it.attempt.claim)
        .column("attempt", |it| it.attempt.number)
        .column("started_at", |it| it.attempt.started_at)
        .column("finished_at", |it| it.attempt.finished_at)
        .column("state", |it| it.attempt.state)
        .column("retry_at", |it| it.attempt.retry_at)
        .column("category", |it| it.attempt.category.as_ref())
        .column("code", |it| it.attempt.code.as_ref())
        .column("detail", Settlement::stored_detail);
    sql("INSERT INTO blackops.attempts (operation_id, claim, attempt, started_at, finished_at, state,
                                        retry_at, category, code, detail)
         SELECT * FROM ? r")
    .table(rows)
}
