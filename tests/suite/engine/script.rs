//! Handlers, a policy and a provider whose every move the test decides.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::{
    Error, Inspection, Occurrence, Operation, OperationId, Result, ScheduleReport, State,
};
use blackops_core::controls::Controls;
use blackops_core::task::Timing;
use tokio::sync::{Semaphore, watch};

use crate::support::Store;

/// Declares an operation whose handler follows the [`Script`].
macro_rules! scripted {
    ($($(#[$attribute:meta])+ struct $name:ident;)+) => {$(
        $(#[$attribute])+
        struct $name(crate::engine::script::Script);

        impl blackops::Handler for $name {
            type Value = ();
            type Outcome = ();

            async fn handle(
                &self,
                (): (),
                context: &blackops::ExecutionContext,
            ) -> blackops::Result<()> {
                self.0.handler.play(context).await.map(drop)
            }
        }
    )+};
}

/// An application with only these operations.
macro_rules! only {
    ($($operation:ty),+) => { blackops::App::new()$(.only::<$operation>())+ };
}

#[derive(Clone, Copy, Debug)]
pub enum Move {
    Pass,
    /// Passes once the test calls [`Part::release`].
    Hold,
    /// A denial from the policy, and no actor from the provider.
    Refuse,
    Reject(&'static str),
    Fail(&'static str),
    FailForGood,
    Panic(&'static str),
}

/// What a handler or the policy saw.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: OperationId,
    pub attempt: u32,
    pub correlation_id: OperationId,
    pub causation_id: Option<OperationId>,
    pub actor: Option<Actor>,
    pub schedule: Option<ScheduleContext>,
}

/// Makes the planned moves in order, and passes once they have run out.
#[derive(Clone)]
pub struct Part<T> {
    moves: Arc<Mutex<VecDeque<Move>>>,
    calls: watch::Sender<Vec<T>>,
    gate: Arc<Semaphore>,
}

impl<T> Default for Part<T> {
    fn default() -> Self {
        Self { moves: Arc::default(), calls: Default::default(), gate: Semaphore::new(0).into() }
    }
}

impl<T: Clone> Part<T> {
    pub fn plan(&self, moves: impl IntoIterator<Item = Move>) {
        self.moves.lock().unwrap().extend(moves);
    }

    pub fn release(&self) {
        self.gate.add_permits(1);
    }

    pub fn calls(&self) -> Vec<T> {
        self.calls.borrow().clone()
    }

    /// Waits for call number `count`, from 1.
    pub async fn called(&self, count: usize) -> T {
        let mut calls = self.calls.subscribe();
        calls.wait_for(|calls| calls.len() >= count).await.unwrap()[count - 1].clone()
    }

    async fn answer(&self, call: T) -> Result<bool> {
        let mut next = None;
        self.calls.send_modify(|calls| {
            next = self.moves.lock().unwrap().pop_front();
            calls.push(call);
        });
        match next.unwrap_or(Move::Pass) {
            Move::Pass => {}
            Move::Hold => self.gate.acquire().await?.forget(),
            Move::Refuse => return Ok(false),
            Move::Reject(code) => Err(Rejection::new(Category::Conflict, code))?,
            Move::Fail(text) => Err(std::io::Error::other(text))?,
            Move::FailForGood => return Err(Error::permanent("for good")),
            Move::Panic(text) => panic!("{text}"),
        }
        Ok(true)
    }
}

impl Part<Call> {
    pub async fn play(&self, context: &ExecutionContext) -> Result<bool> {
        self.answer(Call {
            id: context.operation_id(),
            attempt: context.attempt(),
            correlation_id: context.correlation_id(),
            causation_id: context.causation_id(),
            actor: context.actor().cloned(),
            schedule: context.schedule().cloned(),
        })
        .await
    }

    pub fn attempts(&self) -> Vec<u32> {
        self.calls().iter().map(|call| call.attempt).collect()
    }
}

#[derive(Clone, Default)]
pub struct Script {
    pub handler: Part<Call>,
    pub policy: Part<Call>,
    pub provider: Part<ScheduleContext>,
}

impl Script {
    pub async fn start(store: Store, app: App) -> (TestApp, Self) {
        let script = Self::default();
        (store.start(script.serve(app)).await, script)
    }

    /// Another process on the same database.
    pub async fn join(&self, first: &TestApp, app: App) -> blackops::Runtime {
        self.serve(app).connect(first.database()).await.unwrap()
    }

    fn serve(&self, app: App) -> App {
        app.provide(self.clone()).scheduled_actor_provider(self.clone())
    }
}

impl ScheduledActorProvider for Script {
    async fn actor(&self, slot: &ScheduleContext) -> Result<Option<Actor>> {
        Ok(self.provider.answer(slot.clone()).await?.then(|| Actor::new("robot", "system")))
    }
}

#[derive(Inject)]
pub struct Gate(Script);

impl Policy for Gate {
    async fn authorize(&self, _: &Actor, (): &(), context: &ExecutionContext) -> Result<Decision> {
        let allowed = self.0.policy.play(context).await?;
        Ok(if allowed { Decision::Allow } else { Decision::Deny("script.denied") })
    }
}

/// Runs the schedules, and gives `[accepted, skipped_misfire, skipped_overlap, failed]`.
pub async fn tick(app: &TestApp) -> [u64; 4] {
    counts(app.run_schedules().await.unwrap())
}

pub fn counts(report: ScheduleReport) -> [u64; 4] {
    [report.accepted, report.skipped_misfire, report.skipped_overlap, report.failed]
}

/// Oldest first.
pub async fn history(app: &TestApp, schedule: &str) -> Vec<Occurrence> {
    app.schedule_history(schedule, 100_000).await.unwrap().into_iter().rev().collect()
}

pub async fn states(app: &TestApp, schedule: &str) -> Vec<State> {
    history(app, schedule).await.iter().map(|occurrence| occurrence.state).collect()
}

/// Starts an operation as `operation run` does, without running a worker.
pub async fn begin<T: Operation>(app: &TestApp) -> blackops::Task<blackops_core::root::Root> {
    let entry = Controls(app).registry().find(T::definition().name).unwrap().clone();
    Controls(app).run(entry, Box::new(()), Timing::DEFAULT).await.unwrap()
}

pub async fn accept<T: Operation>(app: &TestApp) -> OperationId {
    begin::<T>(app).await.await.unwrap().id
}

/// The state of an operation, the attempts that it has used, and the category of its last event.
pub fn ending(operation: &Inspection) -> (State, u32, Option<&str>) {
    let category = operation.timeline.last().and_then(|entry| entry.category.as_deref());
    (operation.state, operation.attempts, category)
}
