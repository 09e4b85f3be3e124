//! Which slots of a schedule are due, and which were missed.

use std::collections::VecDeque;

use chrono::{DateTime, TimeDelta, Utc};

use super::policy::SchedulePolicy;
use super::skip::SkipCategory;
use crate::calendar::{Calendar, floor_to_minute};

/// The most misfires that one run records for a declared schedule, or for all run-time schedules
/// together: over a year of minutes. It bounds the cost of a clock that jumps by decades.
const MAX_MISFIRES: usize = 600_000;

/// The most that one run-time schedule takes of those.
const MAX_RUN_TIME_MISFIRES: usize = 1000;

/// How far a cursor may be ahead of the clock before that is reported. Small steps back are
/// ordinary clock corrections, which the cursor simply waits out.
const MAX_CURSOR_LEAD: TimeDelta = TimeDelta::minutes(5);

/// A cursor that is later than this needs a repair.
pub(crate) fn latest_cursor(now: DateTime<Utc>) -> DateTime<Utc> {
    floor_to_minute(now) + MAX_CURSOR_LEAD
}

/// What is on record from this time on was put there by a wrong clock. The present minute may
/// have triggers.
pub(crate) fn start_of_future(now: DateTime<Utc>) -> DateTime<Utc> {
    floor_to_minute(now) + TimeDelta::minutes(1)
}

/// The cursor of a declared schedule that has none: a first evaluation considers its own minute only.
pub(crate) fn initial_cursor(minute: DateTime<Utc>) -> DateTime<Utc> {
    minute - TimeDelta::seconds(1)
}

/// A pause includes the minute in which it began.
pub(crate) fn is_paused(slot: DateTime<Utc>, paused_at: Option<DateTime<Utc>>) -> bool {
    paused_at.is_some_and(|since| slot >= floor_to_minute(since))
}

/// How many more misfires a run may record.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    left: usize,
    shared: bool,
}

impl Allowance {
    /// Of one declared schedule, which may take many steps.
    pub(crate) const DECLARED: Self = Self { left: MAX_MISFIRES, shared: false };
    /// Of all run-time schedules together, each of which takes one step.
    pub(crate) const RUN_TIME: Self = Self { left: MAX_MISFIRES, shared: true };
}

/// Where a schedule stands as an evaluation begins.
pub(crate) struct Position<'a> {
    pub calendar: &'a Calendar,
    pub policy: SchedulePolicy,
    pub cursor: DateTime<Utc>,
    pub paused_at: Option<DateTime<Utc>>,
}

/// One transaction's worth of evaluation.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Step {
    /// The slots that do not run, whatever is under way.
    pub skips: Vec<(DateTime<Utc>, SkipCategory)>,
    /// The slots that run unless they overlap, in order.
    pub candidates: Vec<DateTime<Utc>>,
    /// The new cursor. Before the run's minute, it means that another step is needed.
    pub cursor: DateTime<Utc>,
}

impl Position<'_> {
    /// Sorts out the slots after the cursor, up to `minute`. A declared schedule stops at `batch` misfires.
    pub(crate) fn step(
        &self,
        minute: DateTime<Utc>,
        now: DateTime<Utc>,
        batch: usize,
        allowance: &mut Allowance,
    ) -> Step {
        let mut step = match allowance.shared {
            false => self.walk(minute, batch, allowance.left),
            // Each gets one at least, to mark the gap.
            true => self.walk(minute, usize::MAX, allowance.left.clamp(1, MAX_RUN_TIME_MISFIRES)),
        };
        allowance.left = allowance.left.saturating_sub(step.skips.len());
        step.candidates.retain(|&slot| {
            let late = self.policy.max_lateness.is_some_and(|limit| slot + limit < now);
            let skip = match self.paused_at {
                Some(_) => Some(self.missed(slot, SkipCategory::BeforePause)),
                None => late.then_some((slot, SkipCategory::Late)),
            };
            step.skips.extend(skip);
            skip.is_none()
        });
        step
    }

    /// The newest slots are candidates, and the others are missed. After `most` of those it jumps
    /// to the candidates.
    fn walk(&self, minute: DateTime<Utc>, batch: usize, most: usize) -> Step {
        let keep = self.policy.catch_up as usize + 1;
        let mut step = Step { cursor: self.cursor.max(minute), ..Step::default() };
        let mut newest = VecDeque::new();
        for slot in self.calendar.after(self.cursor).take_while(|slot| *slot <= minute) {
            newest.push_back(slot);
            let overtaken = newest.len() > keep;
            let Some(missed) = newest.pop_front_if(|_| overtaken) else { continue };
            if step.skips.len() + 1 >= most {
                step.candidates = self.calendar.newest(missed, minute, keep);
                let gap = newest.front() != step.candidates.first();
                let last = if gap { SkipCategory::MisfireThenGap } else { SkipCategory::Misfire };
                step.skips.push(self.missed(missed, last));
                return step;
            }
            step.skips.push(self.missed(missed, SkipCategory::Misfire));
            if step.skips.len() >= batch {
                return Step { cursor: missed, ..step };
            }
        }
        Step { candidates: newest.into(), ..step }
    }

    fn missed(&self, slot: DateTime<Utc>, why: SkipCategory) -> (DateTime<Utc>, SkipCategory) {
        (slot, if is_paused(slot, self.paused_at) { SkipCategory::Paused } else { why })
    }
}

