//! What becomes of an operation when a claim on it ends.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};

use super::limit::Gate;
use super::retry::RetryPolicy;
use crate::context::Origin;
use crate::handler::Rejection;
use crate::id::OperationId;
use crate::store::leases::Member;
use crate::word::words;

words! {
    /// Who runs an operation.
    pub enum Strategy {
        /// The process that starts it.
        Inline = "inline",
        /// A worker.
        Deferred = "deferred",
    }
}

words! {
    /// Where an operation, or the occurrence of a schedule, stands.
    #[non_exhaustive]
    pub enum State {
        /// An occurrence has its operation id, but the operation is not accepted yet.
        Claimed = "claimed",
        /// Stored, and waiting for its first attempt.
        Accepted = "accepted",
        /// An attempt is under way.
        Running = "running",
        /// Waiting for another attempt.
        RetryScheduled = "retry_scheduled",
        /// A workflow waits for a time, a signal, a child or a call.
        Waiting = "waiting",
        /// A workflow's code and history disagree, and it waits for code that fits.
        Parked = "parked",
        /// Ended with an outcome.
        Completed = "completed",
        /// Refused by validation, a policy or the handler.
        Rejected = "rejected",
        /// Ended by a permanent failure, or by any failure of an inline operation.
        Failed = "failed",
        /// Out of attempts, or no longer decodable.
        DeadLettered = "dead_lettered",
        /// Ended by an operator or the application.
        Cancelled = "cancelled",
        /// A slot that a newer one had overtaken by the time it was evaluated.
        SkippedMisfire = "skipped_misfire",
        /// A slot that came while an earlier one had not ended.
        SkippedOverlap = "skipped_overlap",
        /// A slot that came while its schedule was paused.
        SkippedPaused = "skipped_paused",
        /// An occurrence whose operation is accepted, and waits for earlier ones of its schedule.
        Queued = "queued",
    }
}

impl State {
    /// Whether an operation in this state will never run again.
    pub fn has_ended(self) -> bool {
        !matches!(
            self,
            Self::Claimed
                | Self::Queued
                | Self::Accepted
                | Self::Running
                | Self::RetryScheduled
                | Self::Waiting
                | Self::Parked
        )
    }
}

words! {
    /// Why an attempt gave no outcome, when it was not a rejection.
    pub enum Cause {
        Error = "error",
        Permanent = "permanent",
        Panic = "panic",
        Timeout = "timeout",
        /// The process stopped renewing its lease.
        Lost = "lost",
        /// The policy or the actor provider could not answer.
        AuthorizationError = "authorization_error",
        Undecodable = "undecodable",
        /// Handed back unfinished, at no cost in attempts.
        Released = "released",
        Snoozed = "snoozed",
        /// A workflow, or the handler of a call, ended with its own error, whose JSON is the detail.
        Application = "application",
        /// A workflow ended because something that it waited for timed out.
        WaitTimeout = "wait_timeout",
        Cancelled = "cancelled",
    }
}

impl Cause {
    pub(crate) fn spends_attempt(self) -> bool {
        !matches!(self, Self::Released | Self::Snoozed)
    }
}

/// How an attempt went.
#[derive(Clone, Debug)]
pub(crate) enum Report {
    /// With the outcome's JSON.
    Succeeded(String),
    Rejected(Rejection),
    Snoozed(Duration),
    Suspended(Suspension),
    /// With the raw text of the error, which only `--reveal` shows.
    Failed(Cause, Option<String>),
}

/// The due time of a workflow that only a letter can wake.
pub(crate) const NEVER: DateTime<Utc> = DateTime::from_timestamp_nanos(i64::MAX / 1000 * 1000);

/// A workflow gives up its claim, at no cost in attempts.
#[derive(Clone, Debug)]
pub(crate) struct Suspension {
    pub until: DateTime<Utc>,
    /// What it waits for, or why it is parked. It holds names only, so it is safe to print.
    pub reason: String,
    /// How many letters it has seen and left. `None` if it is parked.
    pub unread: Option<u32>,
}

impl Suspension {
    /// A worker that starts wakes it sooner. This is for an old one that parks it again in a deploy.
    pub(crate) fn parked(reason: String, now: DateTime<Utc>) -> Self {
        Self { until: (now + Duration::from_secs(10 * 60)).trunc_subsecs(6), reason, unread: None }
    }
}

/// What the rules need to know about the claim that has ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    pub strategy: Strategy,
    pub scheduled: bool,
    pub policy: RetryPolicy,
    pub gate: Option<Gate>,
    /// The workflow that waits for its end.
    pub parent: Option<OperationId>,
    pub serves_call: bool,
    /// From 1.
    pub attempt: u32,
    /// Its process died before, so it ran apart from others in the same position.
    pub suspect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    End(State),
    Retry { at: DateTime<Utc>, suspect: bool },
}

impl Standing {
    pub(crate) fn new(
        strategy: Strategy,
        policy: RetryPolicy,
        origin: Option<&Origin>,
        claim: Member,
    ) -> Self {
        let scheduled = origin.is_some_and(|origin| origin.schedule.is_some());
        let gate = origin.and_then(|origin| origin.gate);
        let parent = origin.and_then(Origin::parent);
        Self {
            strategy,
            scheduled,
            policy,
            gate,
            parent,
            serves_call: origin.is_some_and(|origin| origin.caller.is_some()),
            attempt: claim.attempt,
            suspect: claim.suspect,
        }
    }

    pub(crate) fn verdict(&self, report: &Report, now: DateTime<Utc>) -> Verdict {
        let cause = match report {
            Report::Succeeded(_) => return Verdict::End(State::Completed),
            Report::Rejected(_) => return Verdict::End(State::Rejected),
            Report::Snoozed(wait) if self.strategy == Strategy::Deferred => {
                return Verdict::Retry { at: (now + *wait).trunc_subsecs(6), suspect: false };
            }
            Report::Snoozed(_) => return Verdict::End(State::Failed),
            Report::Suspended(it) => return Verdict::Retry { at: it.until, suspect: false },
            Report::Failed(Cause::Cancelled, _) => return Verdict::End(State::Cancelled),
            Report::Failed(cause, _) => *cause,
        };
        let spent = self.attempt >= self.policy.max_attempts;
        let at_once = |suspect| Verdict::Retry { at: now, suspect };
        match (self.strategy, cause) {
            (Strategy::Inline, _) if !self.scheduled => Verdict::End(State::Failed),
            (_, Cause::Released) => at_once(self.suspect),
            (_, Cause::Lost) if !spent => at_once(true),
            (Strategy::Inline, Cause::AuthorizationError) if !spent => at_once(self.suspect),
            (Strategy::Inline, _)
            | (_, Cause::Permanent | Cause::Application | Cause::WaitTimeout) => {
                Verdict::End(State::Failed)
            }
            (_, Cause::Undecodable) => Verdict::End(State::DeadLettered),
            _ if spent => Verdict::End(State::DeadLettered),
            _ => Verdict::Retry {
                at: (now + self.policy.delay(self.attempt, fastrand::f64())).trunc_subsecs(6),
                suspect: false,
            },
        }
    }

    /// The verdict on an attempt whose process died. One that shared the process may be the victim
    /// of a neighbour, so it is never given up on before it has had a run apart.
    pub(crate) fn verdict_on_loss(&self, in_company: bool, now: DateTime<Utc>) -> Verdict {
        let resumable = self.scheduled || self.strategy == Strategy::Deferred;
        if resumable && in_company && !self.suspect {
            return Verdict::Retry { at: now, suspect: true };
        }
        self.verdict(&Report::Failed(Cause::Lost, None), now)
    }
}
