//! Says in a sentence whether a time is a slot, and if not, why. `fate.rs` words what became of one.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Timelike, Utc};
use serde::Serialize;

use super::plan::Plan;
use crate::calendar::{Cron, floor_to_minute};
use crate::clock;
use crate::context::SlotSource;
use crate::id::OperationId;
use crate::rules::policy::DstGap;
use crate::store::Occurrence;
use crate::store::cursors::Cursor;
use crate::word::words;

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

/// A reason, and the sentence without its subject.
pub(super) type Verdict = (SlotReason, String);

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
            (None, Some(wall)) if moved => {
                let end = calendar.resolve(wall).map(|it| format!(", at {}", self.time(it)));
                let why = format!("a clock change in {zone} skips it");
                let slot = format!("its slot is the end of the gap{}", end.unwrap_or_default());
                (SlotReason::ClockChange, format!("does not exist, because {why}; {slot}"))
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
                let (cron, english) = (Cron::tidy(&self.plan.cron), self.plan.describe());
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

    /// On the zone's clocks, in a form that `--at` takes.
    pub(super) fn time(&self, time: DateTime<Utc>) -> String {
        let local = self.plan.calendar.local(time);
        let clock = if time == floor_to_minute(time) { "%H:%M" } else { "%H:%M:%S" };
        let offset = if local.offset().local_minus_utc() == 0 { "Z" } else { "%:z" };
        local.format(&format!("%Y-%m-%d {clock}{offset}")).to_string()
    }
}