#[cfg(test)]
mod tests {
    use super::SkipCategory::{Misfire, MisfireThenGap};
    use super::*;

    const DECADE: i64 = 10 * 365 * 24 * 60;

    fn minute(number: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(1_800_000_000 + 60 * number, 0).unwrap()
    }

    /// The steps that take a minutely schedule from minute 0 to `now`.
    fn steps(now: i64, catch_up: u32, batch: usize, allowance: &mut Allowance) -> Vec<Step> {
        let calendar = &Calendar::new("* * * * *", "UTC").unwrap();
        let policy = SchedulePolicy { catch_up, ..SchedulePolicy::DEFAULT };
        let mut position = Position { calendar, policy, cursor: minute(0), paused_at: None };
        let mut steps = Vec::new();
        while position.cursor < minute(now) {
            let step = position.step(minute(now), minute(now), batch, allowance);
            position.cursor = step.cursor;
            steps.push(step);
        }
        steps
    }

    fn declared(left: usize) -> Allowance {
        Allowance { left, ..Allowance::DECLARED }
    }

    #[test]
    fn a_full_batch_stops_at_its_last_misfire_and_never_takes_the_newest_slot() {
        let skips = vec![(minute(1), Misfire), (minute(2), Misfire)];
        let expected = [
            Step { skips, candidates: vec![], cursor: minute(2) },
            Step { skips: vec![], candidates: vec![minute(3)], cursor: minute(3) },
        ];
        assert_eq!(steps(3, 0, 2, &mut declared(99)), expected);
    }

    #[test]
    fn the_slots_to_catch_up_survive_a_batch_and_a_jump() {
        let batched = steps(9, 2, 6, &mut declared(99));
        assert_eq!(batched[0].cursor, minute(6));
        assert_eq!(batched[1].candidates, [7, 8, 9].map(minute));
        assert_eq!(steps(9, 2, 99, &mut declared(2))[0].candidates, [7, 8, 9].map(minute));
    }

    #[test]
    fn a_gap_is_marked_only_if_more_were_missed() {
        let last = |now| steps(now, 0, 99, &mut declared(2))[0].skips[1];
        assert_eq!([last(3), last(4)], [(minute(2), Misfire), (minute(2), MisfireThenGap)]);
    }

    #[test]
    fn a_jump_of_ten_years_gives_600_000_misfires_and_the_newest_slot() {
        let steps = steps(DECADE, 0, 70_000, &mut { Allowance::DECLARED });
        let skips: Vec<_> = steps.iter().flat_map(|step| &step.skips).collect();
        assert_eq!((skips.len(), skips[599_999]), (600_000, &(minute(600_000), MisfireThenGap)));
        assert!(skips[..599_999].iter().all(|skip| skip.1 == Misfire));
        let candidates: Vec<_> = steps.iter().flat_map(|step| &step.candidates).collect();
        assert_eq!(candidates, [&minute(DECADE)]);
    }

    #[test]
    fn run_time_schedules_share_an_allowance_and_each_marks_its_gap() {
        let mut allowance = Allowance { left: 2500, ..Allowance::RUN_TIME };
        for count in [1000, 1000, 500, 1, 1] {
            let [step] = &steps(DECADE, 0, 9, &mut allowance)[..] else { panic!("not one step") };
            assert_eq!(step.skips.last(), Some(&(minute(count), MisfireThenGap)));
            assert_eq!(step.candidates, [minute(DECADE)]);
        }
    }
}
