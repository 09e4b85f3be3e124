//! Says in a sentence why a slot ran, or did not.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Timelike, Utc};
use serde::Serialize;

use super::evaluate::BEFORE_PAUSE;
use super::list::{OVERDUE_AFTER, describe};
use super::plan::Plan;
use super::run_time::CHANGED;
use super::tick::SkipReason;
use crate::calendar::{Cron, floor_to_minute};
use crate::clock;
use crate::context::SlotSource;
use crate::id::OperationId;
use crate::mistake::quoted;
use crate::rules::evaluation::latest_cursor;
use crate::rules::lifecycle::State;
use crate::rules::policy::DstGap;
use crate::store::Occurrence;
use crate::store::cursors::Cursor;
use crate::word::{Word, words};

words! {
    /// What became of a time in a schedule.
    #[non_exhaustive]
    pub enum SlotReason {
        /// Its operation completed.
        Ran = "ran",
        /// Its operation has not ended.
        Unfinished = "unfinished",
        /// Its operation failed, was dead-lettered or was cancelled.
        Failed = "failed",
        /// Validation, a policy or the handler refused its operation.
        Rejected = "rejected",
        /// Newer slots had overtaken it.
        Misfire = "misfire",
        /// It was later than `max_lateness`.
        Late = "late",
        /// An earlier operation had not ended.
        Overlap = "overlap",
        /// The schedule was paused or, for a coming slot, is.
        Paused = "paused",
        /// The expression does not name this time.
        NoMatch = "no_match",
        /// A clock change skipped this time, or repeated it.
        ClockChange = "clock_change",
        /// It came before the schedule was first evaluated, or was made.
        BeforeFirstEvaluation = "before_first_evaluation",
        /// Nobody has evaluated the schedule since it came.
        NotEvaluated = "not_evaluated",
        /// The cursor has passed it, and nothing is on record.
        NoRecord = "no_record",
        /// It is yet to come.
        Coming = "coming",
    }
}

/// A time in a schedule, and what became of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The slot. For a time that a clock change skips, it is the instant of the change.
    #[serde(serialize_with = "clock::serialize")]
    pub scheduled_at: DateTime<Utc>,
    /// The time on the clocks of the schedule's zone.
    pub local_time: NaiveDateTime,
    /// What became of it, in a word.
    pub reason: SlotReason,
    /// The same in a sentence, which holds nothing private.
    pub sentence: String,
    /// What is on record.
    pub occurrence: Option<Occurrence>,
}

/// What is known about a schedule as a whole.
pub(super) struct Facts {
    pub plan: Plan,
    pub cursor: Option<Cursor>,
    pub purged: Option<RangeInclusive<DateTime<Utc>>>,
    pub now: DateTime<Utc>,
    /// For the operation of a slot, the last of its retries.
    pub retries: HashMap<OperationId, OperationId>,
    /// The codes of rejected operations.
    pub codes: HashMap<OperationId, String>,
}

type Verdict = (SlotReason, String);

