//! A manual clock and a throwaway store, for an application's own tests.

use std::ops::Deref;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::app::App;
use crate::app::definition::Operation;
use crate::clock::Clock;
use crate::controls::Controls;
use crate::engine;
use crate::error::RuntimeError;
use crate::handler::Handler;
use crate::id::OperationId;
use crate::journal::Inspection;
use crate::rules::lifecycle::Strategy;
use crate::runtime::{self, Runtime};
use crate::scheduler::ScheduleReport;
use crate::service::Contract;
use crate::service::stub::Stub;
use crate::store::Database;
use crate::sync::Lock;
use crate::task::{Task, Timing};
use crate::worker::WorkerReport;

/// An application on a database of its own, whose clock moves only when the test says so.
///
/// The clock starts at 2030-01-01T00:00:00Z. It governs slots, due times, leases and time-outs. The
/// database is removed when this is dropped. Everything on [`Runtime`] is available too.
#[derive(Debug)]
pub struct TestApp {
    runtime: Runtime,
    database: Database,
    clock: watch::Sender<DateTime<Utc>>,
    /// The applications that have joined it, and stubs.
    others: Lock<Vec<Runtime>>,
    /// Holds the file on SQLite. Without it, there is a PostgreSQL schema to remove.
    folder: Option<TempDir>,
}

impl TestApp {
    /// Starts `app` on a new SQLite file.
    ///
    /// # Errors
    ///
    /// If the application is misconfigured, or the file cannot be made.
    pub async fn start(app: App) -> Result<Self, RuntimeError> {
        let folder = TempDir::with_prefix("blackops-")
            .map_err(|error| RuntimeError::Storage(format!("could not make a folder: {error}")))?;
        Self::on(app, Database::sqlite(folder.path().join("test.db")).throwaway(), Some(folder))
            .await
    }

    /// Starts `app` in a new schema of the PostgreSQL database at `url`.
    ///
    /// # Errors
    ///
    /// If the application is misconfigured, or `url` is not a PostgreSQL database that works.
    pub async fn start_on_postgres(app: App, url: &str) -> Result<Self, RuntimeError> {
        if !url.starts_with("postgres") {
            return Err(RuntimeError::Configuration(
                "the address must start with `postgres://`".into(),
            ));
        }
        let schema = format!("blackops_test_{}", OperationId::generate().0.simple());
        Self::on(app, Database::from_url(url)?.schema(&schema)?, None).await
    }

    async fn on(
        app: App,
        mut database: Database,
        folder: Option<TempDir>,
    ) -> Result<Self, RuntimeError> {
        const START: i64 = 1_893_456_000;
        let registry = crate::app::registry::Registry::new(app)?;
        let clock = watch::Sender::new(DateTime::from_timestamp(START, 0).unwrap_or_default());
        database.clock = Clock::Manual(clock.clone());
        database.migrate().await?;
        let runtime = runtime::open(registry, database.clone()).await?;
        runtime.publish(false).await?;
        Ok(Self { runtime, database, clock, others: Lock::default(), folder })
    }

    /// The database and its clock. Connect another [`App`] to it to stand for another process, or
    /// for the next version of this one.
    pub fn database(&self) -> Database {
        self.database.clone()
    }

    /// Connects the application of another namespace, and publishes what it serves. From then on
    /// [`run_worker`](Self::run_worker) and [`run_for`](Self::run_for) run a worker of it too.
    ///
    /// # Errors
    ///
    /// If the application is misconfigured, or the database fails.
    pub async fn join(&self, app: App) -> Result<Runtime, RuntimeError> {
        let runtime = app.connect(self.database()).await?;
        runtime.publish(true).await?;
        self.others.lock().push(runtime.clone());
        Ok(runtime)
    }

