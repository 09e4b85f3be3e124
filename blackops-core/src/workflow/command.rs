//! The future behind everything that a workflow awaits.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::error::WorkflowError;
use super::record::{Ending, Fact, Label};
use super::state::{Action, RunState};
use crate::service::CallId;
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
        // Decoding runs the application's code, which must not find the state locked.
        ready!(self.poll_ending(context)).decode().map_or_else(|_| self.unfit(), Poll::Ready)
    }

    pub(super) fn poll_ending(&mut self, context: &Context<'_>) -> Poll<Ending> {
        let (mut state, position) = (self.state.lock(), self.position);
        let cancelled = state.cancelled;
        let Some(command) = state.commands.get_mut(&position) else { return Poll::Pending };
        let too_late = self.action.is_some() && cancelled && !command.shielded;
        if let Some(ending) = command.ending.take().or(too_late.then_some(Ending::Cancelled)) {
            return Poll::Ready(ending);
        }
        command.waker = Some(context.waker().clone());
        if let Some(action) = self.action.take() {
            command.action = Some(action);
            state.awaited.insert(position);
            state.fresh.push_back(position);
        }
        Poll::Pending
    }

    /// Parks the run, because the code cannot read what was recorded.
    pub(super) fn unfit<T>(&self) -> Poll<T> {
        self.disagree(|label| {
            format!("the recorded result of {label} does not fit its type in the code")
        });
        Poll::Pending
    }

    fn disagree(&self, problem: impl FnOnce(&Label) -> String) {
        let (mut state, position) = (self.state.lock(), self.position);
        let problem = state.commands.get(&position).map(|command| problem(&command.label));
        state.disagree(format!("at position {position}, {}", problem.unwrap_or_default()));
    }

    /// The call that history has at this position, and the hash of its order.
    fn called(&self) -> Option<(CallId, Uuid)> {
        match self.state.lock().known.get(&self.position)?.fact {
            Some(Fact::Called { call, order, .. }) => Some((call, order)),
            _ => None,
        }
    }

    pub(super) fn call(&self) -> Option<CallId> {
        self.called().map(|(call, _)| call)
    }

    /// A call's options are set after it has its position, so they are checked at its first poll.
    pub(super) fn is_as_ordered(&mut self) -> bool {
        let Some(Action::Call(order)) = &mut self.action else { return true };
        let (_, order) = order.seal();
        let differs = self.called().is_some_and(|(_, recorded)| recorded != order);
        if differs {
            self.disagree(|label| {
                format!("history has {label} with another request, key or wait than the code's")
            });
        }
        !differs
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
