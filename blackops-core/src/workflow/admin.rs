//! Starting workflows, waiting for them, and looking into them.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;
use serde::Serialize;

use super::definition::Workflow;
use super::error::WorkflowError;
use super::record::{Ending, Fact, Kind, Record};
use crate::app::definition::Operation;
use crate::client::Client;
use crate::client::enqueue::Enqueue;
use crate::clock;
use crate::codec;
use crate::context::{ExecutionContext, Origin};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::operator::Filter;
use crate::rules::lifecycle::State;
use crate::runtime::Runtime;
use crate::service::CallId;
use crate::store::operations::Values;
use crate::word::Word;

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

/// One record of a workflow's history. `Debug` and `Serialize` leave out its data.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct HistoryEntry {
    /// From 0. Each `continue_as_new` begins another.
    pub generation: u32,
    /// The place of its command in the code's order, from 1.
    pub position: Option<u32>,
    /// `step`, `sleep`, `signal`, `child`, `call`, `now`, `uuid`, `random`, `version`, `cancel` or
    /// `continue_as_new`.
    pub kind: &'static str,
    /// The name of the step, signal or change, the type of the child, or the address of the call.
    pub name: String,
    /// `waiting`, `started`, `retrying`, `recorded`, `completed`, `application_error`, `failed`,
    /// `timed_out`, `rejected` or `cancelled`. A call has `called`, and then its outcome or
    /// `wait_timed_out`.
    pub event: &'static str,
    /// By the database's clock.
    #[serde(serialize_with = "clock::serialize")]
    pub recorded_at: DateTime<Utc>,
    /// When a wait ends, or a step is tried again.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub until: Option<DateTime<Utc>>,
    /// The child that was started.
    pub child: Option<OperationId>,
    /// The call that was made or asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_call_id: Option<CallId>,
    #[serde(skip)]
    data: Option<String>,
}

impl HistoryEntry {
    /// The JSON of a result, or the text of an error.
    pub fn reveal(&self) -> Option<&str> {
        self.data.as_deref()
    }

    fn new(number: i64, recorded_at: DateTime<Utc>, record: Record) -> Self {
        let (mut until, mut child, mut service_call_id) = (None, None, None);
        let (event, data) = match record.fact {
            Fact::Waiting { until: time } => {
                until = time;
                ("waiting", None)
            }
            Fact::Started { child: id } => {
                child = Some(id);
                ("started", None)
            }
            Fact::Called { call, until: time, .. } => {
                (service_call_id, until) = (Some(call), time);
                ("called", None)
            }
            Fact::Ended(Ending::Answered(answer)) => {
                service_call_id = Some(answer.id);
                (answer.outcome.word(), answer.data().map(Into::into))
            }
            Fact::Ended(Ending::TimedOut) if record.label.kind == Kind::Call => {
                ("wait_timed_out", None)
            }
            Fact::Retrying { at, error, .. } => {
                until = Some(at);
                ("retrying", Some(error))
            }
            Fact::Value(text) => ("recorded", Some(text)),
            Fact::Ended(Ending::Ok(json)) => ("completed", Some(json)),
            Fact::Ended(Ending::Application(json)) => ("application_error", Some(json)),
            Fact::Ended(Ending::Failed(text)) => ("failed", Some(text)),
            Fact::Ended(Ending::TimedOut) => ("timed_out", None),
            Fact::Ended(Ending::Rejected { code, .. }) => ("rejected", Some(code)),
            Fact::Ended(Ending::Cancelled) => ("cancelled", None),
        };
        let (generation, kind, name) = (
            (number / Record::GENERATION) as u32,
            record.label.kind.word(),
            record.label.name.into(),
        );
        Self {
            generation,
            position: record.position,
            kind,
            name,
            event,
            recorded_at,
            until,
            child,
            service_call_id,
            data,
        }
    }
}

impl fmt::Debug for HistoryEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {} `{}` {}", self.position, self.kind, self.name, self.event)
    }
}

