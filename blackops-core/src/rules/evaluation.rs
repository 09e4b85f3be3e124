//! Which slots of a schedule are due, and which were missed.

use std::collections::VecDeque;

use chrono::{DateTime, TimeDelta, Utc};

use crate::calendar::{Calendar, floor_to_minute};

/// The most misfires that one run records for a declared schedule, or for all run-time schedules
/// together: over a year of minutes. It bounds the cost of a clock that jumps by decades.
pub(crate) const MAX_MISFIRES: usize = 600_000;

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

/// One transaction's worth of evaluation.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Step {
    pub misfires: Vec<DateTime<Utc>>,
    /// Slots between the last misfire and the candidates were passed over without a row each.
    pub gap_follows: bool,
    /// The newest slots, in order.
    pub candidates: Vec<DateTime<Utc>>,
    /// The new cursor. Before the run's minute, it means that another step is needed.
    pub cursor: DateTime<Utc>,
}

/// Considers the slots after `cursor`, up to `minute`, of which the newest `keep` are candidates.
/// Takes at most `batch` misfires, and once it has taken `allowance` it jumps to the candidates.
pub(crate) fn step(
    calendar: &Calendar,
    cursor: DateTime<Utc>,
    minute: DateTime<Utc>,
    keep: usize,
    batch: usize,
    allowance: usize,
) -> Step {
    let mut step = Step { cursor: cursor.max(minute), ..Step::default() };
    let mut newest = VecDeque::new();
    for slot in calendar.after(cursor).take_while(|slot| *slot <= minute) {
        newest.push_back(slot);
        let overtaken = newest.len() > keep;
        let Some(missed) = newest.pop_front_if(|_| overtaken) else { continue };
        step.misfires.push(missed);
        if step.misfires.len() >= allowance {
            step.candidates = calendar.newest(missed, minute, keep);
            step.gap_follows = newest.front() != step.candidates.first();
            return step;
        }
        if step.misfires.len() >= batch {
            return Step { cursor: missed, ..step };
        }
    }
    Step { candidates: newest.into(), ..step }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(number: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(1_800_000_000 + 60 * number, 0).unwrap()
    }

    fn minutely(cursor: i64, now: i64, batch: usize, allowance: usize) -> Step {
        let calendar = Calendar::new("* * * * *", "UTC").unwrap();
        step(&calendar, minute(cursor), minute(now), 1, batch, allowance)
    }

    #[test]
    fn a_full_batch_stops_at_its_last_misfire_and_never_takes_the_newest_slot() {
        let misfires = vec![minute(1), minute(2)];
        assert_eq!(minutely(0, 3, 2, 99), Step { misfires, cursor: minute(2), ..Step::default() });
        assert_eq!(minutely(2, 3, 1, 99).candidates, [minute(3)]);
    }

    #[test]
    fn the_slots_to_catch_up_survive_a_batch_and_a_jump() {
        let calendar = Calendar::new("* * * * *", "UTC").unwrap();
        let keeping_three = |cursor, batch, allowance| {
            step(&calendar, minute(cursor), minute(9), 3, batch, allowance)
        };
        assert_eq!(keeping_three(0, 6, 99).cursor, minute(6));
        assert_eq!(keeping_three(6, 6, 99).candidates, [7, 8, 9].map(minute));
        assert_eq!(keeping_three(0, 99, 2).candidates, [7, 8, 9].map(minute));
    }

    #[test]
    fn a_jump_of_a_century_is_bounded_and_marked() {
        let century = 100 * 365 * 24 * 60;
        let expected = Step {
            misfires: vec![minute(1), minute(2)],
            gap_follows: true,
            candidates: vec![minute(century)],
            cursor: minute(century),
        };
        assert_eq!(minutely(0, century, 99, 2), expected);
        assert!(!minutely(0, 3, 99, 2).gap_follows);
    }
}
