//! The transaction that cancels operations where they wait.

use std::collections::{BTreeSet, HashMap};

use crate::context::Origin;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::rules::lifecycle::State;
use crate::service::{CallId, ending};
use crate::store::Tx;
use crate::store::gates::Stage;
use crate::store::locate::Waiting;
use crate::store::operations::Values;
use crate::store::settle::Settlement;
use crate::store::sharing::Shareable;
use crate::workflow::mail;

pub(crate) struct Withdrawal(pub OperationId);

#[derive(Clone, Copy)]
pub(crate) enum Found {
    /// It has ended, now or before. A workflow that had begun may have left children and calls.
    Ended { state: State, has_history: bool },
    /// A workflow that has begun has been told, and gets to compensate.
    Told,
    /// It was not waiting, so this claim on it should be under way.
    Claimed(u32),
    /// A worker moved it meanwhile.
    Moved,
}

impl Shareable for Withdrawal {
    type Answer = Found;

    fn size(&self) -> (usize, usize) {
        (1, 0)
    }

    async fn write(tx: &mut Tx<'_>, batch: &[&Self]) -> Fallible<Vec<Fallible<Found>>> {
        let found = withdraw(tx, batch.iter().map(|Self(id)| *id).collect()).await?;
        let answer = |Self(id): &Self| found.get(id).copied().ok_or(RuntimeError::NotFound(*id));
        Ok(batch.iter().copied().map(answer).collect())
    }
}

/// It locks in the order of a settlement, and each kind at once: calls, runs, the queue, gates.
async fn withdraw(tx: &mut Tx<'_>, ids: Vec<OperationId>) -> Fallible<HashMap<OperationId, Found>> {
    let lanes = tx.lanes_of(ids).await?;
    let operations = tx.operations(lanes.keys().copied(), Values::Without).await?;
    let is_workflow = |id: &OperationId| lanes.get(id).is_some_and(|lane| lane.workflow);
    let origins: HashMap<_, _> = (operations.values())
        .map(|it| (it.id, Origin::decode(it.origin.as_deref()).unwrap_or_default()))
        .collect();

    let calls = origins.iter().filter(|(_, it)| it.caller.is_some()).map(|(id, _)| CallId(*id));
    let mut runs = ending::lock_listeners(tx, calls.collect()).await?;
    runs.extend(origins.values().filter_map(Origin::parent));
    runs.extend(origins.keys().copied().filter(is_workflow));
    tx.lock_operations(runs).await?;

    let last = tx.last_attempts(origins.keys().copied().collect(), Values::Without).await?;
    let state_of = |id: &OperationId| last.get(id).map(|last| last.state);
    let ended = |id: &_, state| Found::Ended {
        state,
        has_history: is_workflow(id) && last.contains_key(id),
    };
    let (over, open): (Vec<_>, Vec<_>) =
        operations.values().partition(|it| state_of(&it.id).is_some_and(State::has_ended));
    let mut found: HashMap<_, _> =
        over.iter().filter_map(|it| Some((it.id, ended(&it.id, state_of(&it.id)?)))).collect();
    let waiting = tx.locate(&open, &last).await?;
    let (mut told, mut queued, mut parked) = (Vec::new(), Vec::new(), Vec::new());
    for id in open.iter().map(|operation| operation.id) {
        // One that is parked cannot run, and so cannot compensate.
        let cannot_compensate =
            waiting.contains_key(&id) && matches!(state_of(&id), None | Some(State::Parked));
        let unless_taken = match waiting.get(&id) {
            _ if is_workflow(&id) && !cannot_compensate => {
                told.push(id);
                Found::Told
            }
            Some(Waiting::Queued(place)) => {
                queued.push(*place);
                Found::Moved
            }
            Some(Waiting::Parked) => {
                parked.push(id);
                Found::Moved
            }
            None => Found::Claimed(last.get(&id).map_or(1, |last| last.claim + 1)),
        };
        found.insert(id, unless_taken);
    }
    mail::cancel(tx, told).await?;

    let mut taken = tx.take_all(queued).await?;
    if !parked.is_empty() {
        let gates = origins.values().filter_map(|origin| Some(origin.gate?.id));
        tx.lock_gates(gates.collect::<BTreeSet<_>>().into_iter()).await?;
        let tickets = tx.tickets(parked).await?.into_values();
        taken.extend(tickets.filter(|it| it.stage == Stage::Parked).map(|ticket| ticket.row));
    }
    let cancelled: Vec<_> = (taken.iter())
        .filter_map(|row| Some(Settlement::cancelled(row, origins.get(&row.place.id)?, tx.now())))
        .collect();
    tx.settle(&cancelled.iter().collect::<Vec<_>>(), &[]).await?;
    found.extend(cancelled.iter().map(|it| (it.id, ended(&it.id, State::Cancelled))));
    Ok(found)
}