impl Client {
    /// The records of a run's present generation, oldest first.
    ///
    /// # Errors
    ///
    /// If no workflow has the id, or the database fails.
    pub async fn workflow_history(
        &self,
        id: OperationId,
    ) -> Result<Vec<HistoryEntry>, RuntimeError> {
        let history = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let (lane, records) = (tx.lane_of(id).await?, tx.history_from(vec![(id, 0)]).await?);
            tx.commit().await?;
            if !lane.ok_or(RuntimeError::NotFound(id))?.workflow {
                return Err(RuntimeError::Input(format!("the operation {id} is not a workflow")));
            }
            Ok(records
                .into_iter()
                .map(|(_, number, at, record)| HistoryEntry::new(number, at, record))
                .collect())
        });
        history.await
    }
}

/// What [`Runtime::replay_workflows`] found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ReplayReport {
    /// Open runs of this binary's workflows.
    pub checked: u64,
    /// Those that it could not carry on.
    pub problems: Vec<ReplayProblem>,
    /// Open runs of types that this binary does not have.
    pub unknown: u64,
}

/// A run that this binary would park.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReplayProblem {
    /// The run.
    pub id: OperationId,
    /// Its type.
    #[serde(rename = "type")]
    pub operation_type: String,
    /// Where code and history disagree.
    pub message: String,
}

impl Runtime {
    /// Replays every open run against this binary's code. No step runs, and nothing is written.
    ///
    /// # Errors
    ///
    /// If the database fails, or a workflow's services cannot be built.
    pub async fn replay_workflows(&self) -> Result<ReplayReport, RuntimeError> {
        let mut runs = std::collections::BTreeMap::new();
        for state in
            [State::Accepted, State::Running, State::RetryScheduled, State::Waiting, State::Parked]
        {
            let mut filter = Some(Filter::new().workflows().state(state));
            while let Some(next) = filter {
                let page = self.search(next.clone(), 10_000).await?;
                runs.extend(page.operations.into_iter().map(|run| (run.id, run.operation_type)));
                filter = page.next.map(|last| next.before(last));
            }
        }
        let mut report = ReplayReport::default();
        for batch in runs.into_iter().collect::<Vec<_>>().chunks(200) {
            self.replay(batch, &mut report).await?;
        }
        Ok(report)
    }

    pub(crate) async fn replay(
        &self,
        runs: &[(OperationId, String)],
        report: &mut ReplayReport,
    ) -> Fallible<()> {
        let ids: Vec<_> = runs.iter().map(|(id, _)| *id).collect();
        let load = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let stored = tx.operations(ids.iter().copied(), Values::With).await?;
            let mut histories = std::collections::HashMap::<_, Vec<_>>::new();
            for (id, number, _, record) in
                tx.history_from(ids.into_iter().map(|id| (id, 0)).collect()).await?
            {
                histories.entry(id).or_default().push((number, record));
            }
            let reading = tx.reading;
            tx.commit().await.map(|()| (stored, histories, reading))
        });
        let (stored, mut histories, reading) = load.await?;

        for (id, operation_type) in runs {
            let (Some(entry), Some(stored)) = (self.registry().get(operation_type), stored.get(id))
            else {
                report.unknown += 1;
                continue;
            };
            let workflow = entry.workflow().await.map_err(|_| {
                RuntimeError::Configuration(format!(
                    "the services of `{operation_type}` could not be built"
                ))
            })?;
            let origin = Origin::decode(stored.origin.as_deref())?;
            let context = Arc::new(ExecutionContext::at_acceptance(self, entry, *id, origin));
            let message = match (workflow, (entry.definition.decode)(&stored.value)) {
                (Some(workflow), Ok(value)) => workflow.check(
                    value,
                    context,
                    reading,
                    histories.remove(id).unwrap_or_default(),
                ),
                (None, _) => Some("its type is no longer a workflow".into()),
                (_, Err(_)) => Some("its value does not fit its type in the code".into()),
            };
            report.checked += 1;
            report.problems.extend(message.map(|message| ReplayProblem {
                id: *id,
                operation_type: operation_type.clone(),
                message,
            }));
        }
        Ok(())
    }
}
