//! What an application implements, and the task that keeps one run of it in memory.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};
use uuid::Uuid;

use super::command::Shared;
use super::error::WorkflowError;
use super::flow::Flow;
use super::machine::{Halt, Machine};
use super::record::{Fact, Kind, Record};
use super::scribe::Loaded;
use super::turn::{Run, Turn};
use crate::app::definition::{AnyHandler, AnyValue, into_value, value_of};
use crate::clock::Reading;
use crate::codec;
use crate::context::ExecutionContext;
use crate::error::Fallible;
use crate::handler::{Error, Rejection};
use crate::id::OperationId;
use crate::rules::lifecycle::{Cause, Report, Suspension};
use crate::sync::Lock;

/// A run with a long history stays in memory for a moment after it suspends, so that one that
/// wakes often is not replayed each time. It holds no slot and no connection.
const WORTH_KEEPING: usize = 32;
const KEPT_FOR: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 256;

/// An operation whose code is replayed from its history, so that any worker can carry it on.
///
/// Put `#[workflow]` on the struct, and on this `impl` too, where it checks the body.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `Workflow`",
    note = "add `#[workflow] impl Workflow for {Self}` with `type Value`, `type Outcome`, `type Error` and `async fn run`"
)]
pub trait Workflow: Sized + Send + Sync + 'static {
    /// The input, stored as JSON.
    type Value: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The result, stored as JSON.
    type Outcome: Serialize + DeserializeOwned + Send + 'static;
    /// The error that its steps and its body can end with, stored as JSON.
    type Error: Serialize + DeserializeOwned + Send + 'static;

    /// Put `#[workflow]` on the `impl` block, which supplies this.
    const CHECKED_BY_WORKFLOW_ATTRIBUTE: ();

    /// Checks a value before the run is accepted.
    fn validate(_value: &Self::Value) -> Result<(), Rejection> {
        Ok(())
    }

    /// The body. Given the same results from `flow`, it must ask `flow` for the same things.
    fn run<'a>(
        &'a self,
        value: Self::Value,
        flow: Flow<'a, Self>,
    ) -> impl Future<Output = Result<Self::Outcome, WorkflowError<Self::Error>>> + Send;
}

/// A claim on a run.
#[derive(Clone)]
pub(crate) struct Claimed {
    pub context: Arc<ExecutionContext>,
    pub lease: Uuid,
    pub reading: Reading,
    /// It has never been claimed before, so it has no history.
    pub first: bool,
}

/// The typed part of a workflow. Everything else is compiled once.
pub(crate) trait Body: Send + Sync {
    fn decode(&self, json: &str) -> Option<AnyValue>;

    fn validate(&self, value: &AnyValue) -> Result<(), Rejection>;

    fn call<'a>(
        &'a self,
        value: AnyValue,
        state: Shared<'a>,
        context: Arc<ExecutionContext>,
        reading: Arc<Lock<Reading>>,
    ) -> BoxFuture<'a, Report>;
}

impl<W: Workflow> Body for W {
    fn decode(&self, json: &str) -> Option<AnyValue> {
        Some(Box::new(serde_json::from_str::<W::Value>(json).ok()?))
    }

    fn validate(&self, value: &AnyValue) -> Result<(), Rejection> {
        W::validate(value_of(value))
    }

    fn call<'a>(
        &'a self,
        value: AnyValue,
        state: Shared<'a>,
        context: Arc<ExecutionContext>,
        reading: Arc<Lock<Reading>>,
    ) -> BoxFuture<'a, Report> {
        let flow = Flow { state, context, reading, shielded: false, workflow: PhantomData };
        Box::pin(async move {
            let encoded = match self.run(into_value(value), flow).await {
                Ok(outcome) => codec::encode("outcome", &outcome).map(Report::Succeeded),
                Err(WorkflowError::Application(error)) => codec::encode("error", &error)
                    .map(|json| Report::Failed(Cause::Application, Some(json))),
                Err(WorkflowError::Failed(text)) => {
                    Ok(Report::Failed(Cause::Permanent, Some(text)))
                }
                Err(WorkflowError::TimedOut) => Ok(Report::Failed(Cause::WaitTimeout, None)),
                Err(WorkflowError::Rejected(rejection)) => Ok(Report::Rejected(rejection)),
                Err(WorkflowError::Cancelled) => Ok(Report::Failed(Cause::Cancelled, None)),
            };
            encoded.unwrap_or_else(|error| Error::permanent(error).into_report())
        })
    }
}

