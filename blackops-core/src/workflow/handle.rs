//! Starting workflows, and waiting for them.

use std::fmt;
use std::marker::PhantomData;

use futures_util::future::BoxFuture;

use super::definition::Workflow;
use super::error::WorkflowError;
use super::record::Ending;
use crate::app::definition::Operation;
use crate::client::Client;
use crate::client::enqueue::Enqueue;
use crate::codec;
use crate::context::ExecutionContext;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::operator::View;
use crate::store::keys::Key;

/// A run of the workflow `W`. Dropping it does not affect the run.
pub struct WorkflowHandle<W> {
    client: Client,
    id: OperationId,
    workflow: PhantomData<fn() -> W>,
}

impl Client {
    /// Starts a workflow. Once the await returns, a crash cannot lose it.
    pub fn start<W: Operation + Workflow>(
        &self,
        value: W::Value,
    ) -> Enqueue<'_, WorkflowHandle<W>> {
        Enqueue::of(self, self.entry::<W>(), None, vec![Box::new(value)])
    }

    /// The handle of a run that any process has started.
    pub fn workflow<W: Operation + Workflow>(&self, id: OperationId) -> WorkflowHandle<W> {
        WorkflowHandle { client: self.clone(), id, workflow: PhantomData }
    }

    /// The handle of the run that was started with a [business id](Enqueue::id), if there is one
    /// and its key has not been purged.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn find_workflow<W: Operation + Workflow>(
        &self,
        id: &str,
    ) -> Result<Option<WorkflowHandle<W>>, RuntimeError> {
        let found = View::of(self).keyed(self.entry::<W>().definition.name, id).await?;
        Ok(found.map(|id| self.workflow(id)))
    }
}

impl View {
    /// The operation of a type that has an idempotency key.
    pub async fn keyed(&self, operation_type: &str, key: &str) -> Fallible<Option<OperationId>> {
        let id = Key::id(self.namespace(), operation_type, key);
        let find = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let found = tx.operation_with_key(id).await?;
            tx.commit().await.map(|()| found)
        });
        find.await
    }
}

impl ExecutionContext {
    /// Like [`enqueue`](Self::enqueue), for a workflow.
    pub fn start<W: Operation + Workflow>(
        &self,
        value: W::Value,
    ) -> Enqueue<'_, WorkflowHandle<W>> {
        Enqueue::of(&self.client, self.client.entry::<W>(), Some(self), vec![Box::new(value)])
    }
}

impl<W> Enqueue<'_, WorkflowHandle<W>> {
    /// Gives the run a business id, which makes the start safe to repeat: the same id and value
    /// give the first run's handle. Another value is a [`RuntimeError::KeyConflict`].
    pub fn id(self, id: impl Into<String>) -> Self {
        self.with_key(id.into())
    }
}

impl<'a, W: Operation + Workflow> IntoFuture for Enqueue<'a, WorkflowHandle<W>> {
    type Output = Result<WorkflowHandle<W>, RuntimeError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.submit(|client, ids| client.workflow(ids[0])))
    }
}

impl<W: Operation + Workflow> WorkflowHandle<W> {
    /// The id of the run.
    pub fn id(&self) -> OperationId {
        self.id
    }

    /// Waits until the run has ended, and gives its outcome or its error.
    ///
    /// # Errors
    ///
    /// The outer error is for a run that does not exist, is of another type, or ended with something
    /// that this binary cannot decode.
    pub async fn outcome(
        &self,
    ) -> Result<Result<W::Outcome, WorkflowError<W::Error>>, RuntimeError> {
        let end = self.client.end_of(self.id, self.client.entry::<W>().definition.name).await?;
        let unfit = |error| {
            codec::refusal("stored outcome", "does not fit its type in this binary", &error)
        };
        Ending::of_attempt(&end).decode().map_err(unfit)
    }
}

impl<W> Clone for WorkflowHandle<W> {
    fn clone(&self) -> Self {
        Self { client: self.client.clone(), id: self.id, workflow: PhantomData }
    }
}

impl<W> fmt::Debug for WorkflowHandle<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WorkflowHandle").field(&self.id).finish()
    }
}
