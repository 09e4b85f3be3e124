//! Root operations that this process starts: by hand, or with an inline `run`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::app::definition::AnyValue;
use crate::app::entry::Entry;
use crate::authorization::Actor;
use crate::context::{ExecutionContext, Origin};
use crate::engine::Compiled;
use crate::error::Fallible;
use crate::handler::Result;
use crate::id::OperationId;
use crate::panics::reported;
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
pub struct Root {
    pub id: OperationId,
    /// `None` for a deferred operation that now waits for a worker.
    pub(crate) end: Option<Attempt>,
}

impl Root {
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

impl Runtime {
    pub(crate) fn start_root<'a>(
        &'a self,
        entry: Arc<Entry>,
        value: AnyValue,
        actor: BoxFuture<'a, Result<Option<Actor>>>,
        timing: Timing,
    ) -> Compiled<'a, Fallible<Task<Root>>> {
        Box::pin(async move {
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
        })
    }

    async fn record_root(
        self,
        entry: Arc<Entry>,
        operation: NewOperation,
        refusal: Option<Report>,
        timing: Timing,
        stop: CancellationToken,
    ) -> Fallible<Root> {
        let (id, operation_type) = (operation.id, entry.definition.name);
        let mut tx = self.store().write().await?;
        if let Some(report) = refusal {
            let end = tx.refuse(&operation, report).await?;
            tx.commit().await?;
            self.report(Progress::after(id, operation_type, &end));
            return Ok(Root { id, end: Some(end) });
        }
        if operation.lane.strategy() == Strategy::Deferred {
            tx.receive(&[operation], &[]).await?;
            tx.commit().await?;
            self.report(Progress::accepted(id, operation_type));
            return Ok(Root { id, end: None });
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
        Ok(Root { id, end: Some(end) })
    }
}
