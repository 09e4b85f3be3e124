//! The future behind everything that a workflow awaits.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use serde::de::DeserializeOwned;

use super::error::WorkflowError;
use super::record::{Ending, Label};
use super::state::{Action, RunState};
use crate::sync::Lock;

pub(crate) type Shared<'a> = Arc<Lock<RunState<'a>>>;

/// A command has its position from when it is made, so the order of polling does not matter. It
/// takes effect when it is first polled.
pub(super) struct Durable<'a> {
    state: Shared<'a>,
    position: u32,
    /// Until the first poll.
    pub action: Option<Action<'a>>,
}

impl<'a> Durable<'a> {
    pub(super) fn new(
        state: &Shared<'a>,
        label: Label,
        shielded: bool,
        action: Action<'a>,
    ) -> Self {
        Self {
            position: state.lock().create(label, shielded),
            state: state.clone(),
            action: Some(action),
        }
    }

    pub(super) fn poll<T: DeserializeOwned, E: DeserializeOwned>(
        &mut self,
        context: &Context<'_>,
    ) -> Poll<Result<T, WorkflowError<E>>> {
        let (mut state, position) = (self.state.lock(), self.position);
        let cancelled = state.cancelled;
        let Some(command) = state.commands.get_mut(&position) else { return Poll::Pending };
        let too_late = self.action.is_some() && cancelled && !command.shielded;
        let Some(ending) = command.ending.take().or(too_late.then_some(Ending::Cancelled)) else {
            command.waker = Some(context.waker().clone());
            if let Some(action) = self.action.take() {
                command.action = Some(action);
                state.awaited.insert(position);
                state.fresh.push_back(position);
            }
            return Poll::Pending;
        };

        // Decoding runs the application's code, which must not find the state locked.
        let label = command.label.clone();
        drop(state);
        ending.decode().map_or_else(
            |_| {
                let message = format!("at position {position}, the recorded result of {label} does not fit its type in the code");
                self.state.lock().disagree(message);
                Poll::Pending
            },
            Poll::Ready,
        )
    }
}

impl Drop for Durable<'_> {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.awaited.remove(&self.position);
        let command = state.commands.remove(&self.position);
        drop(state);
        drop(command);
    }
}

/// Which of two futures ended first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Either<A, B> {
    /// The first, with its result.
    First(A),
    /// The second, with its result.
    Second(B),
}

/// Waits for whichever of two ends first, and drops the other. A replay has the same winner.
///
/// A step that loses is stopped, and a wait for a signal leaves the signal unread. A child that
/// loses runs on until this workflow ends.
pub async fn race<A: IntoFuture, B: IntoFuture>(
    first: A,
    second: B,
) -> Either<A::Output, B::Output> {
    use futures_util::future::{Either as Won, select};
    match select(pin!(first.into_future()), pin!(second.into_future())).await {
        Won::Left((result, _)) => Either::First(result),
        Won::Right((result, _)) => Either::Second(result),
    }
}

/// Makes a builder that holds a [`Durable`] in its field `durable` a future of its own.
macro_rules! durable_future {
    ($name:ident<$($parameter:ident),+> -> $output:ty) => {
        impl<$($parameter: serde::de::DeserializeOwned),+> Future for $name<'_, $($parameter),+> {
            type Output = $output;

            fn poll(self: std::pin::Pin<&mut Self>, context: &mut std::task::Context<'_>) -> std::task::Poll<$output> {
                self.get_mut().durable.poll(context)
            }
        }

        impl<$($parameter),+> std::fmt::Debug for $name<'_, $($parameter),+> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

pub(super) use durable_future;
