//! Sums of what attempts did, in steps of time.

use std::time::Duration;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};

use crate::word::words;

words! {
    /// How far back a chart looks.
    pub enum Period {
        Hour = "hour",
        Day = "day",
        Week = "week",
    }
}

impl Period {
    pub fn step(self) -> TimeDelta {
        match self {
            Self::Hour => TimeDelta::minutes(1),
            Self::Day => TimeDelta::minutes(15),
            Self::Week => TimeDelta::hours(2),
        }
    }

    pub fn length(self) -> TimeDelta {
        match self {
            Self::Hour => TimeDelta::hours(1),
            Self::Day => TimeDelta::days(1),
            Self::Week => TimeDelta::weeks(1),
        }
    }

    /// The start of the step that holds `time`.
    pub(crate) fn floor(self, time: DateTime<Utc>) -> DateTime<Utc> {
        time.duration_trunc(self.step()).unwrap_or(time)
    }

    /// The start of the first step, when the last one holds `now`.
    pub(crate) fn start(self, now: DateTime<Utc>) -> DateTime<Utc> {
        self.floor(now) + self.step() - self.length()
    }

    /// The start of each step, oldest first.
    pub(crate) fn steps(self, now: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
        std::iter::successors(Some(self.start(now)), move |at| Some(*at + self.step()))
            .take_while(move |at| *at <= now)
    }
}

/// What happened within one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Operations that ended with an outcome.
    pub completed: u64,
    /// Attempts that failed, and were given another.
    pub retried: u64,
    /// Attempts that ended their operation as failed, rejected or dead-lettered.
    pub failed: u64,
    /// Claims that took an operation from the queue.
    pub started: u64,
    /// Operations that fell due in this step, and have been claimed since.
    pub(crate) fell_due: u64,
    /// From due time to claim, summed over `started`.
    pub(crate) waited: Duration,
    pub longest_wait: Duration,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.completed += other.completed;
        self.retried += other.retried;
        self.failed += other.failed;
        self.started += other.started;
        self.fell_due += other.fell_due;
        self.waited = self.waited.saturating_add(other.waited);
        self.longest_wait = self.longest_wait.max(other.longest_wait);
    }

    /// `None` if nothing started.
    pub fn mean_wait(&self) -> Option<Duration> {
        (self.started > 0).then(|| self.waited.div_f64(self.started as f64))
    }
}