impl Facts {
    /// `asked` is the local time by which `time` was named, if it was.
    pub(super) fn explain(
        &self,
        time: DateTime<Utc>,
        asked: Option<NaiveDateTime>,
        occurrence: Option<Occurrence>,
    ) -> Explanation {
        let calendar = &self.plan.calendar;
        let (zone, local) = (&self.plan.timezone, calendar.local(time).naive_local());
        let is_slot = calendar.has_slot(time);
        let strict = calendar.with_gap(DstGap::Skip);
        let asked = asked.and_then(|wall| wall.with_second(0)?.with_nanosecond(0));
        let asked_for_gap = asked.filter(|wall| strict.resolve(*wall).is_none());
        let skipped = match asked {
            Some(_) => asked_for_gap.filter(|wall| calendar.matches(*wall)),
            None if calendar.matches(local) => None,
            None => self.skipped_near(time),
        };
        let moved = skipped.is_some() && self.plan.policy.dst_gap == DstGap::RunAfter;
        // The slot at the end of a gap is not the time in the gap that was asked about.
        let in_gap = asked_for_gap.is_some() && !moved;
        let occurrence = occurrence.filter(|_| !in_gap);

        let (reason, verdict) = match (&occurrence, skipped) {
            (Some(occurrence), _) => self.on_record(occurrence),
            _ if is_slot && !in_gap => self.unrecorded(time),
            (None, Some(_)) if moved => {
                let after = calendar
                    .after(time - TimeDelta::hours(2))
                    .find(|it| Some(*it) == skipped.and_then(|wall| calendar.resolve(wall)));
                let after = after.map(|it| format!(", at {}", self.time(it))).unwrap_or_default();
                (
                    SlotReason::ClockChange,
                    format!(
                        "does not exist, because a clock change in {zone} skips it; its slot is the end of the gap{after}"
                    ),
                )
            }
            (None, Some(_)) => (
                SlotReason::ClockChange,
                format!(
                    "has no run, because a clock change in {zone} skips that time; with \
                     `dst_gap = \"run_after\"` it would run when the gap ends"
                ),
            ),
            (None, None) if !in_gap && calendar.matches(local) => {
                let first = calendar.resolve(local).map(|it| self.time(it)).unwrap_or_default();
                (
                    SlotReason::ClockChange,
                    format!(
                        "has no run, because a clock change in {zone} repeats that time, and only the first counts: {first}"
                    ),
                )
            }
            (None, None) => {
                let next = calendar
                    .after(time)
                    .next()
                    .map(|it| format!("; the next slot is {}", self.time(it)));
                let (cron, english) = (Cron::tidy(&self.plan.cron), describe(&self.plan));
                (
                    SlotReason::NoMatch,
                    format!(
                        "does not match `{cron}`, which is {english} in {zone}{}",
                        next.unwrap_or_default()
                    ),
                )
            }
        };

        let shown = |wall: NaiveDateTime| wall.format("%Y-%m-%d %H:%M").to_string();
        let gap = skipped
            .or(asked_for_gap)
            .filter(|_| matches!(reason, SlotReason::ClockChange | SlotReason::NoMatch));
        let subject = match (gap, &occurrence, skipped) {
            (Some(wall), ..) => shown(wall),
            (_, Some(it), _) if it.source == SlotSource::Trigger => {
                format!("The trigger at {}", self.time(time))
            }
            (_, _, Some(wall)) if moved => {
                format!(
                    "The slot at {}, which stands for the {} that a clock change skips,",
                    self.time(time),
                    wall.format("%H:%M")
                )
            }
            _ if matches!(reason, SlotReason::ClockChange | SlotReason::NoMatch) => self.time(time),
            _ => format!("The slot at {}", self.time(time)),
        };
        let sentence = format!("{subject} {verdict}.");
        Explanation {
            scheduled_at: time,
            local_time: gap.unwrap_or(local),
            reason,
            sentence,
            occurrence,
        }
    }

    /// The skipped time that `time` was probably meant for: people write it with either offset.
    fn skipped_near(&self, time: DateTime<Utc>) -> Option<NaiveDateTime> {
        let strict = self.plan.calendar.with_gap(DstGap::Skip);
        let offsets = [-1, 1].map(|days| *strict.local(time + TimeDelta::days(days)).offset());
        let mut walls = offsets.into_iter().map(|offset| time.with_timezone(&offset).naive_local());
        let wall = walls.find(|wall| strict.matches(*wall) && strict.resolve(*wall).is_none());
        wall.or_else(|| strict.first_skipped(time - TimeDelta::seconds(1), time))
    }

    /// The operation whose state the occurrence has.
    pub(super) fn latest_operation(&self, occurrence: &Occurrence) -> Option<OperationId> {
        occurrence.operation_id.map(|id| self.retries.get(&id).copied().unwrap_or(id))
    }

