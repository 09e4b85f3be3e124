//! The loads, and the application that works on each.

use anyhow::Result;
use bench_harness::scaled;
use blackops::{App, Database, Runtime};
use serde::Deserialize;

use crate::operations::{Flaky, Fourth, Job, Limited, Second, Sink, Slow, Third};

const BACKLOG: usize = 100_000;
const MILLION: usize = 1_000_000;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Load {
    /// Ten times the usual backlog.
    Million,
    /// The same, while an old snapshot keeps every dead row from being removed.
    MillionSnapshot,
    /// Beside a million of the same type that a worker has just finished.
    BesideFinished,
    /// Beside a million of the same type that are due tomorrow.
    BesideFuture,
    /// Beside a million older ones, in the same queue, of a type that the worker lacks.
    BesideUnknown,
    /// Values of 10 KB.
    LargeValues,
    /// Four types, each at three priorities.
    Mixed,
    /// One job in ten fails once, and is retried at once.
    Failures,
    /// Each handler waits for 5 ms.
    Slow,
    /// Two at a time for each of 1,000 keys.
    Limited,
    /// Four worker processes.
    FourWorkers,
}

impl Load {
    /// The size of the backlog that is timed.
    pub fn jobs(self) -> Result<usize> {
        scaled(if matches!(self, Self::Million | Self::MillionSnapshot) {
            MILLION
        } else {
            BACKLOG
        })
    }

    /// How many other operations lie beside it.
    pub fn others(self) -> Result<usize> {
        match self {
            Self::BesideFinished | Self::BesideFuture | Self::BesideUnknown => scaled(MILLION),
            _ => Ok(0),
        }
    }

    /// Whether its fill leaves much more to flush than that of the plain drain.
    pub fn is_large(self) -> bool {
        !matches!(
            self,
            Self::Mixed | Self::Failures | Self::Slow | Self::Limited | Self::FourWorkers
        )
    }

    /// Opens an application that knows only the types of this load's backlog.
    pub async fn connect(self, url: &str, sink: Sink) -> Result<Runtime> {
        let app = App::new().provide(sink);
        let app = match self {
            Self::Mixed => app.only::<Job>().only::<Second>().only::<Third>().only::<Fourth>(),
            Self::Failures => app.only::<Flaky>(),
            Self::Slow => app.only::<Slow>(),
            Self::Limited => app.only::<Limited>(),
            _ => app.only::<Job>(),
        };
        Ok(app.connect(Database::from_url(url)?).await?)
    }
}
