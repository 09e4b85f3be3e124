//! Inline operations that the application runs itself.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::app::definition::{AnyValue, Inline};
use crate::app::entry::Entry;
use crate::authorization::Actor;
use crate::client::handle::outcome_of;
use crate::client::submit::require_actor;
use crate::error::RuntimeError;
use crate::handler::Handler;
use crate::runtime::Runtime;
use crate::task::Timing;

/// An inline run that has not begun. Await it for the outcome.
#[must_use = "nothing runs until this is awaited"]
pub struct Run<H> {
    runtime: Runtime,
    entry: Arc<Entry>,
    value: AnyValue,
    actor: Option<Actor>,
    handler: PhantomData<fn() -> H>,
}

impl<H> Run<H> {
    /// Whom it runs for. An operation with `#[authorize]` needs one.
    pub fn actor(self, actor: Actor) -> Self {
        Self { actor: Some(actor), ..self }
    }
}

impl<H: Handler> IntoFuture for Run<H> {
    type Output = Result<H::Outcome, RuntimeError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { runtime, entry, value, actor, .. } = self;
        Box::pin(async move {
            require_actor(&entry, actor.as_ref())?;
            // Once the caller has stopped waiting, there is nobody to finish for.
            let timing = Timing { grace: Duration::ZERO, ..Timing::DEFAULT };
            let run = runtime.start_root(entry, value, Box::pin(async { Ok(actor) }), timing);
            let run = run.await?.await?;
            outcome_of::<H>(run.id, run.end.ok_or(RuntimeError::NotFound(run.id))?)
        })
    }
}

impl<H> fmt::Debug for Run<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("type", &self.entry.definition.name).finish_non_exhaustive()
    }
}

impl Runtime {
    /// Runs an inline operation in this process, with one attempt, and gives its outcome.
    ///
    /// Awaiting it fails with [`RuntimeError::Rejected`] or [`RuntimeError::Ended`] if there is no
    /// outcome. Dropping the future cancels the handler, and the operation ends as `failed`.
    pub fn run<H: Inline + Handler>(&self, value: H::Value) -> Run<H> {
        let (entry, value) = (self.entry::<H>(), Box::new(value));
        Run { runtime: self.clone(), entry, value, actor: None, handler: PhantomData }
    }
}