    fn on_record(&self, it: &Occurrence) -> Verdict {
        let latest = self.latest_operation(it);
        let id = latest.map(|id| id.to_string()).unwrap_or_default();
        let category = it.category.as_deref().unwrap_or_default();
        let cause = if category.is_empty() { String::new() } else { format!(" ({category})") };
        let after = span(it.evaluated_at - it.scheduled_at);
        let skipped = |reason, why: &str| (reason, format!("did not run, because {why}"));
        let (reason, verdict) = match it.state {
            State::SkippedPaused => skipped(SlotReason::Paused, "the schedule was paused"),
            State::SkippedOverlap => {
                let blocker = it
                    .blocked_by
                    .map_or("an earlier operation".into(), |id| format!("the operation {id}"));
                skipped(
                    SlotReason::Overlap,
                    &format!("it would have overlapped {blocker}, which had not ended"),
                )
            }
            State::SkippedMisfire if category == SkipReason::Late.word() => skipped(
                SlotReason::Late,
                &format!(
                    "it was evaluated {after} late, which is more than `max_lateness` allowed"
                ),
            ),
            State::SkippedMisfire if category == BEFORE_PAUSE => skipped(
                SlotReason::Misfire,
                "it misfired: no scheduler got to it before the schedule was paused",
            ),
            State::SkippedMisfire if category == CHANGED => skipped(
                SlotReason::Misfire,
                "the schedule was changed before a scheduler got to it",
            ),
            State::SkippedMisfire => skipped(
                SlotReason::Misfire,
                &format!(
                    "it misfired: nobody evaluated the schedule until {after} later, when a newer slot had come"
                ),
            ),
            State::Completed => {
                (SlotReason::Ran, format!("ran as the operation {id}, which completed"))
            }
            State::Rejected => {
                let code = latest.and_then(|id| self.codes.get(&id));
                let code =
                    code.map(|code| format!(" with the code {}", quoted(code))).unwrap_or_default();
                let when = if it.accepted_at.is_none() {
                    "did not run, because"
                } else {
                    "was accepted, but"
                };
                (
                    SlotReason::Rejected,
                    format!("{when} its operation {id} was rejected as {category}{code}"),
                )
            }
            State::Cancelled => {
                (SlotReason::Failed, format!("has the operation {id}, which was cancelled"))
            }
            State::DeadLettered => (
                SlotReason::Failed,
                format!("ran as the operation {id}, which was dead-lettered{cause}"),
            ),
            State::Failed if it.accepted_at.is_none() => skipped(
                SlotReason::Failed,
                &format!("its operation {id} failed before it was accepted{cause}"),
            ),
            State::Failed => {
                (SlotReason::Failed, format!("ran as the operation {id}, which failed{cause}"))
            }
            State::Claimed if !category.is_empty() => (
                SlotReason::Unfinished,
                format!(
                    "has the operation {id}, for which the actor provider or the policy gave no answer; the next run asks again"
                ),
            ),
            State::Claimed => (
                SlotReason::Unfinished,
                format!("has the operation {id}, which is being validated and authorized"),
            ),
            State::Queued => (
                SlotReason::Unfinished,
                format!("has the operation {id}, which waits for its turn behind earlier slots"),
            ),
            State::Running => (SlotReason::Unfinished, format!("is running as the operation {id}")),
            _ => (
                SlotReason::Unfinished,
                format!("was accepted as the operation {id}, which no worker has finished yet"),
            ),
        };
        let backfill = match (it.source, it.took_over) {
            (SlotSource::Backfill, Some(skip)) => {
                format!("was {skip} until a backfill took it over, and ")
            }
            (SlotSource::Backfill, None) => "was backfilled, and ".into(),
            _ => String::new(),
        };
        let retried = it.operation_id.filter(|first| Some(*first) != latest);
        let retried = retried.map(|id| format!("first had the operation {id}, and on a retry "));
        (reason, backfill + &retried.unwrap_or_default() + &verdict)
    }

    fn unrecorded(&self, slot: DateTime<Utc>) -> Verdict {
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
        let paused = cursor.paused_at.filter(|_| cursor.pauses(slot)).map(|at| self.time(at));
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

    /// On the zone's clocks, in a form that `--at` takes.
    fn time(&self, time: DateTime<Utc>) -> String {
        let local = self.plan.calendar.local(time);
        let clock = if time == floor_to_minute(time) { "%H:%M" } else { "%H:%M:%S" };
        let offset = if local.offset().local_minus_utc() == 0 { "Z" } else { "%:z" };
        local.format(&format!("%Y-%m-%d {clock}{offset}")).to_string()
    }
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