    /// Serves a contract with `reply`, in place of its handler or of an earlier stub. Calls to it
    /// go through the real boundary, which allows every caller and has no limits.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn stub<C: Contract>(
        &self,
        reply: impl Fn(C::Request) -> Result<C::Response, C::Error> + Send + Sync + 'static,
    ) -> Result<(), RuntimeError> {
        self.others.lock().retain(|other| other.registry().get(C::ADDRESS).is_none());
        self.join(Stub::<C>::app(reply)).await.map(drop)
    }

    /// The manual clock's time.
    pub fn now(&self) -> DateTime<Utc> {
        *self.clock.borrow()
    }

    /// Sets the clock, forwards or backwards. Nothing runs.
    pub fn set_time(&self, time: DateTime<Utc>) {
        self.clock.send_replace(time.trunc_subsecs(6));
    }

    /// Moves the clock on. Nothing runs, as in an outage.
    pub fn advance(&self, by: Duration) {
        self.set_time(self.now() + by);
    }

    /// Does what `schedule run` does.
    ///
    /// # Errors
    ///
    /// If a schedule has changed its type under an unfinished occurrence, or the database fails.
    pub async fn run_schedules(&self) -> Result<ScheduleReport, RuntimeError> {
        self.scheduler().run_once().await
    }

    /// Does what `worker run --until-idle` does, in turn with any applications that have joined,
    /// until all are idle. The report is of this one.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn run_worker(&self) -> Result<WorkerReport, RuntimeError> {
        let (mut report, others) = (WorkerReport::default(), self.others.lock().clone());
        loop {
            report = report.plus(self.worker().until_idle().start().await?);
            let mut quiet = true;
            for other in &others {
                quiet &= other.worker().until_idle().start().await? == WorkerReport::default();
            }
            if quiet {
                return Ok(report);
            }
        }
    }

    /// Runs schedules and a worker while `duration` passes, jumping from each due time to the next.
    /// What is due at the very end runs too.
    ///
    /// # Errors
    ///
    /// As for [`run_schedules`](Self::run_schedules).
    pub async fn run_for(&self, duration: Duration) -> Result<(), RuntimeError> {
        let end = self.now() + duration;
        loop {
            self.run_schedules().await?;
            self.run_worker().await?;
            if self.now() >= end {
                return Ok(());
            }
            self.set_time(self.next_due().await?.map_or(end, |next| next.min(end)));
        }
    }

    async fn next_due(&self) -> Result<Option<DateTime<Utc>>, RuntimeError> {
        let schedulable = self.registry().schedulable();
        let times = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let mut times = Vec::from_iter(tx.next_call_deadline().await?);
            for operation_type in schedulable {
                times.extend(tx.next_wake(operation_type).await?);
            }
            tx.commit().await.map(|()| times)
        });
        let (mut times, others) = (times.await?, self.others.lock().clone());
        for runtime in others.iter().chain([&self.runtime]) {
            let heads = runtime.store().run(|store| async move {
                let mut tx = store.read().await?;
                let heads = tx.heads().await?;
                tx.commit().await.map(|()| heads)
            });
            let queued =
                heads.await?.into_iter().filter(|it| it.lane.strategy() == Strategy::Deferred);
            times.extend(queued.map(|head| head.due_at));
        }
        for (_, entry) in self.registry().schedules() {
            times.extend(entry.calendar()?.after(self.now()).next());
        }
        Ok(times.into_iter().filter(|time| *time > self.now()).min())
    }

    /// Does what `operation run` does and, for a deferred operation, runs a worker until it is idle.
    ///
    /// # Errors
    ///
    /// If the value cannot be stored, or a provider is missing. A failure of the operation is no
    /// error: it shows in the inspection.
    pub async fn perform<H: Operation + Handler>(
        &self,
        value: H::Value,
    ) -> Result<Inspection, RuntimeError> {
        let run =
            Controls(self).run(self.entry::<H>(), Box::new(value), Timing::DEFAULT).await?.await?;
        if !run.state().has_ended() {
            self.run_worker().await?;
        }
        self.inspect(run.id).await
    }
}

/// Ends a worker or a scheduler run at once and records nothing, as the death of its process would.
pub async fn crash<T: Send + 'static>(task: Task<T>) {
    task.crash().await;
}

impl Deref for TestApp {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl Drop for TestApp {
    fn drop(&mut self) {
        let (runtime, database, on_postgres) =
            (self.runtime.clone(), self.database(), self.folder.is_none());
        let others = std::mem::take(&mut *self.others.lock());
        let (done, wait) = std::sync::mpsc::channel::<()>();
        // The engine has a thread of its own, so this cannot deadlock the test's runtime.
        let _ = engine::spawn(async move {
            for runtime in others.iter().chain([&runtime]) {
                runtime.close().await;
            }
            if on_postgres {
                let _ = database.drop_schema().await;
            }
            drop(done);
        });
        let _ = wait.recv_timeout(Duration::from_secs(10));
    }
}
