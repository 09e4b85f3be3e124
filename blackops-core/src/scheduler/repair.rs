//! Undoing what a clock that ran ahead has left behind.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::Serialize;

use super::plan::{Calendars, Plan, declared_names};
use crate::calendar::floor_to_minute;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::rules::evaluation::start_of_future;
use crate::rules::lifecycle::State;
use crate::runtime::Runtime;
use crate::store::Tx;
use crate::store::cursors::Wake;
use crate::store::operations::Values;

/// How many schedules share a transaction.
const BATCH: usize = 200;

/// What [`Runtime::repair_schedule`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// Whether a cursor was in the future.
    pub repaired: bool,
    /// How many skips it removed.
    pub skips_removed: usize,
    /// How many operations of future slots it cancelled.
    pub cancelled: usize,
}

impl Runtime {
    /// Brings back a cursor that a wrong clock left in the future, removes the skips recorded with
    /// it, and cancels the operations of future slots that are waiting. A slot that never started
    /// runs when its time comes. Slots that did run stay on record, and do not run again.
    ///
    /// # Errors
    ///
    /// If there is no such schedule, or the database fails.
    pub async fn repair_schedule(&self, name: &str) -> Result<Repair, RuntimeError> {
        self.on_schedule(name, |runtime, name| async move {
            let mut tx = runtime.store().read().await?;
            let (_, cursor) = Plan::find(runtime.registry(), &mut tx, &name).await?;
            let minute = floor_to_minute(tx.now());
            tx.commit().await?;
            let ahead = cursor.filter(|cursor| cursor.at > minute).map(|cursor| cursor.name);
            repair(&runtime, Vec::from_iter(ahead)).await
        })
        .await
    }

    /// Does what [`repair_schedule`](Self::repair_schedule) does for every schedule that needs it.
    ///
    /// # Errors
    ///
    /// If the database fails. Calling it again carries on.
    pub async fn repair_schedules(&self) -> Result<Repair, RuntimeError> {
        self.on_schedule("", |runtime, _| async move {
            let registry = runtime.registry();
            let mut tx = runtime.store().read().await?;
            let minute = floor_to_minute(tx.now());
            let mut ahead = tx.cursors_after(&registry.schedulable(), minute).await?;
            let cursors =
                tx.cursors(&declared_names(registry), Values::Without).await?.into_values();
            ahead.extend(cursors.filter(|cursor| cursor.at > minute).map(|cursor| cursor.name));
            tx.commit().await?;
            repair(&runtime, ahead).await
        })
        .await
    }
}

async fn repair(runtime: &Runtime, ahead: Vec<String>) -> Fallible<Repair> {
    let (mut done, mut calendars) = (Repair::default(), Calendars::default());
    for names in ahead.chunks(BATCH) {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        // The cursors move last, so that a repair that is cut short can be made again.
        for id in waiting_in_the_future(runtime, &names).await? {
            runtime.cancel(id).await?;
            done.cancelled += 1;
        }

        let mut tx = runtime.store().write().await?;
        let (minute, future) = (floor_to_minute(tx.now()), start_of_future(tx.now()));
        let cursors = tx.lock_cursors_after(&names, minute).await?;
        let mut moves = Vec::new();
        for cursor in &cursors {
            let mut next_at = None;
            if let Some(terms) = &cursor.terms {
                // One that this binary cannot read is left due, for a binary that can.
                let plan = Plan::stored(runtime.registry(), &cursor.name, terms, &mut calendars);
                next_at = plan.map_or(Some(minute), |plan| plan.wake(minute).next_at);
            }
            moves.push(Wake { name: &cursor.name, cursor_at: minute, next_at });
        }
        tx.move_cursors(&moves).await?;

        let names: Vec<_> = moves.iter().map(|it| it.name).collect();
        let skips_removed = tx.forget_skips_from(&names, future).await?;
        let idle = tx.claimed_or_cancelled_from(&names, future).await?;
        let idle = never_started(&mut tx, idle).await?;
        tx.forget_slots_from(&names, future, idle).await?;
        tx.commit().await?;
        done.repaired |= !cursors.is_empty();
        done.skips_removed += skips_removed;
    }
    Ok(done)
}

/// The operations that would hold up their schedules until the wrong clock's time. The newest come
/// first, so that cancelling one gives none of the others its turn.
async fn waiting_in_the_future(runtime: &Runtime, names: &[&str]) -> Fallible<Vec<OperationId>> {
    let mut tx = runtime.store().read().await?;
    let future = start_of_future(tx.now());
    let mut pending = tx.pending_of(names.to_vec()).await?;
    let leases = tx.open_leases().await?;
    tx.commit().await?;
    let running: HashSet<_> = leases.iter().flat_map(|it| &it.members).map(|it| it.id).collect();
    pending.retain(|it| {
        it.scheduled_at >= future && it.state != State::Claimed && !running.contains(&it.id)
    });
    pending.sort_by_key(|it| Reverse(it.scheduled_at));
    Ok(pending.into_iter().map(|it| it.id).collect())
}

async fn never_started(tx: &mut Tx<'_>, mut ids: Vec<OperationId>) -> Fallible<Vec<OperationId>> {
    let attempts = tx.last_attempts(ids.clone(), Values::Without).await?;
    let retried = tx.retries_of(ids.clone()).await?;
    ids.retain(|id| {
        let started = attempts.get(id).is_some_and(|it| it.claim > 1 || it.started_at.is_some());
        !started && !retried.contains_key(id)
    });
    Ok(ids)
}
