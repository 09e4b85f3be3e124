//! Root operations that someone starts by hand.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::app::definition::AnyValue;
use crate::app::entry::Entry;
use crate::codec;
use crate::context::{ExecutionContext, Origin};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::panics::{guarded, reported};
use crate::progress::Progress;
use crate::rules::lifecycle::{Cause, Report, State, Strategy};
use crate::rules::retry::RetryPolicy;
use crate::runner::{Ended, Runner};
use crate::runtime::Runtime;
use crate::store::lanes::Lane;
use crate::store::leases::Member;
use crate::store::operations::NewOperation;
use crate::store::settle::{Attempt, Settlement};
use crate::task::{Task, Timing};

/// How far a manual run got in this process.
#[derive(Debug)]
pub struct ManualRun {
    pub id: OperationId,
    /// `Accepted` for a deferred operation that now waits for a worker.
    pub state: State,
    pub category: Option<String>,
    pub code: Option<String>,
    /// The JSON of an inline operation's outcome.
    pub outcome: Option<String>,
}

impl ManualRun {
    fn ended(id: OperationId, attempt: Attempt) -> Self {
        let Attempt { state, category, code, detail, .. } = attempt;
        Self { id, state, category, code, outcome: detail.filter(|_| state == State::Completed) }
    }
}

impl Entry {
    /// Reads a value that someone typed. Without one, an operation gets its empty or default value.
    #[doc(hidden)]
    pub fn parse_value(&self, json: Option<&str>) -> Fallible<AnyValue> {
        let definition = &self.definition;
        let problem = format!("does not fit `{}`", definition.name);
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
                codec::check_size("value", json)?;
                (definition.decode)(json).map_err(|error| match error.is_data() {
                    true => codec::refusal("value", &problem, &error),
                    false => codec::refusal("value", "is not JSON", &error),
                })
            }
        }
    }
}

impl Runtime {
    pub(crate) fn new_operation(
        &self,
        entry: &Entry,
        id: OperationId,
        value: String,
        origin: &Origin,
    ) -> NewOperation {
        let (definition, namespace) = (&entry.definition, self.store().namespace());
        let (lane, policy) = match definition.strategy {
            Strategy::Inline => (
                Lane::inline(namespace, definition.name),
                RetryPolicy::inline(origin.schedule.is_some()),
            ),
            Strategy::Deferred => {
                let options = &definition.options;
                (
                    Lane::new(namespace, &options.queue, definition.name, options.priority),
                    options.retry,
                )
            }
        };
        NewOperation {
            id,
            lane: Arc::new(lane),
            policy,
            due_at: None,
            value,
            origin: origin.encode(),
        }
    }

    /// Starts a root operation for the actor that the manual provider gives.
    #[doc(hidden)]
    pub async fn run_manually(
        &self,
        entry: Arc<Entry>,
        value: AnyValue,
        timing: Timing,
    ) -> Fallible<Task<ManualRun>> {
        let definition = &entry.definition;
        let provider = match (&definition.policy, &self.registry().manual_actors) {
            (None, _) => None,
            (Some(_), Some(provider)) => Some(provider),
            (Some(_), None) => {
                return Err(RuntimeError::Configuration(format!(
                    "`{}` has `#[authorize]`, but the application has no `ManualActorProvider`; add \
                     `.manual_actor_provider(…)` to the `App`",
                    definition.name
                )));
            }
        };
        let timing = timing.check()?;
        let json = (definition.encode)(&value)?;
        let (id, origin) = (OperationId::generate(), Origin::default());
        let mut context =
            ExecutionContext { id, operation_type: definition.name, attempt: 0, origin };
        let admitted = reported(async {
            if let Some(provider) = provider {
                let actor = guarded(provider(definition.name)).await;
                context.origin.actor =
                    actor.map_err(|error| error.because(Cause::AuthorizationError))?;
            }
            entry.admit(&value, &context).await
        })
        .await;

        let operation = self.new_operation(&entry, id, json, &context.origin);
        let (runtime, refusal) = (self.clone(), admitted.err());
        Ok(Task::start(|stop| runtime.start_root(entry, operation, refusal, timing, stop)))
    }

    async fn start_root(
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
            let refusal = Settlement::refusal(id, false, report, tx.now());
            tx.receive(&[], &[&operation]).await?;
            tx.settle(&[&refusal], &[]).await?;
            tx.commit().await?;
            self.report(Progress::after(id, operation_type, &refusal.attempt));
            return Ok(ManualRun::ended(id, refusal.attempt));
        }
        if operation.lane.strategy() == Strategy::Deferred {
            tx.receive(&[operation], &[]).await?;
            tx.commit().await?;
            self.report(Progress::accepted(id, operation_type));
            return Ok(ManualRun {
                id,
                state: State::Accepted,
                category: None,
                code: None,
                outcome: None,
            });
        }

        let mut runner = Runner::new(self.clone(), timing, stop);
        tx.receive(&[], &[&operation]).await?;
        let claim = runner
            .claim(&mut tx, Strategy::Inline, vec![Member::first(id)], |_| Some(entry.clone()));
        let claim = claim.await?;
        tx.commit().await?;
        runner.start(claim);
        runner.linger(Duration::MAX).await;
        match runner.flush().await?.pop() {
            Some(Ended::Settled(settlement)) => Ok(ManualRun::ended(id, settlement.attempt)),
            _ => {
                let category = Some(Cause::Lost.to_string());
                Ok(ManualRun { id, state: State::Failed, category, code: None, outcome: None })
            }
        }
    }
}
