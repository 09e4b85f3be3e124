//! Workers, which run deferred operations.

mod fronts;
mod pump;

use std::time::Duration;

use serde::Serialize;

use self::pump::Pump;
use crate::error::RuntimeError;
use crate::rules::lifecycle::State;
use crate::runtime::Runtime;
use crate::task::{Task, Timing};

pub const DEFAULT_CONCURRENCY: usize = 100;
const MAX_CONCURRENCY: usize = 100_000;

/// The settings of a worker that has not started yet.
#[derive(Clone, Debug)]
#[must_use = "a worker does nothing until it is started"]
pub struct Worker {
    runtime: Runtime,
    concurrency: usize,
    timing: Timing,
    until_idle: bool,
}

impl Runtime {
    /// A worker for the application's deferred operations.
    pub fn worker(&self) -> Worker {
        Worker {
            runtime: self.clone(),
            concurrency: DEFAULT_CONCURRENCY,
            timing: Timing::DEFAULT,
            until_idle: false,
        }
    }
}

impl Worker {
    /// How many attempts may run at once. The default is 100.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// How long after this process dies its work is given to another. The default is 30 seconds.
    pub fn lease(self, lease: Duration) -> Self {
        Self { timing: Timing { lease, ..self.timing }, ..self }
    }

    /// How long running attempts may go on after a stop. The default is 8 seconds.
    pub fn grace(self, grace: Duration) -> Self {
        Self { timing: Timing { grace, ..self.timing }, ..self }
    }

    /// Ends the worker once nothing that it can run is due, or running in any process.
    pub fn until_idle(self) -> Self {
        Self { until_idle: true, ..self }
    }

    /// Starts the worker. It waits out database failures, and ends only when it is stopped or idle.
    pub fn start(mut self) -> Task<WorkerReport> {
        Task::start(|stop| async move {
            self.timing = self.timing.check()?;
            if !(1..=MAX_CONCURRENCY).contains(&self.concurrency) {
                let message = format!("a worker's concurrency must be from 1 to {MAX_CONCURRENCY}");
                return Err(RuntimeError::Configuration(message));
            }
            Pump::new(self, stop).run().await
        })
    }
}

/// How many of a worker's attempts left their operation in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorkerReport {
    /// Ended with an outcome.
    pub completed: u64,
    /// Failed or were released, and will run again.
    pub retry_scheduled: u64,
    /// Refused by the policy or the handler.
    pub rejected: u64,
    /// Failed permanently.
    pub failed: u64,
    /// Failed on their last attempt.
    pub dead_lettered: u64,
}

impl WorkerReport {
    fn count(&mut self, state: State) {
        *match state {
            State::Completed => &mut self.completed,
            State::RetryScheduled => &mut self.retry_scheduled,
            State::Rejected => &mut self.rejected,
            State::DeadLettered => &mut self.dead_lettered,
            _ => &mut self.failed,
        } += 1;
    }
}
