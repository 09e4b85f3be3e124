//! Time: the database's, or a manual clock in tests.

use std::time::{Duration, Instant};

use chrono::{DateTime, SecondsFormat, SubsecRound, Utc};
use tokio::sync::watch;

/// The form in which times are printed, and stored in SQLite, where it sorts as they do.
pub fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

pub(crate) fn serialize<S: serde::Serializer>(
    time: &DateTime<Utc>,
    to: S,
) -> Result<S::Ok, S::Error> {
    to.serialize_str(&timestamp(*time))
}

pub(crate) fn serialize_optional<S: serde::Serializer>(
    time: &Option<DateTime<Utc>>,
    to: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&time.map(timestamp), to)
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Clock {
    #[default]
    Database,
    Manual(watch::Sender<DateTime<Utc>>),
}

/// A reading of the database's clock, from which later times follow without asking again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub time: DateTime<Utc>,
    pub taken: Instant,
}

impl Reading {
    pub(crate) fn new(time: DateTime<Utc>) -> Self {
        Self { time: time.trunc_subsecs(6), taken: Instant::now() }
    }
}

impl Clock {
    pub(crate) fn manual(&self) -> Option<DateTime<Utc>> {
        match self {
            Self::Database => None,
            Self::Manual(time) => Some(*time.borrow()),
        }
    }

    pub(crate) fn now(&self, reading: Reading) -> DateTime<Utc> {
        self.manual().unwrap_or_else(|| reading.time + reading.taken.elapsed()).trunc_subsecs(6)
    }

    /// Waits until `time`, or for ever without one.
    pub(crate) async fn reach(&self, time: Option<DateTime<Utc>>, reading: Reading) {
        match (self, time) {
            (_, None) => std::future::pending().await,
            (Self::Database, Some(time)) => {
                let wait = (time - self.now(reading)).to_std().unwrap_or(Duration::ZERO);
                tokio::time::sleep(wait).await;
            }
            (Self::Manual(clock), Some(time)) => {
                let _ = clock.subscribe().wait_for(|now| *now >= time).await;
            }
        }
    }
}
