//! Workflows and deferred operations that a workflow starts.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::command::{Durable, durable_future};
use super::definition::Workflow;
use super::error::WorkflowError;
use super::flow::Flow;
use super::record::Kind;
use super::state::{Action, ChildRequest};
use crate::app::definition::{AnyValue, Deferred, Operation};
use crate::handler::Handler;
use crate::id::OperationId;

impl<'a, W: Workflow> Flow<'a, W> {
    /// Starts another workflow, exactly once, and waits for its end.
    ///
    /// Unless it is [detached](Child::detach), it is cancelled when this one is cancelled or ends.
    /// If this one is dead-lettered, or is denied by its policy, the child runs on until either is
    /// cancelled.
    pub fn child<C: Operation + Workflow>(
        &self,
        value: C::Value,
    ) -> Child<'a, C::Outcome, C::Error> {
        self.start::<C, _, _>(Box::new(value))
    }

    /// Like [`child`](Self::child), for a deferred operation.
    pub fn enqueue<H: Deferred + Handler>(
        &self,
        value: H::Value,
    ) -> Child<'a, H::Outcome, W::Error> {
        self.start::<H, _, _>(Box::new(value))
    }

    fn start<O: Operation, T, E>(&self, value: AnyValue) -> Child<'a, T, E> {
        let entry = self.context.client.entry::<O>();
        let (name, options) = (entry.definition.name, entry.definition.options.clone());
        let request = Box::new(ChildRequest { entry, value, options, detached: false });
        Child {
            durable: self.command(Kind::Child, name, Action::Child(Some(request))),
            types: PhantomData,
        }
    }
}

/// A child. Await it for its outcome.
#[must_use = "a child is not started until it is awaited"]
pub struct Child<'a, T, E> {
    durable: Durable<'a>,
    types: PhantomData<fn() -> (T, E)>,
}

durable_future!(Child<T, E> -> Result<T, WorkflowError<E>>);

impl<'a, T, E: DeserializeOwned> Child<'a, T, E> {
    fn with(mut self, change: impl FnOnce(&mut ChildRequest)) -> Self {
        if let Some(Action::Child(Some(request))) = &mut self.durable.action {
            change(request);
        }
        self
    }

    /// Puts it in another queue.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        self.with(|request| request.options.queue = queue.into().into())
    }

    /// Gives it another priority.
    pub fn priority(self, priority: i8) -> Self {
        self.with(|request| request.options.priority = priority)
    }

    /// Waits only for its start, and gives its id. It then runs on whatever becomes of this workflow.
    pub fn detach(self) -> Child<'a, OperationId, E> {
        Child { durable: self.with(|request| request.detached = true).durable, types: PhantomData }
    }
}
