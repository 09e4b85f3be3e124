//! Workers, which run deferred operations.

mod chores;
mod claim;
mod fronts;
pub(crate) mod handoff;
mod pump;

use std::time::Duration;

use serde::Serialize;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::pump::Pump;
use crate::error::{Fallible, RuntimeError};
use crate::monitor::{Loop, Pulse};
use crate::name::Name;
use crate::rules::lifecycle::{State, Strategy};
use crate::runner::Backoff;
use crate::runtime::Runtime;
use crate::service::CatalogChange;
use crate::store::workers::PRESENCE_INTERVAL;
use crate::store::{Store, WorkerInfo};
use crate::task::{Task, Timing};

pub const DEFAULT_CONCURRENCY: usize = 100;
const MIN_SLOTS_TO_SHARE: usize = 32;
/// A worker that stops waits no longer for a database that is locked or gone.
const LEAVE_PATIENCE: Duration = Duration::from_secs(3);
const MAX_CONCURRENCY: usize = 100_000;

/// The settings of a worker that has not started yet.
#[derive(Clone, Debug)]
#[must_use = "a worker does nothing until it is started"]
pub struct Worker {
    runtime: Runtime,
    /// Empty for all of them.
    queues: Vec<String>,
    concurrency: usize,
    timing: Timing,
    until_idle: bool,
}

impl Runtime {
    /// A worker for the application's deferred operations.
    pub fn worker(&self) -> Worker {
        Worker {
            runtime: self.clone(),
            queues: Vec::new(),
            concurrency: DEFAULT_CONCURRENCY,
            timing: Timing::DEFAULT,
            until_idle: false,
        }
    }
}

impl Worker {
    /// Adds a queue to serve. A worker that is given none serves them all.
    pub fn queue(mut self, queue: impl Into<String>) -> Self {
        self.queues.push(queue.into());
        self
    }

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
            self.queues.iter().try_for_each(|queue| Name::Queue.check(queue))?;

            let pulse = Pulse::start(&self.runtime, Loop::Worker);
            stop.run_until_cancelled(self.publish(&pulse)).await.transpose()?;
            let (store, info) = (self.runtime.store().clone(), self.info());
            let queues = (!self.queues.is_empty()).then(|| self.queues.join(","));
            tracing::info!(target: "blackops", concurrency = self.concurrency, queues, "the worker has started");
            // The first try comes before any claim, so that a worker that ends when idle runs them.
            let _waker = wake_parked(&self.runtime).await.is_err().then(|| {
                AbortOnDropHandle::new(tokio::spawn(wake_parked_soon(self.runtime.clone())))
            });
            let _listener = AbortOnDropHandle::new(tokio::spawn(store.clone().listen()));
            let leave = CancellationToken::new();
            let presence =
                AbortOnDropHandle::new(tokio::spawn(stay_listed(store, info, leave.clone())));
            let report = self.pump(&pulse, stop).await;
            let report = pulse.end(report)?;
            leave.cancel();
            let _ = tokio::time::timeout(LEAVE_PATIENCE, presence).await;
            Ok(report)
        })
    }

    /// Nothing is served before the catalog has this binary's policies, or newer ones.
    async fn publish(&self, pulse: &Pulse) -> Fallible<()> {
        let mut backoff = Backoff::default();
        let patience = if self.until_idle { self.timing.lease } else { Duration::MAX };
        let published = loop {
            match self.runtime.publish(false).await {
                Ok(published) => break published,
                Err(error) => {
                    pulse.beat(false);
                    backoff.wait(error, patience).await?;
                }
            }
        };
        for it in published.iter().filter(|it| it.change == CatalogChange::Superseded) {
            tracing::warn!(target: "blackops", address = it.address, "the catalog is newer than this binary, and stays as it is");
        }
        if published.is_empty() && !self.runtime.registry().catalog.is_empty() {
            let namespace = self.runtime.store().namespace();
            tracing::warn!(target: "blackops", namespace, "none of the contracts that the application serves is in its namespace");
        }
        Ok(())
    }

    /// On PostgreSQL the slots are shared between two pumps, so that the server works for one while
    /// this process works for the other.
    async fn pump(self, pulse: &Pulse, stop: CancellationToken) -> Fallible<WorkerReport> {
        let (store, half) = (self.runtime.store().clone(), self.concurrency / 2);
        if !store.is_postgres() || half < MIN_SLOTS_TO_SHARE || store.clock().manual().is_some() {
            return Pump::new(self, stop).run(pulse).await;
        }
        let runtime = self.runtime.clone();
        let mut first = Pump::new(self.clone().concurrency(self.concurrency - half), stop.clone());
        let second = first.partner(self.concurrency(half), stop);
        // With one pulse between them, either pump could fail for ever behind the other's ticks.
        let own = Pulse::start(&runtime, Loop::Worker);
        let both = tokio::try_join!(first.run(pulse), second.run(&own));
        let (first, second) = own.end(both)?;
        Ok(first.plus(second))
    }

    fn info(&self) -> WorkerInfo {
        let definitions = self.runtime.registry().operations().map(|entry| &entry.definition);
        let types =
            definitions.filter(|it| it.strategy == Strategy::Deferred).map(|it| it.name.into());
        WorkerInfo::new(
            self.runtime.0.owner,
            self.queues.clone(),
            types.collect(),
            self.concurrency as u32,
        )
    }
}

