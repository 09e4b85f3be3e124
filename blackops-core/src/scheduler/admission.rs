//! Takes claimed occurrences through validation and authorization.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::plan::is_run_time;
use super::tick::Tally;
use crate::app::entry::Entry;
use crate::context::{ExecutionContext, Origin, SlotSource};
use crate::error::Fallible;
use crate::handler::Error;
use crate::id::OperationId;
use crate::panics::{guarded, reported};
use crate::progress::Progress;
use crate::rules::lifecycle::{Cause, NEVER, Report, State, Strategy};
use crate::rules::policy::Turn;
use crate::runner::Runner;
use crate::runtime::Runtime;
use crate::store::leases::Member;
use crate::store::operations::{Due, NewOperation};
use crate::store::pending::Pending;
use crate::store::settle::Settlement;

/// How long a provider and a policy have to answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// How many runs may get no answer before the occurrence fails.
const MAX_FAILURES: u32 = 5;

/// An occurrence that has been checked, and is yet to be recorded.
pub(super) struct Checked {
    operation: NewOperation,
    refusal: Option<Report>,
}

/// What became of an occurrence in this run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// It waits for a worker.
    Queued,
    /// It waits for its turn in its schedule.
    InLine(Strategy),
    /// It is inline, and is now running here.
    Started,
    Failed,
    /// Another run got to it first, or its schedule has been deleted.
    Elsewhere,
}

/// An occurrence that is refused before its value has been made.
pub(super) fn refused(
    runtime: &Runtime,
    pending: &Pending,
    entry: &Entry,
    report: Report,
) -> Checked {
    let origin = Origin { schedule: Some(pending.context()), ..Origin::default() };
    let operation =
        entry.new_operation(runtime.store().namespace(), pending.id, "null".into(), &origin);
    Checked { operation, refusal: Some(report) }
}

/// Runs the application's part of admission, off the engine's thread.
pub(super) async fn check(runtime: Runtime, pending: Pending, entry: Arc<Entry>) -> Checked {
    let origin = Origin { schedule: Some(pending.context()), ..Origin::default() };
    let context = ExecutionContext::at_acceptance(&runtime, &entry, pending.id, origin);
    let asked = runtime.0.handlers.spawn(ask(
        runtime.clone(),
        entry.clone(),
        pending.value.clone(),
        context,
    ));
    match tokio::time::timeout(ANSWER_TIMEOUT, AbortOnDropHandle::new(asked)).await {
        Ok(Ok(checked)) => checked,
        _ => {
            let text = "the actor provider or the policy did not answer in time".to_owned();
            refused(
                &runtime,
                &pending,
                &entry,
                Report::Failed(Cause::AuthorizationError, Some(text)),
            )
        }
    }
}

async fn ask(
    runtime: Runtime,
    entry: Arc<Entry>,
    stored: Option<Arc<str>>,
    mut context: ExecutionContext,
) -> Checked {
    let mut json = "null".to_owned();
    let admitted = reported(async {
        let definition = &entry.definition;
        let no_schedule = || Error::permanent("the operation has no such schedule");
        let slot = context.schedule().cloned().ok_or_else(no_schedule)?;
        let value = match (stored, definition.schedule.filter(|it| it.name == slot.name())) {
            (Some(stored), _) => {
                json = stored.to_string();
                (definition.decode)(&json)
                    .map_err(|error| Error::caused(Cause::Undecodable, error))?
            }
            (None, Some(schedule)) => {
                let value = (schedule.value)();
                json = (definition.encode)(&value).map_err(Error::permanent)?;
                value
            }
            (None, None) => return Err(no_schedule()),
        };
        if let (Some(_), Some(provider)) =
            (&definition.policy, &runtime.registry().scheduled_actors)
        {
            let actor = guarded(provider(slot)).await;
            context.origin.actor =
                actor.map_err(|error| error.because(Cause::AuthorizationError))?;
        }
        entry.admit(&value, &mut context).await
    })
    .await;
    let operation =
        entry.new_operation(runtime.store().namespace(), context.id, json, &context.origin);
    Checked { operation, refusal: admitted.err() }
}

