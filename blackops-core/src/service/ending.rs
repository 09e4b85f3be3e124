//! The one way for an open call to end. Whoever deletes its row in `open_calls` decides how.

use std::collections::HashMap;

use super::{Answer, CallId, CallOutcome};
use crate::context::Origin;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::{Cause, State};
use crate::store::Tx;
use crate::store::calls::{End, OpenCall};
use crate::store::chores::Chore;
use crate::store::mail::Letter;
use crate::store::operations::Values;
use crate::store::ready::Place;
use crate::store::settle::{Attempt, Settlement};
use crate::word::Word;
use crate::workflow::{Ending, Kind, mail};

/// The calls whose handlers are among `settled`, and have ended.
pub(crate) fn answered<'s>(settled: &[&'s Settlement]) -> HashMap<CallId, &'s Attempt> {
    let ended = settled.iter().filter(|it| it.serves_call && it.attempt.state.has_ended());
    ended.map(|it| (CallId(it.id), &it.attempt)).collect()
}

/// Locks calls that are about to be closed, and gives the runs that will be told.
pub(crate) async fn lock_listeners(
    tx: &mut Tx<'_>,
    calls: Vec<CallId>,
) -> Fallible<Vec<OperationId>> {
    let open = tx.lock_open_calls(calls).await?;
    tx.listeners(open.into_keys()).await
}

/// Ends the calls whose handlers have ended, and gives the letters for their callers.
pub(crate) async fn close(tx: &mut Tx<'_>, settled: &[&Settlement]) -> Fallible<Vec<Letter>> {
    let attempts = answered(settled);
    let calls = tx.take_open_calls(attempts.keys().copied().collect()).await?;
    end(tx, &calls, |id| attempts.get(&id).copied()).await
}

/// Ends open calls without waiting for their handlers, which are then cancelled.
pub(crate) async fn cut_short(tx: &mut Tx<'_>, ids: Vec<CallId>) -> Fallible<()> {
    let mut calls = tx.take_open_calls(ids).await?;
    let letters = end(tx, &calls, |_| None).await?;
    mail::send(tx, letters).await?;

    // A handler that has never been claimed is where the boundary put it, and never runs.
    let place = |it: &OpenCall| Place { track: it.lane, due_at: it.requested_at, id: it.id.0 };
    let taken = tx.take_unclaimed(calls.iter().map(place).collect()).await?;
    let stored = tx.operations(taken.iter().map(|row| row.place.id), Values::Without).await?;
    let settlements = taken.iter().map(|row| {
        let origin = stored.get(&row.place.id).and_then(|it| it.origin.as_deref());
        Settlement::cancelled(row, &Origin::decode(origin).unwrap_or_default(), tx.now())
    });
    let settlements: Vec<_> = settlements.collect();
    tx.settle(&settlements.iter().collect::<Vec<_>>(), &[]).await?;

    calls.retain(|call| !stored.contains_key(&call.id.0));
    tx.leave_chores(Chore::Stop, calls.iter().map(|call| (call.id.0, call.lane)).collect()).await
}

/// A call whose `handler` gives no last attempt is cancelled. Past its deadline it has timed out,
/// whatever else has happened.
async fn end<'a>(
    tx: &mut Tx<'_>,
    calls: &[OpenCall],
    handler: impl Fn(CallId) -> Option<&'a Attempt>,
) -> Fallible<Vec<Letter>> {
    let (now, mut ends, mut news) = (tx.fresh_now(), Vec::new(), HashMap::new());
    for call in calls {
        let (outcome, result, broke) = match handler(call.id) {
            _ if call.is_overdue(now) => (CallOutcome::TimedOut, None, Some(true)),
            Some(last) if last.state != State::Cancelled => verdict(last),
            _ => (CallOutcome::Cancelled, None, None),
        };
        let answer = Answer::new(call.id, outcome, call.deadline_at);
        // A wait that was to end after the deadline must see the deadline first.
        let ended_at = call.deadline_at.map_or(tx.now(), |deadline| deadline.min(tx.now()));
        // A letter leaves out the result, which is read with it, so that many callers cost little.
        news.insert(call.id, (serde_json::to_string(&answer).unwrap_or_default(), ended_at));
        let gate = (call.watched && broke.is_some()).then_some(call.gate);
        ends.push(End { answer: Answer { result, ..answer }, gate, broke: broke == Some(true) });
    }
    let listeners = tx.record_call_ends(&ends).await?;
    let letters = listeners.into_iter().filter_map(|(call, run)| {
        let (json, ended_at) = news.get(&call)?.clone();
        Some(Letter::new(run, Kind::Call, call.to_string(), json, ended_at))
    });
    Ok(letters.collect())
}

/// Also says whether the service is at fault, where the ending shows that either way.
fn verdict(last: &Attempt) -> (CallOutcome, Option<Ending>, Option<bool>) {
    let (result, broke) = match last.cause() {
        None | Some(Cause::Application) => (Ending::of_attempt(last), Some(false)),
        // One caller's malformed requests must not shut out the others.
        Some(cause) => {
            (Ending::Failed(cause.word().into()), (cause != Cause::Undecodable).then_some(true))
        }
    };
    let completed = last.state == State::Completed;
    (
        if completed { CallOutcome::Completed } else { CallOutcome::HandlerFailed },
        Some(result),
        broke,
    )
}
