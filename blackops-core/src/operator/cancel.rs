//! Cancelling operations.

use crate::client::Client;
use crate::context::Origin;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::journal::Event;
use crate::rules::lifecycle::State;
use crate::service::asks::{self, Asker, Verb};
use crate::store::gates::Stage;
use crate::store::locate::Waiting;
use crate::store::operations::Values;
use crate::store::settle::Settlement;
use crate::store::{Store, Tx};
use crate::workflow::{Fact, Record, mail};

/// An operation changes places at most once in each round, so this many misses mean damage.
const MAX_ROUNDS: usize = 100;

impl Client {
    /// Cancels an operation, and gives the state that it is then in.
    ///
    /// One that waits is `Cancelled` at once. One that is `Running` is told to stop within a second,
    /// and ends as cancelled unless it completes first; it is never retried. One that has ended
    /// stays as it is. A workflow that has begun is told, and runs on to compensate. One that
    /// is parked or has ended cannot, but the children and calls that it was waiting for are cancelled.
    ///
    /// # Errors
    ///
    /// If no operation has the id, or the database fails.
    pub async fn cancel(&self, id: OperationId) -> Result<State, RuntimeError> {
        self.store().run(|store| cancel(store, id)).await
    }
}

/// Children and calls have transactions of their own: one that ends locks its parent, so holding the parent
/// while waiting for the child could deadlock.
pub(crate) async fn cancel(store: Store, id: OperationId) -> Fallible<State> {
    let mut orphans = Vec::new();
    let state = cancel_one(&store, id, &mut orphans).await?;
    while let Some(child) = orphans.pop() {
        match cancel_one(&store, child, &mut orphans).await {
            Ok(_) | Err(RuntimeError::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(state)
}

/// Adds to `orphans` the children that no code of this operation is left to cancel.
async fn cancel_one(
    store: &Store,
    id: OperationId,
    orphans: &mut Vec<OperationId>,
) -> Fallible<State> {
    for _ in 0..MAX_ROUNDS {
        let mut tx = store.write().await?;
        let state = try_cancel(&mut tx, id).await?;
        let mut calls = Vec::new();
        if state.is_some_and(State::has_ended) {
            let history = tx.history_from(vec![(id, 0)]).await?;
            for fact in Record::unfinished(history.into_iter().map(|(.., record)| record)) {
                match fact {
                    Fact::Started { child } => orphans.push(child),
                    Fact::Called { call, .. } if state != Some(State::Completed) => {
                        calls.push((Asker { run: id, correlation_id: id }, call, Verb::Leave));
                    }
                    _ => {}
                }
            }
        }
        tx.commit().await?;
        if !calls.is_empty() {
            let mut tx = store.write().await?;
            asks::act(&mut tx, calls).await?;
            tx.commit().await?;
        }
        if let Some(state) = state {
            return Ok(state);
        }
    }
    Err(RuntimeError::Storage(format!("the operation {id} is neither waiting, running nor ended")))
}

/// Gives `None` if a worker moved the operation meanwhile.
pub(crate) async fn try_cancel(tx: &mut Tx<'_>, id: OperationId) -> Fallible<Option<State>> {
    let operation = tx.operations([id].into_iter(), Values::Without).await?.remove(&id);
    let operation = operation.ok_or(RuntimeError::NotFound(id))?;
    let workflow = tx.lane_of(id).await?.ok_or(RuntimeError::NotFound(id))?.workflow;
    if workflow {
        tx.lock_operations(vec![id]).await?;
    }
    let last = tx.last_attempts(vec![id], Values::Without).await?.remove(&id);
    if let Some(last) = last.as_ref().filter(|last| last.state.has_ended()) {
        return Ok(Some(last.state));
    }

    let origin = Origin::decode(operation.origin.as_deref()).unwrap_or_default();
    let waiting = tx.locate(id, operation.lane, last.as_ref()).await?;
    // A workflow that has begun gets to compensate, unless it is parked and so cannot run.
    let cannot_compensate =
        waiting.is_some() && last.as_ref().is_none_or(|it| it.state == State::Parked);
    if workflow && !cannot_compensate {
        if !tx.note(Event::WorkflowCancelRequested, vec![(id, None)]).await?.is_empty() {
            mail::cancel(tx, id).await?;
        }
        return Ok(Some(State::Running));
    }
    // Whatever else ends a call locks it before it takes the handler from the queue.
    let call = origin.caller.as_ref().filter(|_| waiting.is_some());
    tx.lock_open_calls(call.map(|it| it.service_call_id).into_iter().collect()).await?;
    let taken = match waiting {
        None => return ask_to_stop(tx, id, last.map_or(1, |last| last.claim + 1)).await,
        Some(Waiting::Queued(place)) => tx.take_at(place).await?,
        Some(Waiting::Parked) => {
            tx.lock_gates(origin.gate.iter().map(|gate| gate.id)).await?;
            let ticket = tx.tickets(vec![id]).await?.remove(&id);
            ticket.filter(|ticket| ticket.stage == Stage::Parked).map(|ticket| ticket.row)
        }
    };
    let Some(taken) = taken else { return Ok(None) };
    tx.settle(&[&Settlement::cancelled(&taken, &origin, tx.now())], &[]).await?;
    Ok(Some(State::Cancelled))
}

/// Only its holder can end a claim: until the handler has stopped, it still counts against limits.
async fn ask_to_stop(tx: &mut Tx<'_>, id: OperationId, claim: u32) -> Fallible<Option<State>> {
    let leases = tx.leases().await?;
    let holder =
        leases.iter().find(|it| it.members.iter().any(|it| it.id == id && it.claim == claim));
    let Some(lease) = holder else { return Ok(None) };
    if !tx.flag_lease(lease.id).await? || tx.settled(vec![id]).await?.contains_key(&(id, claim)) {
        return Ok(None);
    }
    tx.note(Event::CancelRequested, vec![(id, None)]).await?;
    Ok(Some(State::Running))
}
