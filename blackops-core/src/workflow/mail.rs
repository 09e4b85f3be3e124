//! What reaches a workflow from outside: signals, the ends of children and calls, and cancellation.
//!
//! A sender and a suspension both lock the run's row in `operations`. So either the sender finds
//! the run suspended and wakes it, or the suspension finds the letter and does not sleep.
//!
//! A sender in the application's own transaction could keep workers waiting for that lock. So it takes
//! none, and leaves the waking to a worker.

use std::collections::HashSet;

use super::record::{Ending, Kind};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::rules::lifecycle::State;
use crate::service::ending;
use crate::store::Tx;
use crate::store::chores::Chore;
use crate::store::mail::Letter;
use crate::store::operations::Values;
use crate::store::settle::Settlement;

/// Unread signals are all loaded each time that a run wakes.
const MAX_UNREAD: u32 = 10_000;

/// The inner error is the sender's, and leaves the transaction sound.
pub(super) async fn signal(
    tx: &mut Tx<'_>,
    id: OperationId,
    name: &str,
    json: String,
) -> Fallible<Fallible<()>> {
    let ours = !tx.is_borrowed();
    tx.lock_operations(Vec::from_iter(ours.then_some(id))).await?;
    let Some(lane) = tx.lane_of(id).await? else { return Ok(Err(RuntimeError::NotFound(id))) };
    let last = tx.last_attempts(vec![id], Values::Without).await?.remove(&id);
    let refusal = if !lane.workflow {
        RuntimeError::Input(format!("the operation {id} is not a workflow"))
    } else if let Some(last) = last.filter(|last| last.state.has_ended()) {
        RuntimeError::Ended { id, state: last.state }
    } else if tx.mail_counts(vec![id]).await?.get(&id).is_some_and(|count| *count >= MAX_UNREAD) {
        RuntimeError::Input(format!(
            "the workflow {id} has reached the limit of {MAX_UNREAD} unread signals"
        ))
    } else {
        tx.post(&[Letter::new(id, Kind::Signal, name.into(), json, tx.now())]).await?;
        return match ours {
            true => tx.wake(vec![id], State::Waiting).await.map(Ok),
            false => tx.leave_chores(Chore::Wake, vec![(id, lane.id)]).await.map(Ok),
        };
    };
    Ok(Err(refusal))
}

/// The caller has locked the run.
pub(crate) async fn cancel(tx: &mut Tx<'_>, id: OperationId) -> Fallible<()> {
    tx.post(&[Letter::new(id, Kind::Cancel, String::new(), String::new(), tx.now())]).await?;
    tx.wake(vec![id], State::Waiting).await
}

/// Stores letters for those of their runs that have not ended, and wakes them.
pub(crate) async fn send(tx: &mut Tx<'_>, mut letters: Vec<Letter>) -> Fallible<()> {
    let runs: HashSet<_> = letters.iter().map(|letter| letter.operation_id).collect();
    let runs = tx.lock_operations(runs.into_iter().collect()).await?;
    let last = tx.last_attempts(runs.clone(), Values::Without).await?;
    letters.retain(|Letter { operation_id: id, .. }| {
        runs.binary_search(id).is_ok() && !last.get(id).is_some_and(|it| it.state.has_ended())
    });
    tx.post(&letters).await?;
    tx.wake_after(last, State::Waiting).await
}

/// Tells the workflows that wait for those of `settled` that have ended: parents, and callers.
pub(crate) async fn tell_of_endings(tx: &mut Tx<'_>, settled: &[&Settlement]) -> Fallible<()> {
    let mut letters = ending::close(tx, settled).await?;
    let ended = settled.iter().filter(|it| it.attempt.state.has_ended());
    letters.extend(ended.filter_map(|child| {
        let (parent, ending) = (child.parent?, Ending::of_attempt(&child.attempt));
        let ending = serde_json::to_string(&ending).unwrap_or_default();
        Some(Letter::new(parent, Kind::Child, child.id.to_string(), ending, tx.now()))
    }));
    send(tx, letters).await
}

/// Keeps runs from sleeping through letters that they have not seen.
pub(crate) async fn recheck(tx: &mut Tx<'_>, settled: &mut [&mut Settlement]) -> Fallible<()> {
    let suspended: Vec<_> =
        settled.iter().filter(|it| it.unread.is_some()).map(|it| it.id).collect();
    if suspended.is_empty() {
        return Ok(());
    }
    // Every run that this settlement locks is locked at once and in order, so workers cannot deadlock.
    let all: Vec<_> = settled.iter().map(|it| &**it).collect();
    let mut runs = ending::lock_listeners(tx, &all).await?;
    runs.extend(all.iter().filter(|it| it.attempt.state.has_ended()).filter_map(|it| it.parent));
    runs.extend(&suspended);
    tx.lock_operations(runs).await?;
    let counts = tx.mail_counts(suspended).await?;
    for settlement in settled {
        if settlement
            .unread
            .is_some_and(|unread| unread != counts.get(&settlement.id).copied().unwrap_or(0))
        {
            settlement.attempt.retry_at = settlement.attempt.retry_at.min(Some(tx.now()));
        }
    }
    Ok(())
}
