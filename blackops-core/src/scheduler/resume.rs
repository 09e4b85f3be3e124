//! Finds what earlier runs left unfinished.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::plan::{declaration, is_run_time};
use crate::app::entry::Entry;
use crate::error::{Fallible, RuntimeError};
use crate::rules::lifecycle::State;
use crate::rules::policy::Turn;
use crate::runner::recovery;
use crate::runtime::Runtime;
use crate::store::Tx;
use crate::store::lanes::Lane;
use crate::store::operations::Values;
use crate::store::pending::Pending;
use crate::store::ready::Place;

/// An occurrence that no live process is known to be working on.
pub(super) struct Leftover {
    pub pending: Pending,
    pub entry: Arc<Entry>,
    /// Where its inline operation waits. Without one it has only been claimed.
    pub place: Option<Place>,
    /// A process died with it, so it is resumed apart from others like it.
    pub suspect: bool,
}

/// What a run finds as it begins.
pub(super) struct Recovered {
    pub leftovers: Vec<Leftover>,
    /// How many occurrences failed because their process has died once too often.
    pub given_up: u64,
}

/// Recovers expired leases and moves stalled lines on. Gives what is then left of the schedule
/// `only`, or of all.
pub(super) async fn recover(
    runtime: &Runtime,
    mut tx: Tx<'_>,
    lease: Duration,
    only: Option<&str>,
) -> Fallible<Recovered> {
    let mut found = unfinished(runtime, &mut tx, only).await?;
    let abandoned = recovery::abandoned(runtime, &mut tx).await?;
    let (stalled, mut given_up) = (stalled(&found), 0);
    if !abandoned.is_empty() || !stalled.is_empty() {
        tx.commit().await?;
        if !abandoned.is_empty() {
            let lost = recovery::recover(runtime.clone(), abandoned).await?;
            let failed = lost.iter().filter(|it| it.scheduled && it.attempt.state == State::Failed);
            given_up = failed.count() as u64;
        }
        let mut write = runtime.store().write().await?;
        write.advance_lines(stalled).await?;
        write.commit().await?;
        tx = runtime.store().read().await?;
        found = unfinished(runtime, &mut tx, only).await?;
    }
    let leftovers = leftovers(runtime, &mut tx, found, lease).await?;
    tx.commit().await.map(|()| Recovered { leftovers, given_up })
}

type Unfinished = Vec<(Pending, Arc<Entry>)>;

/// Also refuses a schedule that has been moved to another type under an unfinished occurrence.
async fn unfinished(
    runtime: &Runtime,
    tx: &mut Tx<'_>,
    only: Option<&str>,
) -> Fallible<Unfinished> {
    let registry = runtime.registry();
    let (declared, made) = match only {
        None => (registry.schedules(), tx.pending_at_run_time(&registry.schedulable()).await?),
        Some(name) if is_run_time(name) => (Vec::new(), tx.pending_of(vec![name]).await?),
        Some(name) => (Vec::from_iter(declaration(registry, name)), Vec::new()),
    };
    let entries: HashMap<_, _> = declared.iter().map(|(it, entry)| (it.name, *entry)).collect();
    let mut ours = Vec::new();
    for pending in tx.pending_of(entries.keys().copied().collect()).await? {
        let Some(&entry) = entries.get(pending.schedule.as_str()) else { continue };
        if pending.operation_type != entry.definition.name {
            return Err(moved(&pending, entry));
        }
        ours.push((pending, entry.clone()));
    }

    let claimed = made.iter().filter(|it| it.state == State::Claimed);
    let claimed: Vec<_> = claimed.map(|it| it.schedule.as_str()).collect();
    let cursors = tx.cursors(&claimed, Values::With).await?;
    for pending in made {
        let terms = cursors.get(&pending.schedule).and_then(|it| it.terms.as_ref());
        let entry = registry.find(&pending.operation_type)?.clone();
        ours.push((Pending { value: terms.map(|it| it.value.as_str().into()), ..pending }, entry));
    }
    Ok(ours)
}

/// The schedules that have slots waiting with nothing under way to give them their turn.
fn stalled(unfinished: &Unfinished) -> Vec<&str> {
    let mut lines = HashMap::new();
    for (pending, _) in unfinished.iter().filter(|(it, _)| it.turn != Turn::Any) {
        *lines.entry(pending.schedule.as_str()).or_insert(true) &= pending.state == State::Queued;
    }
    lines.into_iter().filter_map(|(name, stalled)| stalled.then_some(name)).collect()
}

async fn leftovers(
    runtime: &Runtime,
    tx: &mut Tx<'_>,
    ours: Unfinished,
    lease: Duration,
) -> Fallible<Vec<Leftover>> {
    let namespace = runtime.store().namespace();
    let started = ours.iter().filter(|(pending, _)| pending.state == State::Running);
    let lanes: Vec<_> =
        started.map(|(it, _)| Lane::inline(namespace, &it.operation_type).id).collect();
    let waiting = tx.waiting_in(lanes.into_iter()).await?;
    let waiting: HashMap<_, _> = waiting.into_iter().map(|place| (place.id, place)).collect();

    let now = tx.now();
    let mut leftovers: Vec<_> = ours
        .into_iter()
        .filter_map(|(pending, entry)| {
            let place = waiting.get(&pending.id).copied();
            let suspect = match place {
                Some(place) => place.track < 0,
                None if pending.state == State::Claimed => died_admitting(&pending, now, lease),
                None => return None,
            };
            Some(Leftover { pending, entry, place, suspect })
        })
        .collect();
    // The one that died last goes last, so that its victims are out of the way first.
    leftovers.sort_by_key(|it| {
        (it.place.map(|place| place.due_at).or(it.pending.held_at), it.pending.id)
    });
    Ok(leftovers)
}

/// The inline operations of `types` that have been given their turn, in the schedule `only` or in any.
pub(super) async fn next_in_line(
    runtime: &Runtime,
    types: impl Iterator<Item = &str>,
    only: Option<&str>,
) -> Fallible<Vec<Leftover>> {
    let lanes = types.map(|it| Lane::inline(runtime.store().namespace(), it).id).collect();
    let mut tx = runtime.store().read().await?;
    let places = tx.given_their_turn(lanes).await?;
    let places: HashMap<_, _> = places.into_iter().map(|place| (place.id, place)).collect();
    let pending = tx.pending_by_id(places.keys().copied().collect()).await?;
    tx.commit().await?;
    let leftover = |pending: Pending| {
        let entry = runtime.registry().find(&pending.operation_type)?.clone();
        Ok(Leftover { place: places.get(&pending.id).copied(), pending, entry, suspect: false })
    };
    pending
        .into_iter()
        .filter(|it| only.is_none_or(|name| it.schedule == name))
        .map(leftover)
        .collect()
}

/// A claim has no lease, so that any run may resume it at once. Only its age tells a dead process
/// from one that is admitting it right now.
pub(super) fn died_admitting(pending: &Pending, now: DateTime<Utc>, lease: Duration) -> bool {
    pending.held_at.is_some_and(|held_at| held_at + lease <= now)
}

fn moved(pending: &Pending, entry: &Entry) -> RuntimeError {
    RuntimeError::Configuration(format!(
        "the schedule `{}` now starts `{}`, but its operation {} of type `{}` has not ended; let \
         that end under the old type first, or give the new schedule another name",
        pending.schedule, entry.definition.name, pending.id, pending.operation_type
    ))
}
