//! Steps: where a workflow has its effects.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, OwnedMutexGuard};
use uuid::Uuid;

use super::command::{Durable, durable_future};
use super::definition::Workflow;
use super::error::{StepError, WorkflowError};
use super::flow::Flow;
use super::record::Kind;
use super::state::{Action, StepWork};
use crate::client::Client;
use crate::codec;
use crate::context::ExecutionContext;
use crate::duration::MAX_DURATION;
use crate::error::RuntimeError;
use crate::handler::Error;
use crate::hash::hash;
use crate::id::OperationId;
use crate::panics::reported;
use crate::rules::lifecycle::{Cause, Report};
use crate::rules::retry::RetryPolicy;
use crate::sync::Lock;
use crate::transaction::{Backend, HandlerTransaction, Slot};

const DEFAULT_POLICY: RetryPolicy =
    RetryPolicy { timeout: Duration::from_secs(10 * 60), ..RetryPolicy::DEFERRED };

impl<'a, W: Workflow> Flow<'a, W> {
    /// Runs `work` until it has a result or a final error, which is recorded once and is what every
    /// replay gets. If the process dies before the record, `work` runs again.
    ///
    /// The closure is cloned for each attempt. By default there are 10, of up to 10 minutes each,
    /// with a backoff of 1 second doubling to 5 minutes.
    pub fn step<T, F, R>(&self, name: &'static str, work: F) -> Step<'a, T, W::Error>
    where
        T: Serialize + DeserializeOwned,
        F: FnOnce(StepContext) -> R + Clone + Send + 'a,
        R: Future<Output = Result<T, StepError<W::Error>>> + Send + 'a,
    {
        let work: StepWork<'a> = Box::new(move |context| {
            let work = work.clone();
            let attempt = async move {
                let encoded = match work(context).await {
                    Ok(result) => codec::encode("step's result", &result).map(Report::Succeeded),
                    Err(StepError(Ok(error))) => codec::encode("step's error", &error)
                        .map(|json| Report::Failed(Cause::Application, Some(json))),
                    Err(StepError(Err(error))) => return Err(error),
                };
                encoded.map_err(Error::permanent)
            };
            Box::pin(async { reported(attempt).await.unwrap_or_else(|failure| failure) })
        });
        Step {
            durable: self.command(Kind::Step, name, Action::Step(work, DEFAULT_POLICY)),
            types: PhantomData,
        }
    }
}

/// A step. Await it for its result.
#[must_use = "a step does nothing until it is awaited"]
pub struct Step<'a, T, E> {
    durable: Durable<'a>,
    types: PhantomData<fn() -> (T, E)>,
}

durable_future!(Step<T, E> -> Result<T, WorkflowError<E>>);

impl<T, E> Step<'_, T, E> {
    fn with(mut self, change: impl FnOnce(&mut RetryPolicy)) -> Self {
        if let Some(Action::Step(_, policy)) = &mut self.durable.action {
            change(policy);
        }
        self
    }

    /// How many attempts it gets.
    pub fn max_attempts(self, max_attempts: u32) -> Self {
        self.with(|policy| policy.max_attempts = max_attempts)
    }

    /// The wait after the first failure. It doubles with each one after that.
    pub fn backoff(self, backoff: Duration) -> Self {
        self.with(|policy| policy.backoff = backoff.min(MAX_DURATION))
    }

    /// The wait at which the doubling stops.
    pub fn max_backoff(self, max_backoff: Duration) -> Self {
        self.with(|policy| policy.max_backoff = max_backoff.min(MAX_DURATION))
    }

    /// How long one attempt may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|policy| policy.timeout = timeout.min(MAX_DURATION))
    }
}

/// What one attempt of a step is given.
pub struct StepContext(pub(super) Arc<StepAttempt>);

pub(super) struct StepAttempt {
    pub context: Arc<ExecutionContext>,
    pub generation: i64,
    pub position: u32,
    pub attempt: u32,
    pub timeout: Duration,
    pub transaction: Slot,
    /// The right to add to the run's history, with the number of its next record.
    pub pen: Arc<Mutex<i64>>,
    pub held_pen: Lock<Option<OwnedMutexGuard<i64>>>,
}

impl StepContext {
    /// The id of the workflow's run.
    pub fn operation_id(&self) -> OperationId {
        self.0.context.operation_id()
    }

    /// The number of this attempt of the step, from 1.
    pub fn attempt(&self) -> u32 {
        self.0.attempt
    }

    /// A key for outside systems. It is the same on every attempt of this step, in any process, and
    /// differs for every other step.
    pub fn idempotency_key(&self) -> Uuid {
        let StepAttempt { generation, position, .. } = *self.0;
        let hash = hash(&[&self.operation_id().to_string(), &format!("{generation} {position}")]);
        uuid::Builder::from_custom_bytes(hash.into_bytes()).into_uuid()
    }

    /// A client in the workflow's namespace, for sending signals and the like.
    pub fn client(&self) -> &Client {
        &self.0.context.client
    }

    /// The transaction that commits with this step's record, so that what is written in it takes
    /// effect exactly once. It is rolled back if the step returns any error.
    ///
    /// # Errors
    ///
    /// As for [`ExecutionContext::transaction`].
    pub async fn transaction<B: Backend>(&self) -> Result<HandlerTransaction<'_, B>, RuntimeError> {
        let (attempt, store) = (&self.0, self.client().store());
        // Otherwise a write of other records could hold the pen while it waits for our lock.
        if !store.is_postgres() && attempt.held_pen.lock().is_none() {
            let pen = attempt.pen.clone().lock_owned().await;
            *attempt.held_pen.lock() = Some(pen);
        }
        attempt.transaction.begin(store, attempt.timeout).await
    }
}

impl fmt::Debug for StepContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepContext").field("attempt", &self.0.attempt).finish_non_exhaustive()
    }
}
