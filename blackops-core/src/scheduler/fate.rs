//! Words what became of a slot, from its record or from the lack of one.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::explain::{Facts, SlotReason, Verdict};
use super::list::OVERDUE_AFTER;
use crate::calendar::floor_to_minute;
use crate::context::SlotSource;
use crate::id::OperationId;
use crate::mistake::quoted;
use crate::rules::evaluation::{is_paused, latest_cursor};
use crate::rules::lifecycle::State;
use crate::rules::skip::SkipCategory;
use crate::store::Occurrence;
use crate::word::Word;

impl Facts {
    /// The operation whose state the occurrence has.
    pub(super) fn latest_operation(&self, occurrence: &Occurrence) -> Option<OperationId> {
        occurrence.operation_id.map(|id| self.retries.get(&id).copied().unwrap_or(id))
    }

    pub(super) fn on_record(&self, it: &Occurrence) -> Verdict {
        let Some(latest) = self.latest_operation(it) else { return skipped(it) };
        let (reason, verdict) = self.claimed(it, latest);
        let backfill = match (it.source, it.took_over) {
            (SlotSource::Backfill, Some(skip)) => {
                format!("was {skip} until a backfill took it over, and ")
            }
            (SlotSource::Backfill, None) => "was backfilled, and ".into(),
            _ => String::new(),
        };
        let retried = it.operation_id.filter(|first| *first != latest);
        let retried = retried.map(|id| format!("first had the operation {id}, and on a retry "));
        (reason, backfill + &retried.unwrap_or_default() + &verdict)
    }

    fn claimed(&self, it: &Occurrence, id: OperationId) -> Verdict {
        use SlotReason::{Failed, Ran, Rejected, Unfinished};
        let category = it.category.as_deref().unwrap_or_default();
        let cause = if category.is_empty() { String::new() } else { format!(" ({category})") };
        let has = |what| format!("has the operation {id}, {what}");
        let ran = |end: &str| format!("ran as the operation {id}, which {end}");
        match it.state {
            State::Completed => (Ran, ran("completed")),
            State::Rejected => {
                let code = self.codes.get(&id).map(|it| format!(" with the code {}", quoted(it)));
                let when = it.accepted_at.map_or("did not run, because", |_| "was accepted, but");
                let code = code.unwrap_or_default();
                (Rejected, format!("{when} its operation {id} was rejected as {category}{code}"))
            }
            State::Cancelled => (Failed, has("which was cancelled")),
            State::DeadLettered => (Failed, ran("was dead-lettered") + &cause),
            State::Failed if it.accepted_at.is_none() => {
                let why = format!("its operation {id} failed before it was accepted{cause}");
                (Failed, format!("did not run, because {why}"))
            }
            State::Failed => (Failed, ran("failed") + &cause),
            State::Claimed if !category.is_empty() => {
                let what = "for which the actor provider or the policy gave no answer";
                (Unfinished, has(what) + "; the next run asks again")
            }
            State::Claimed => (Unfinished, has("which is being validated and authorized")),
            State::Queued => (Unfinished, has("which waits for its turn behind earlier slots")),
            State::Running => (Unfinished, format!("is running as the operation {id}")),
            _ => (
                Unfinished,
                format!("was accepted as the operation {id}, which no worker has finished yet"),
            ),
        }
    }

    pub(super) fn unrecorded(&self, slot: DateTime<Utc>) -> Verdict {
        let coming = slot > self.now;
        let Some(cursor) = &self.cursor else {
            return match coming {
                true => (SlotReason::Coming, format!("is due in {}, but no scheduler has evaluated this schedule yet", span(slot - self.now))),
                false => (SlotReason::NotEvaluated, "did not run, because no scheduler has ever evaluated this schedule; start `schedule daemon`, or call `schedule run` every minute".into()),
            };
        };
        // A run-time schedule starts after the minute in which it was made.
        let began = cursor.since.filter(|since| match self.plan.is_declared() {
            true => slot < floor_to_minute(*since),
            false => slot <= *since,
        });
        let paused =
            cursor.paused_at.filter(|_| is_paused(slot, cursor.paused_at)).map(|at| self.time(at));
        match (began, paused) {
            _ if slot <= cursor.at && cursor.at > latest_cursor(self.now) && coming => (
                SlotReason::NotEvaluated,
                format!("will not run, because a wrong clock left the cursor at {}; run `schedule repair {}`", self.time(cursor.at), self.plan.name),
            ),
            (_, Some(since)) if slot > cursor.at => {
                let verb = if coming { "will not run" } else { "did not run" };
                (SlotReason::Paused, format!("{verb}, because the schedule has been paused since {since}"))
            }
            _ if coming => (SlotReason::Coming, format!("is due in {}", span(slot - self.now))),
            _ if slot > cursor.at => {
                let advice = if slot + OVERDUE_AFTER < self.now { "; check that `schedule daemon` or `schedule run` is running" } else { "" };
                (SlotReason::NotEvaluated, format!("has not run, because nobody has evaluated the schedule since {}{advice}", self.time(cursor.at)))
            }
            _ if self.purged.as_ref().is_some_and(|span| span.contains(&slot)) => {
                (SlotReason::NoRecord, "has no record, because the history of that time has been purged".into())
            }
            (Some(since), _) => {
                let event = if self.plan.is_declared() { "the schedule's first evaluation" } else { "the schedule was made" };
                (SlotReason::BeforeFirstEvaluation, format!("did not run, because it came before {event}, at {}", self.time(since)))
            }
            _ => (
                SlotReason::NoRecord,
                "has no record: the expression or the zone was another then, a purge has deleted its skip, or it fell in a long outage or a clock jump".into(),
            ),
        }
    }
}

fn skipped(it: &Occurrence) -> Verdict {
    use SlotReason::{Late, Misfire, Overlap, Paused};
    let after = span(it.evaluated_at - it.scheduled_at);
    let (reason, why) = match (it.state, it.category.as_deref().and_then(SkipCategory::from_word)) {
        (State::SkippedPaused, _) => (Paused, "the schedule was paused".into()),
        (State::SkippedOverlap, _) => {
            let blocker = it.blocked_by.map(|id| format!("the operation {id}"));
            let blocker = blocker.as_deref().unwrap_or("an earlier operation");
            (Overlap, format!("it would have overlapped {blocker}, which had not ended"))
        }
        (_, Some(SkipCategory::Late)) => (
            Late,
            format!("it was evaluated {after} late, which is more than `max_lateness` allowed"),
        ),
        (_, Some(SkipCategory::BeforePause)) => {
            (Misfire, "it misfired: no scheduler got to it before the schedule was paused".into())
        }
        (_, Some(SkipCategory::Changed)) => {
            (Misfire, "the schedule was changed before a scheduler got to it".into())
        }
        _ => {
            let why = format!("nobody evaluated the schedule until {after} later");
            (Misfire, format!("it misfired: {why}, when a newer slot had come"))
        }
    };
    (reason, format!("did not run, because {why}"))
}

/// To the minute, unless it is shorter than one.
fn span(length: TimeDelta) -> String {
    let seconds = length.num_seconds().unsigned_abs();
    let (days, rest) = (seconds / 86_400, seconds % 86_400);
    let rest = Duration::from_secs(if seconds < 60 { rest } else { rest / 60 * 60 });
    match (days, humantime::format_duration(rest)) {
        (0, rest) => rest.to_string(),
        (1, _) => format!("{}h", seconds / 3600),
        (days, _) => format!("{days} days"),
    }
}
