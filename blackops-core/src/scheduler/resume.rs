//! Finds what earlier runs left unfinished.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::app::entry::Entry;
use crate::error::{Fallible, RuntimeError};
use crate::rules::lifecycle::State;
use crate::runtime::Runtime;
use crate::store::Tx;
use crate::store::lanes::Lane;
use crate::store::occurrences::Pending;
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

/// Also refuses a schedule that has been moved to another type under an unfinished occurrence.
pub(super) async fn leftovers(
    runtime: &Runtime,
    tx: &mut Tx<'_>,
    lease: Duration,
) -> Fallible<Vec<Leftover>> {
    let schedules = runtime.registry().schedules();
    let entries: HashMap<_, _> = schedules.iter().map(|(it, entry)| (it.name, *entry)).collect();
    let mut ours = Vec::new();
    for pending in tx.pending().await? {
        let Some(&entry) = entries.get(pending.schedule.as_str()) else { continue };
        if pending.operation_type != entry.definition.name {
            return Err(moved(&pending, entry));
        }
        ours.push((pending, entry.clone()));
    }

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
