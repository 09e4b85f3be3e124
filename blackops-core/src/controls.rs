//! What only the command line and the console do with a runtime. It is here, and not on
//! [`Runtime`], to stay out of the stable API.

use std::sync::Arc;

use crate::app::definition::AnyValue;
use crate::app::entry::Entry;
use crate::app::registry::Registry;
use crate::authorization::Actor;
use crate::client::enqueue::Enqueue;
use crate::error::{Fallible, RuntimeError};
use crate::handler::Result;
use crate::id::OperationId;
use crate::panics::guarded;
use crate::progress::Progress;
use crate::root::Root;
use crate::rules::lifecycle::Cause;
use crate::runtime::Runtime;
use crate::task::{Task, Timing};

#[derive(Clone, Copy)]
pub struct Controls<'a>(pub &'a Runtime);

impl<'a> Controls<'a> {
    pub fn registry(self) -> &'a Registry {
        self.0.registry()
    }

    /// Whether a handler that blocks its thread has outlived its attempt.
    pub fn has_live_attempts(self) -> bool {
        self.0.has_live_attempts()
    }

    /// Sends progress to `observer` in place of the log. Only the first call has any effect.
    pub fn observe(self, observer: impl Fn(&Progress<'_>) + Send + Sync + 'static) {
        let _ = self.0.0.observer.set(Box::new(observer));
    }

    /// Starts a root operation for the actor that the manual provider gives.
    pub async fn run(
        self,
        entry: Arc<Entry>,
        value: AnyValue,
        timing: Timing,
    ) -> Fallible<Task<Root>> {
        let actor = self.manual_actor(&entry)?;
        self.0.start_root(entry, value, Box::pin(actor), timing.check()?).await
    }

    /// Starts a workflow for the actor that the manual provider gives.
    pub async fn start(
        self,
        entry: Arc<Entry>,
        value: AnyValue,
        id: Option<String>,
    ) -> Fallible<OperationId> {
        let name = entry.definition.name;
        if !entry.definition.workflow {
            return Err(RuntimeError::Input(format!(
                "`{name}` is not a workflow; use `operation run`"
            )));
        }
        let no_answer = |_| RuntimeError::Storage("the `ManualActorProvider` failed".into());
        let actor = self.manual_actor(&entry)?.await.map_err(no_answer)?;
        let start =
            id.into_iter().fold(Enqueue::of(self.0, entry, None, vec![value]), Enqueue::with_key);
        actor.into_iter().fold(start, Enqueue::actor).submit(|_, ids| ids[0]).await
    }

    fn manual_actor(
        self,
        entry: &Entry,
    ) -> Fallible<impl Future<Output = Result<Option<Actor>>> + use<'a>> {
        let name = entry.definition.name;
        let provider = match (&entry.definition.policy, &self.registry().manual_actors) {
            (None, _) => None,
            (Some(_), Some(provider)) => Some(provider),
            (Some(_), None) => {
                return Err(RuntimeError::Configuration(format!(
                    "`{name}` has `#[authorize]`, but the application has no `ManualActorProvider`; add \
                     `.manual_actor_provider(…)` to the `App`"
                )));
            }
        };
        Ok(async move {
            let Some(provider) = provider else { return Ok(None) };
            guarded(provider(name)).await.map_err(|error| error.because(Cause::AuthorizationError))
        })
    }
}
