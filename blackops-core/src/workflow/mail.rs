//! What reaches a workflow from outside: signals, the ends of children and calls, and cancellation.
//!
//! A sender and a suspension both lock the run's row in `operations`. So either the sender finds
//! the run suspended and wakes it, or the suspension finds the letter and does not sleep.
//!
//! A sender in the application's own transaction could keep workers waiting for that lock. So it takes
//! none, and leaves the waking to a worker.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::record::{Ending, Kind};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::journal::Event;
use crate::rules::lifecycle::State;
use crate::service::ending;
use crate::store::Tx;
use crate::store::chores::Chore;
use crate::store::mail::Letter;
use crate::store::operations::Values;
use crate::store::settle::Settlement;
use crate::store::sharing::Shareable;

/// Unread signals are all loaded each time that a run wakes.
const MAX_UNREAD: u32 = 10_000;
const MAX_UNREAD_BYTES: u64 = 64 << 20;

/// A signal on its way to a run.
pub(crate) struct Signalling {
    pub run: OperationId,
    pub name: &'static str,
    pub json: String,
}

impl Shareable for Signalling {
    type Answer = ();

    fn size(&self) -> (usize, usize) {
        (1, self.json.len())
    }

    async fn write(tx: &mut Tx<'_>, signals: &[&Self]) -> Fallible<Vec<Fallible<()>>> {
        let runs: BTreeSet<_> = signals.iter().map(|signal| signal.run).collect();
        let runs = Vec::from_iter(runs);
        if !tx.is_borrowed() {
            tx.lock_operations(runs.clone()).await?;
        }
        let lanes = tx.lanes_of(runs.clone()).await?;
        let mut last = tx.last_attempts(runs.clone(), Values::Without).await?;
        let mut unread = tx.unread_signals(runs).await?;
        let (mut letters, mut signalled) = (Vec::new(), BTreeMap::new());
        let post = |&&Self { run: id, name, ref json }: &&Self| {
            let lane = lanes.get(&id).ok_or(RuntimeError::NotFound(id))?;
            if !lane.workflow {
                return Err(RuntimeError::Input(format!("the operation {id} is not a workflow")));
            }
            if let Some(last) = last.get(&id).filter(|last| last.state.has_ended()) {
                return Err(RuntimeError::Ended { id, state: last.state });
            }
            let (count, bytes) = unread.entry(id).or_default();
            if *count >= MAX_UNREAD || *bytes + json.len() as u64 > MAX_UNREAD_BYTES {
                return Err(RuntimeError::Input(format!(
                    "the workflow {id} has reached the limit of {MAX_UNREAD} unread signals, or \
                     {} MiB of them",
                    MAX_UNREAD_BYTES >> 20
                )));
            }
            (*count, *bytes) = (*count + 1, *bytes + json.len() as u64);
            letters.push(Letter::new(id, Kind::Signal, name.into(), json.clone(), tx.now()));
            signalled.insert(id, lane.id);
            Ok(())
        };
        let answers = signals.iter().map(post).collect();
        tx.post(&letters).await?;
        if tx.is_borrowed() {
            tx.leave_chores(Chore::Wake, signalled.into_iter().collect()).await?;
        } else {
            last.retain(|run, _| signalled.contains_key(run));
            tx.wake_after(last, State::Waiting).await?;
        }
        Ok(answers)
    }
}

/// Tells those of the locked `runs` that have not been told yet that they are cancelled.
pub(crate) async fn cancel(tx: &mut Tx<'_>, runs: Vec<OperationId>) -> Fallible<()> {
    let runs = runs.into_iter().map(|run| (run, None)).collect();
    let (runs, now) = (tx.note(Event::WorkflowCancelRequested, runs).await?, tx.now());
    let letter = |run: &_| Letter::new(*run, Kind::Cancel, String::new(), String::new(), now);
    tx.post(&runs.iter().map(letter).collect::<Vec<_>>()).await?;
    tx.wake(runs.into_iter().collect(), State::Waiting).await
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
    let mut runs = ending::lock_listeners(tx, ending::answered(&all).into_keys().collect()).await?;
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