/// A worker that starts may have the code that a parked workflow has been waiting for.
async fn wake_parked(runtime: &Runtime) -> Fallible<()> {
    if !runtime.registry().operations().any(|entry| entry.definition.workflow) {
        return Ok(());
    }
    let mut tx = runtime.store().write().await?;
    let parked = tx.parked_runs().await?;
    let mut parked = tx.lanes_of(parked).await?;
    parked.retain(|_, lane| runtime.registry().get(&lane.operation_type).is_some());
    let ours = tx.lock_operations(parked.into_keys().collect()).await?;
    tx.wake(ours, State::Parked).await?;
    tx.commit().await
}

async fn wake_parked_soon(runtime: Runtime) {
    while wake_parked(&runtime).await.is_err() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// A write is never abandoned: its commit could land after the removal, and leave the worker listed.
async fn stay_listed(store: Store, info: WorkerInfo, leave: CancellationToken) -> Fallible<()> {
    while !leave.is_cancelled() {
        let show = async {
            let mut tx = store.write().await?;
            tx.show_worker(&info).await?;
            tx.commit().await
        };
        let _ = show.await;
        leave.run_until_cancelled(tokio::time::sleep(PRESENCE_INTERVAL)).await;
    }
    let mut tx = store.write().await?;
    tx.forget_worker(info.id).await?;
    tx.commit().await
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
    /// Were asked to stop.
    pub cancelled: u64,
    /// Workflows that went on to wait.
    pub waiting: u64,
    /// Workflows whose code and history disagree.
    pub parked: u64,
}

impl WorkerReport {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            completed: self.completed + other.completed,
            retry_scheduled: self.retry_scheduled + other.retry_scheduled,
            rejected: self.rejected + other.rejected,
            failed: self.failed + other.failed,
            dead_lettered: self.dead_lettered + other.dead_lettered,
            cancelled: self.cancelled + other.cancelled,
            waiting: self.waiting + other.waiting,
            parked: self.parked + other.parked,
        }
    }

    fn count(&mut self, state: State) {
        *match state {
            State::Completed => &mut self.completed,
            State::RetryScheduled => &mut self.retry_scheduled,
            State::Rejected => &mut self.rejected,
            State::DeadLettered => &mut self.dead_lettered,
            State::Cancelled => &mut self.cancelled,
            State::Waiting => &mut self.waiting,
            State::Parked => &mut self.parked,
            _ => &mut self.failed,
        } += 1;
    }
}