/// The report for a claim, and whether the run is worth keeping in memory.
type Answer = Fallible<(Report, bool)>;
type Request = (Claimed, Loaded, Span, oneshot::Sender<Answer>);

struct Resident {
    requests: mpsc::UnboundedSender<Request>,
    next_record: Arc<Lock<i64>>,
    _task: AbortOnDropHandle<()>,
}

/// One type of workflow in one process.
pub(crate) struct AnyWorkflow {
    body: Arc<dyn Body>,
    residents: Lock<HashMap<OperationId, Resident>>,
}

impl AnyWorkflow {
    pub(crate) fn new(workflow: impl Workflow) -> Self {
        Self { body: Arc::new(workflow), residents: Lock::default() }
    }

    /// Runs it until it ends or can only wait.
    async fn advance(
        &self,
        value: AnyValue,
        claim: Claimed,
        attempt: &ExecutionContext,
    ) -> Fallible<Report> {
        let (id, scribe) = (claim.context.id, claim.context.client.scribe());
        let resident = self.residents.lock().remove(&id).filter(|it| !it.requests.is_closed());
        let from = resident.as_ref().map_or(0, |resident| *resident.next_record.lock());
        let mut loaded =
            if claim.first { Loaded::default() } else { scribe.load(id, from).await? };

        if from == 0
            && loaded.records.is_empty()
            && let Err(refusal) = attempt.check_call(|| self.body.validate(&value))
        {
            return Ok(refusal.into_report());
        }
        let in_step = loaded
            .records
            .first()
            .is_none_or(|(number, _)| *number == from && from % Record::GENERATION != 0);
        if let Some(resident) = resident.filter(|_| in_step) {
            if let Some(answer) = self.ask(resident, claim.clone(), loaded).await {
                return answer;
            }
            loaded = scribe.load(id, 0).await?;
        }
        let (requests, receiver) = mpsc::unbounded_channel();
        let next_record = Arc::<Lock<i64>>::default();
        let task = AbortOnDropHandle::new(tokio::spawn(reside(
            self.body.clone(),
            value,
            receiver,
            next_record.clone(),
        )));
        let answer = self.ask(Resident { requests, next_record, _task: task }, claim, loaded).await;
        answer.unwrap_or_else(|| {
            Ok(Report::Failed(
                Cause::Panic,
                Some("the workflow's task ended without a result".into()),
            ))
        })
    }

    /// Gives `None` if the resident has left meanwhile.
    async fn ask(
        &self,
        resident: Resident,
        claim: Claimed,
        loaded: Loaded,
    ) -> Option<Fallible<Report>> {
        let (id, (reply, answer)) = (claim.context.id, oneshot::channel());
        resident.requests.send((claim, loaded, Span::current(), reply)).ok()?;
        Some(answer.await.ok()?.map(|(report, keep)| {
            if keep {
                let mut residents = self.residents.lock();
                residents.retain(|_, resident| !resident.requests.is_closed());
                if residents.len() < MAX_KEPT {
                    residents.insert(id, resident);
                }
            }
            report
        }))
    }

    /// Replays a run's history with no effect of any kind, and says what stands in its way.
    pub(super) fn check(
        &self,
        value: AnyValue,
        context: Arc<ExecutionContext>,
        reading: Reading,
        records: Vec<(i64, Record)>,
    ) -> Option<String> {
        let replayed = assemble(&*self.body, value, context, Arc::new(Lock::new(reading)), records);
        match replayed.and_then(|mut machine| machine.0.catch_up()) {
            Err(Halt::Mismatch(message)) => Some(message),
            Err(Halt::Ended(Report::Failed(Cause::Panic, _))) => Some("the code panics".into()),
            _ => None,
        }
    }
}