/// Accepts, starts, refuses or puts down each occurrence, in one transaction.
pub(super) async fn record(
    runtime: &Runtime,
    runner: &mut Runner,
    tally: &Tally,
    checked: Vec<Checked>,
    mut quarantine: Option<(OperationId, tokio::sync::OwnedSemaphorePermit)>,
) -> Fallible<Vec<(OperationId, Fate)>> {
    let mut tx = runtime.store().write().await?;
    let mut ours = tx.lock_claimed(checked.iter().map(|it| it.operation.id).collect()).await?;
    let made = ours.values().filter(|it| is_run_time(&it.schedule)).map(|it| it.id).collect();
    for id in tx.drop_claims_of_deleted(made).await? {
        ours.remove(&id);
    }

    let mut fates = Vec::new();
    let (mut queued, mut inline, mut refused, mut unanswered) = (vec![], vec![], vec![], vec![]);
    let mut in_line = Vec::new();
    for Checked { operation, refusal } in checked {
        let id = operation.id;
        let fate = match (ours.get(&id), refusal) {
            (None, _) => Fate::Elsewhere,
            (Some(pending), Some(report)) => {
                let no_answer = matches!(report, Report::Failed(Cause::AuthorizationError, _));
                let mut refusal = Settlement::refusal(id, true, report, tx.now());
                if no_answer && pending.failures + 1 < MAX_FAILURES {
                    refusal.attempt.state = State::Claimed;
                    unanswered.push((operation, refusal));
                } else {
                    refused.push((operation, refusal));
                }
                Fate::Failed
            }
            (Some(pending), None) if pending.turn == Turn::Later => {
                let fate = Fate::InLine(operation.lane.strategy());
                // At an ordered limit it takes its place in line when it comes due.
                in_line.push(NewOperation { due: Due::At(NEVER), ordered_at: None, ..operation });
                fate
            }
            (_, None) if operation.lane.strategy() == Strategy::Deferred => {
                queued.push(operation);
                Fate::Queued
            }
            (_, None) => {
                inline.push(operation);
                Fate::Started
            }
        };
        fates.push((id, fate));
    }

    let unqueued: Vec<_> = inline.iter().chain(refused.iter().map(|(it, _)| it)).collect();
    tx.receive(&queued, &unqueued).await?;
    tx.receive(&in_line, &[]).await?;
    tx.admit_occurrences(in_line.iter().map(|it| it.id).collect(), State::Queued).await?;
    tx.admit_occurrences(queued.iter().map(|it| it.id).collect(), State::Accepted).await?;
    tx.admit_occurrences(inline.iter().map(|it| it.id).collect(), State::Running).await?;
    tx.settle(&refused.iter().map(|(_, it)| it).collect::<Vec<_>>(), &[]).await?;
    let mut by_error = BTreeMap::<_, Vec<_>>::new();
    for (_, refusal) in &unanswered {
        by_error.entry(refusal.attempt.detail.as_ref()).or_default().push(refusal.id);
    }
    for (error, ids) in by_error {
        tx.put_down(ids, error).await?;
    }

    tx.advance_lines(in_line.iter().map(|it| ours[&it.id].schedule.as_str()).collect()).await?;

    let suspect = quarantine.as_ref().map(|(id, _)| *id);
    let member =
        |it: &NewOperation| Member { suspect: Some(it.id) == suspect, ..Member::first(it.id) };
    let types: BTreeMap<_, _> = inline.iter().map(|it| (it.id, &it.lane.operation_type)).collect();
    let claim =
        runner.claim(&mut tx, Strategy::Inline, inline.iter().map(member).collect(), |it| {
            runtime.registry().get(types.get(&it.id)?).cloned()
        });
    let (claim, now) = (claim.await?, tx.fresh_now());
    tx.commit().await?;

    runner.start(claim.map(|claim| claim.quarantined(quarantine.take().map(|(_, permit)| permit))));
    let admitted = queued.iter().chain(&inline).chain(&in_line).map(|it| &ours[&it.id]);
    tally.admitted(
        admitted.map(|it| (it.source == SlotSource::Slot).then(|| now - it.scheduled_at)),
    );
    tally.failed((refused.len() + unanswered.len()) as u64);
    for operation in queued.iter().chain(&in_line) {
        runtime.report(Progress::accepted(operation.id, &operation.lane.operation_type));
    }
    for (operation, refusal) in refused.iter().chain(&unanswered) {
        runtime.report(Progress::after(
            operation.id,
            &operation.lane.operation_type,
            &refusal.attempt,
        ));
    }
    Ok(fates)
}

impl Checked {
    pub(super) fn id(&self) -> OperationId {
        self.operation.id
    }
}
