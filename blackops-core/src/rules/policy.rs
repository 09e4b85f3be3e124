//! What a schedule does about missed slots, overlaps and clock changes.

use std::time::Duration;

use serde::Serialize;

use crate::word::words;

/// The most slots of one schedule that wait for their turn, apart from those of a backfill.
const MAX_QUEUED: usize = crate::MAX_CATCH_UP as usize + 1;

words! {
    /// What becomes of a slot that comes while an earlier one has not ended.
    pub enum Overlap {
        /// It does not run.
        Skip = "skip",
        /// It runs beside the earlier one.
        Allow = "allow",
        /// It runs when the earlier ones have ended.
        Queue = "queue",
    }
}

words! {
    /// What becomes of a local time that a clock change skips.
    pub enum DstGap {
        /// It has no slot.
        Skip = "skip",
        /// Its slot is the first instant after the change.
        RunAfter = "run_after",
    }
}

/// The policies of a schedule, as its attribute gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SchedulePolicy {
    /// How many missed slots run, besides the newest.
    pub catch_up: u32,
    /// A slot that is evaluated later than this does not run.
    #[serde(rename = "max_lateness_ms", serialize_with = "milliseconds")]
    pub max_lateness: Option<Duration>,
    /// For a slot that comes while an earlier one has not ended.
    pub overlap: Overlap,
    /// For a local time that a clock change skips.
    pub dst_gap: DstGap,
}

fn milliseconds<S: serde::Serializer>(time: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_millis()).serialize(to)
}

words! {
    /// When the operation of a claimed slot may start.
    pub(crate) enum Turn {
        Now = "now",
        /// When nothing else of its schedule is under way.
        Later = "later",
        /// Now, and nothing waits for it.
        Any = "any",
    }
}

/// The unfinished occurrences of a schedule, as far as a new slot is concerned.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line {
    /// Those of slots and triggers.
    pub regular: usize,
    pub backfilled: usize,
}

impl SchedulePolicy {
    #[doc(hidden)]
    pub const DEFAULT: Self = Self::new(0, None, Overlap::Skip, DstGap::Skip);

    #[doc(hidden)]
    pub const fn new(
        catch_up: u32,
        max_lateness: Option<Duration>,
        overlap: Overlap,
        dst_gap: DstGap,
    ) -> Self {
        Self { catch_up, max_lateness, overlap, dst_gap }
    }

    /// The turn of a slot that finds `line`, after `ahead` others of the same evaluation have been
    /// claimed. `None` if it is an overlap. A backfill's own slots only delay it, but while
    /// it waits for them it is in `line` for the slots that follow.
    pub(crate) fn turn(&self, line: Line, ahead: usize) -> Option<Turn> {
        match self.overlap {
            Overlap::Allow => Some(Turn::Any),
            Overlap::Skip if line.regular > 0 => None,
            Overlap::Queue if line.regular + ahead >= MAX_QUEUED => None,
            _ if line.regular + line.backfilled + ahead > 0 => Some(Turn::Later),
            _ => Some(Turn::Now),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_bounded() {
        let policy = SchedulePolicy { overlap: Overlap::Queue, ..SchedulePolicy::DEFAULT };
        let line = Line { regular: 1000, backfilled: 5000 };
        assert_eq!([policy.turn(line, 0), policy.turn(line, 1)], [Some(Turn::Later), None]);
    }
}