impl AnyHandler for AnyWorkflow {
    fn call<'a>(
        &'a self,
        value: AnyValue,
        context: &'a ExecutionContext,
    ) -> BoxFuture<'a, crate::handler::Result<String>> {
        Box::pin(async move {
            let live = context.live.as_ref().ok_or("a workflow runs only under a claim")?;
            let (client, origin) = (context.client.clone(), context.origin.clone());
            let claim = Claimed {
                context: Arc::new(ExecutionContext { client, origin, live: None, ..*context }),
                lease: live.lease,
                reading: live.reading,
                first: live.claim == 1,
            };
            match self.advance(value, claim, context).await? {
                Report::Succeeded(outcome) => Ok(outcome),
                other => Err(Error::reported(other)),
            }
        })
    }

    fn as_workflow(&self) -> Option<&AnyWorkflow> {
        Some(self)
    }
}

/// Steps that the body has asked for hold the flow, and so the state that holds them.
struct Cycle<'a>(Shared<'a>);

impl Drop for Cycle<'_> {
    fn drop(&mut self) {
        let commands = std::mem::take(&mut self.0.lock().commands);
        drop(commands);
    }
}

fn assemble<'a>(
    body: &'a dyn Body,
    mut value: AnyValue,
    context: Arc<ExecutionContext>,
    reading: Arc<Lock<Reading>>,
    records: Vec<(i64, Record)>,
) -> Result<(Machine<'a>, Cycle<'a>), Halt> {
    if let Some((_, Record { label, fact: Fact::Value(json), .. })) = records.first()
        && label.kind == Kind::Continue
    {
        let unfit = || {
            Halt::Mismatch(
                "the value that it continued with does not fit its type in the code".into(),
            )
        };
        value = body.decode(json).ok_or_else(unfit)?;
    }
    let state = Shared::default();
    let machine = Machine::new(body.call(value, state.clone(), context, reading), state.clone());
    machine.load(records);
    Ok((machine, Cycle(state)))
}

async fn reside(
    body: Arc<dyn Body>,
    value: AnyValue,
    mut requests: mpsc::UnboundedReceiver<Request>,
    next_record: Arc<Lock<i64>>,
) {
    let Some((mut claim, loaded, mut span, mut reply)) = requests.recv().await else { return };
    let reading = Arc::new(Lock::new(claim.reading));
    let next = loaded.records.last().map_or(0, |(number, _)| number + 1);
    let (machine, _cycle) =
        match assemble(&*body, value, claim.context.clone(), reading.clone(), loaded.records) {
            Ok(assembled) => assembled,
            Err(halt) => {
                let reason = if let Halt::Mismatch(reason) = halt { reason } else { String::new() };
                return drop(reply.send(Ok((
                    Report::Suspended(Suspension::parked(reason, claim.reading.time)),
                    false,
                ))));
            }
        };
    let mut run = Run::new(machine, next);
    let mut letters = (!claim.first).then_some(loaded.letters);
    loop {
        let answer = Turn::new(&mut run, claim, letters).take().instrument(span).await;
        let answer = answer.map(|(report, fit)| {
            (report, fit && run.machine.state.lock().records >= WORTH_KEEPING)
        });
        *next_record.lock() = *run.pen.lock().await;
        let stay = matches!(answer, Ok((_, true)));
        if reply.send(answer).is_err() || !stay {
            return;
        }

        let Ok(Some(request)) = tokio::time::timeout(KEPT_FOR, requests.recv()).await else {
            return;
        };
        let loaded;
        (claim, loaded, span, reply) = request;
        *reading.lock() = claim.reading;
        *run.pen.lock().await += loaded.records.len() as i64;
        run.machine.load(loaded.records);
        letters = Some(loaded.letters);
    }
}
