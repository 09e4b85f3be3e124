//! Root operations that this process starts: by hand, or with an inline `run`.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::app::definition::{AnyValue, Inline};
use crate::app::entry::Entry;
use crate::authorization::Actor;
use crate::client::enqueue::Enqueue;
use crate::client::handle::outcome_of;
use crate::client::submit::require_actor;
use crate::codec;
use crate::context::{ExecutionContext, Origin};
use crate::error::{Fallible, RuntimeError};
use crate::handler::{Handler, Result};
use crate::id::OperationId;
use crate::panics::{guarded, reported};
use crate::progress::Progress;
use crate::rules::lifecycle::{Cause, Report, State, Strategy, Verdict};
use crate::runner::{Ended, Runner};
use crate::runtime::Runtime;
use crate::store::leases::Member;
use crate::store::operations::NewOperation;
use crate::store::settle::Attempt;
use crate::task::{Task, Timing};
use crate::trace;

/// How far a root operation got in this process.
#[derive(Debug)]
pub struct ManualRun {
    pub id: OperationId,
    /// `None` for a deferred operation that now waits for a worker.
    end: Option<Attempt>,
}

impl ManualRun {
    pub fn state(&self) -> State {
        self.end.as_ref().map_or(State::Accepted, |end| end.state)
    }

    pub fn category(&self) -> Option<&str> {
        self.end.as_ref()?.category.as_deref()
    }

    pub fn code(&self) -> Option<&str> {
        self.end.as_ref()?.code.as_deref()
    }
}

impl Entry {
    /// Reads a value that someone typed. Without one, an operation gets its empty or default value.
    #[doc(hidden)]
    pub fn parse_value(&self, json: Option<&str>) -> Fallible<AnyValue> {
        let definition = &self.definition;
        match (json, definition.schedule) {
            (None, Some(schedule)) => Ok((schedule.value)()),
            (None, None) => {
                (definition.decode)("null").or_else(|_| (definition.decode)("{}")).map_err(|_| {
                    RuntimeError::Input(format!(
                        "`{}` needs a value: add `--value JSON`",
                        definition.name
                    ))
                })
            }
            (Some(json), _) => {
                codec::read_typed(json, &format!("`{}`", definition.name), definition.decode)
            }
        }
    }
}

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
            let run = runtime.start_root(entry, value, async { Ok(actor) }, timing).await?.await?;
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

    /// Starts a root operation for the actor that the manual provider gives.
    #[doc(hidden)]
    pub async fn run_manually(
        &self,
        entry: Arc<Entry>,
        value: AnyValue,
        timing: Timing,
    ) -> Fallible<Task<ManualRun>> {
        let actor = self.manual_actor(&entry)?;
        self.start_root(entry, value, actor, timing.check()?).await
    }

    /// Starts a workflow for the actor that the manual provider gives.
    #[doc(hidden)]
    pub async fn start_manually(
        &self,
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
            id.into_iter().fold(Enqueue::of(self, entry, None, vec![value]), Enqueue::with_key);
        actor.into_iter().fold(start, Enqueue::actor).submit(|_, ids| ids[0]).await
    }

    fn manual_actor<'a>(
        &'a self,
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

    async fn start_root(
        &self,
        entry: Arc<Entry>,
        value: AnyValue,
        actor: impl Future<Output = Result<Option<Actor>>>,
        timing: Timing,
    ) -> Fallible<Task<ManualRun>> {
        let json = (entry.definition.encode)(&value)?;
        let origin =
            Origin { trace: trace::of_span(&tracing::Span::current()), ..Origin::default() };
        let mut context =
            ExecutionContext::at_acceptance(self, &entry, OperationId::generate(), origin);
        let admitted = reported(async {
            context.origin.actor = actor.await?;
            entry.admit(&value, &mut context).await
        });
        let refusal = admitted.await.err();
        let operation =
            entry.new_operation(self.store().namespace(), context.id, json, &context.origin);
        let runtime = self.clone();
        Ok(Task::start(|stop| runtime.record_root(entry, operation, refusal, timing, stop)))
    }

    async fn record_root(
        self,
        entry: Arc<Entry>,
        operation: NewOperation,
        refusal: Option<Report>,
        timing: Timing,
        stop: CancellationToken,
    ) -> Fallible<ManualRun> {
        let (id, operation_type) = (operation.id, entry.definition.name);
        let mut tx = self.store().write().await?;
        if let Some(report) = refusal {
            let end = tx.refuse(&operation, report).await?;
            tx.commit().await?;
            self.report(Progress::after(id, operation_type, &end));
            return Ok(ManualRun { id, end: Some(end) });
        }
        if operation.lane.strategy() == Strategy::Deferred {
            tx.receive(&[operation], &[]).await?;
            tx.commit().await?;
            self.report(Progress::accepted(id, operation_type));
            return Ok(ManualRun { id, end: None });
        }

        let mut runner = Runner::new(self.clone(), timing, stop);
        tx.receive(&[], &[&operation]).await?;
        let claim = runner
            .claim(&mut tx, Strategy::Inline, vec![Member::first(id)], |_| Some(entry.clone()));
        let (claim, now) = (claim.await?, tx.now());
        tx.commit().await?;
        runner.start(claim);
        runner.linger(Duration::MAX).await;
        let end = match runner.flush().await?.pop() {
            Some(Ended { attempt: Some(attempt), .. }) => attempt,
            _ => Attempt::new(Report::Failed(Cause::Lost, None), Verdict::End(State::Failed), now),
        };
        Ok(ManualRun { id, end: Some(end) })
    }
}
