//! What a workflow's body is given.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::command::{Durable, Shared};
use super::definition::Workflow;
use super::error::WorkflowError;
use super::record::{Kind, Label};
use super::state::{Action, Deadline};
use crate::authorization::Actor;
use crate::clock::{Reading, timestamp};
use crate::codec;
use crate::context::{ExecutionContext, ScheduleContext};
use crate::duration::MAX_DURATION;
use crate::id::OperationId;
use crate::service::Caller;
use crate::sync::Lock;

/// A workflow's only way to wait, to act, or to learn anything that could differ on a replay.
pub struct Flow<'a, W> {
    pub(super) state: Shared<'a>,
    pub(super) context: Arc<ExecutionContext>,
    pub(super) reading: Arc<Lock<Reading>>,
    pub(super) shielded: bool,
    pub(super) workflow: PhantomData<fn() -> W>,
}

impl<'a, W: Workflow> Flow<'a, W> {
    pub(super) fn command(
        &self,
        kind: Kind,
        name: &'static str,
        action: Action<'a>,
    ) -> Durable<'a> {
        Durable::new(&self.state, Label::new(kind, name), self.shielded, action)
    }

    /// The id of this run.
    pub fn operation_id(&self) -> OperationId {
        self.context.operation_id()
    }

    /// The id of the root operation that it descends from.
    pub fn correlation_id(&self) -> OperationId {
        self.context.correlation_id()
    }

    /// Whom it runs for.
    pub fn actor(&self) -> Option<&Actor> {
        self.context.actor()
    }

    /// The slot, if a schedule started it.
    pub fn schedule(&self) -> Option<&ScheduleContext> {
        self.context.schedule()
    }

    /// The call, if it serves one.
    pub fn caller(&self) -> Option<&Caller> {
        self.context.caller()
    }

    /// Waits, holding no worker, connection or memory meanwhile.
    pub fn sleep(
        &self,
        duration: Duration,
    ) -> impl Future<Output = Result<(), WorkflowError<W::Error>>> + Send + Unpin + use<'a, W> {
        self.wait_for(Deadline::In(duration.min(MAX_DURATION)))
    }

    /// Like [`sleep`](Self::sleep), until a time.
    pub fn sleep_until(
        &self,
        time: DateTime<Utc>,
    ) -> impl Future<Output = Result<(), WorkflowError<W::Error>>> + Send + Unpin + use<'a, W> {
        self.wait_for(Deadline::At(time))
    }

    fn wait_for(
        &self,
        deadline: Deadline,
    ) -> impl Future<Output = Result<(), WorkflowError<W::Error>>> + Send + Unpin + use<'a, W> {
        let mut sleep = self.command(Kind::Sleep, "", Action::Sleep(deadline));
        std::future::poll_fn(move |context| sleep.poll(context))
    }

    /// The database's time when the run first came here.
    pub fn now(&self) -> DateTime<Utc> {
        let now = || timestamp(self.context.client.store().clock().now(*self.reading.lock()));
        self.state.lock().value(Kind::Now, now).parse().unwrap_or_default()
    }

    /// A UUIDv7, the same on every replay.
    pub fn uuid(&self) -> Uuid {
        self.state
            .lock()
            .value(Kind::Uuid, || Uuid::now_v7().to_string())
            .parse()
            .unwrap_or_default()
    }

    /// A random number, the same on every replay. It is not fit for secrets.
    pub fn random(&self) -> u64 {
        self.state
            .lock()
            .value(Kind::Random, || fastrand::u64(..).to_string())
            .parse()
            .unwrap_or_default()
    }

    /// Branches code under open runs. A run that had passed this point before the call was added
    /// gets 0. Any other gets the `newest` that was deployed when it first came here.
    pub fn version(&self, change: &'static str, newest: u32) -> u32 {
        self.state.lock().version(change, newest)
    }

    /// Whether the run has been cancelled. From then on, whatever it begins ends at once with
    /// [`WorkflowError::Cancelled`], unless it is begun through [`uncancellable`](Self::uncancellable).
    pub fn is_cancelled(&self) -> bool {
        self.state.lock().cancelled
    }

    /// A flow whose steps, waits and children go on after a cancellation: the one to compensate with.
    #[must_use]
    pub fn uncancellable(&self) -> Self {
        Self { shielded: true, ..self.clone() }
    }

    /// Starts the body again with `value` and an empty history. It never returns.
    ///
    /// The run keeps its id, its schedule context, its parent and its unread signals. Children that
    /// have not ended, and are not detached, are cancelled.
    pub fn continue_as_new<T>(
        &self,
        value: W::Value,
    ) -> impl Future<Output = T> + Send + use<'a, W, T> {
        let (state, json) = (self.state.clone(), codec::encode("value", &value));
        async move {
            state.lock().continue_with = Some(json.map_err(|error| error.to_string()));
            std::future::pending().await
        }
    }
}

impl<W> Clone for Flow<'_, W> {
    fn clone(&self) -> Self {
        let (state, context, reading) =
            (self.state.clone(), self.context.clone(), self.reading.clone());
        Self { state, context, reading, shielded: self.shielded, workflow: PhantomData }
    }
}

impl<W> fmt::Debug for Flow<'_, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flow").field("id", &self.context.operation_id()).finish_non_exhaustive()
    }
}
