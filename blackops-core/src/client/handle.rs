//! Waiting for an operation's outcome.

use std::fmt;
use std::marker::PhantomData;

use super::Client;
use crate::app::definition::Operation;
use crate::codec;
use crate::error::{Fallible, RuntimeError};
use crate::handler::{Category, Handler, Rejection};
use crate::id::OperationId;
use crate::rules::lifecycle::State;
use crate::store::settle::Attempt;
use crate::word::Word;

/// An operation of type `H` that has been enqueued. Dropping it does not affect the operation.
pub struct Handle<H> {
    client: Client,
    id: OperationId,
    handler: PhantomData<fn() -> H>,
}

impl Client {
    /// The handle of an operation that any process has enqueued.
    pub fn handle<H: Operation + Handler>(&self, id: OperationId) -> Handle<H> {
        Handle::new(self, id)
    }
}

impl<H> Handle<H> {
    pub(super) fn new(client: &Client, id: OperationId) -> Self {
        Self { client: client.clone(), id, handler: PhantomData }
    }

    /// The operation's id.
    pub fn id(&self) -> OperationId {
        self.id
    }
}

impl<H: Operation + Handler> Handle<H> {
    /// Waits until the operation has ended, through any retries and database outages. Wrap it in
    /// `tokio::time::timeout` for a limit.
    ///
    /// # Errors
    ///
    /// [`RuntimeError::Rejected`] or [`RuntimeError::Ended`] if it has no outcome.
    /// [`RuntimeError::NotFound`] if it does not exist, which includes one whose transaction has
    /// not committed. [`RuntimeError::Input`] if it is of another type.
    pub async fn outcome(&self) -> Result<H::Outcome, RuntimeError> {
        let operation_type = self.client.entry::<H>().definition.name;
        outcome_of::<H>(self.id, self.client.end_of(self.id, operation_type).await?)
    }
}

pub(crate) fn outcome_of<H: Handler>(id: OperationId, end: Attempt) -> Fallible<H::Outcome> {
    match (end.state, &end.detail) {
        (State::Completed, Some(json)) => serde_json::from_str(json).map_err(|error| {
            codec::refusal("stored outcome", "does not fit its type in this binary", &error)
        }),
        (State::Completed, None) => Err(RuntimeError::Input(format!(
            "the operation {id} is ephemeral: its outcome was not stored"
        ))),
        _ => Err(error_of(id, end)),
    }
}

pub(super) fn error_of(id: OperationId, end: Attempt) -> RuntimeError {
    match (end.state, end.category.as_deref().and_then(Category::from_word), end.code) {
        (State::Rejected, Some(category), Some(code)) => {
            RuntimeError::Rejected { id, rejection: Rejection { category, code: code.into() } }
        }
        (state, ..) => RuntimeError::Ended { id, state },
    }
}

impl<H> Clone for Handle<H> {
    fn clone(&self) -> Self {
        Self::new(&self.client, self.id)
    }
}

impl<H> fmt::Debug for Handle<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.id).finish()
    }
}
