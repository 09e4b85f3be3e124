//! The typed way to enqueue. It only gathers options, so that little is compiled for each handler.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;

use super::Client;
use super::handle::Handle;
use super::submit::Submission;
use crate::app::definition::{AnyValue, Deferred, value_of};
use crate::app::entry::Entry;
use crate::authorization::Actor;
use crate::context::ExecutionContext;
use crate::error::RuntimeError;
use crate::handler::Handler;
use crate::id::OperationId;
use crate::store::operations::Due;
use crate::trace::TraceContext;
use crate::transaction::InTransaction;

/// An enqueue that has not happened yet. Each method overrides what `#[deferred]` says.
///
/// Await it for `T`: a [`Handle`], or a `Vec` of them. It fails with [`RuntimeError::Rejected`] if
/// validation or the policy refuses a value, and with [`RuntimeError::Input`] past a limit. Of
/// several values, either all are enqueued or none is.
#[must_use = "nothing is enqueued until this is awaited"]
pub struct Enqueue<'a, T>(Submission<'a>, PhantomData<fn() -> T>);

impl Client {
    /// Enqueues a deferred operation. Once the await returns, a crash cannot lose it.
    pub fn enqueue<H: Deferred + Handler>(&self, value: H::Value) -> Enqueue<'_, Handle<H>> {
        Enqueue::new::<H>(self, None, [value])
    }

    /// Enqueues an operation for each value, in one commit.
    pub fn enqueue_many<H: Deferred + Handler>(
        &self,
        values: impl IntoIterator<Item = H::Value>,
    ) -> Enqueue<'_, Vec<Handle<H>>> {
        Enqueue::new::<H>(self, None, values)
    }
}

impl ExecutionContext {
    /// Enqueues a child, which carries this operation's correlation id, its id as the cause, and
    /// its actor.
    ///
    /// Once the attempt has begun its [`transaction`](Self::transaction), the child is part of it.
    /// Before that it is committed at once, and another attempt would enqueue it again unless it
    /// has an idempotency key.
    pub fn enqueue<H: Deferred + Handler>(&self, value: H::Value) -> Enqueue<'_, Handle<H>> {
        Enqueue::new::<H>(&self.client, Some(self), [value])
    }

    /// Like [`enqueue`](Self::enqueue), for each value.
    pub fn enqueue_many<H: Deferred + Handler>(
        &self,
        values: impl IntoIterator<Item = H::Value>,
    ) -> Enqueue<'_, Vec<Handle<H>>> {
        Enqueue::new::<H>(&self.client, Some(self), values)
    }
}

impl<'a, T> Enqueue<'a, T> {
    fn new<H: Deferred + Handler>(
        client: &'a Client,
        parent: Option<&'a ExecutionContext>,
        values: impl IntoIterator<Item = H::Value>,
    ) -> Self {
        let values = values.into_iter().map(|value| Box::new(value) as AnyValue).collect();
        Self::of(client, client.entry::<H>(), parent, values)
    }

    pub(crate) fn of(
        client: &'a Client,
        entry: Arc<Entry>,
        parent: Option<&'a ExecutionContext>,
        values: Vec<AnyValue>,
    ) -> Self {
        Self(Submission::new(client, entry, parent, values), PhantomData)
    }

    pub(crate) fn with_key(mut self, key: String) -> Self {
        self.0.keys = vec![key];
        self
    }

    /// `finish` is given an id for each value.
    pub(crate) async fn submit(
        self,
        finish: fn(&Client, Vec<OperationId>) -> T,
    ) -> Result<T, RuntimeError> {
        let client = self.0.client;
        Ok(finish(client, self.0.submit().await?))
    }

    /// Puts it in another queue.
    pub fn queue(mut self, queue: impl Into<String>) -> Self {
        self.0.options.queue = queue.into().into();
        self
    }

    /// Of the operations that are due, those with a higher priority run first.
    pub fn priority(mut self, priority: i8) -> Self {
        self.0.options.priority = priority;
        self
    }

    /// How many attempts it gets before it is dead-lettered.
    pub fn max_attempts(mut self, max_attempts: u32) -> Self {
        self.0.options.retry.max_attempts = max_attempts;
        self
    }

    /// The wait after the first failure. It doubles with each one after that.
    pub fn backoff(mut self, backoff: Duration) -> Self {
        self.0.options.retry.backoff = backoff;
        self
    }

    /// The wait at which the doubling stops.
    pub fn max_backoff(mut self, max_backoff: Duration) -> Self {
        self.0.options.retry.max_backoff = max_backoff;
        self
    }

    /// How long one attempt may take.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.options.retry.timeout = timeout;
        self
    }

    /// Runs it no sooner than this long from now, by the database's clock.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.0.due = Due::In(delay);
        self
    }

    /// Runs it no sooner than `time`.
    pub fn run_at(mut self, time: impl Into<DateTime<Utc>>) -> Self {
        self.0.due = Due::At(time.into());
        self
    }

    /// Whom it runs for. An operation with `#[authorize]` needs one, unless it is a child.
    pub fn actor(mut self, actor: Actor) -> Self {
        self.0.actor = Some(actor);
        self
    }

    /// The trace that its attempts belong to. With the `opentelemetry` feature the current span's
    /// is taken, and a child takes its parent's in any case.
    pub fn trace_context(mut self, trace: impl Into<Option<TraceContext>>) -> Self {
        self.0.trace = trace.into();
        self
    }

    /// Enqueues inside the caller's transaction: the operation exists if, and only if, that commits.
    pub fn within(mut self, transaction: &'a mut impl InTransaction) -> Self {
        self.0.within = Some(transaction.connection());
        self
    }
}

impl<H> Enqueue<'_, Handle<H>> {
    /// Makes the enqueue safe to repeat. For one type of operation, the same key and value give the
    /// first operation's handle, even after it has ended. Another value is a
    /// [`RuntimeError::KeyConflict`].
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        self.with_key(key.into())
    }
}

impl<H: Handler> Enqueue<'_, Vec<Handle<H>>> {
    /// Gives each operation an idempotency key, made from its value.
    pub fn idempotency_keys(mut self, key: impl FnMut(&H::Value) -> String) -> Self {
        self.0.keys = self.0.values.iter().map(value_of).map(key).collect();
        self
    }
}

impl<'a, H: 'static> IntoFuture for Enqueue<'a, Handle<H>> {
    type Output = Result<Handle<H>, RuntimeError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.submit(|client, ids| Handle::new(client, ids[0])))
    }
}

impl<'a, H: 'static> IntoFuture for Enqueue<'a, Vec<Handle<H>>> {
    type Output = Result<Vec<Handle<H>>, RuntimeError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(
            self.submit(|client, ids| ids.into_iter().map(|id| Handle::new(client, id)).collect()),
        )
    }
}

impl<T> fmt::Debug for Enqueue<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Enqueue").field("options", &self.0.options).finish_non_exhaustive()
    }
}
