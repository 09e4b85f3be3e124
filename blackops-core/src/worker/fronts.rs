//! Where a worker expects to find work.
//!
//! These are only hints. A wrong one costs an empty claim or a wait for the next survey.

use std::collections::HashMap;

use chrono::{DateTime, Utc};

use crate::id::OperationId;
use crate::store::ready::{Place, Taken};

/// The first place that may hold a row, for each track that may have any.
#[derive(Default)]
pub(super) struct Fronts(HashMap<i64, Front>);

struct Front {
    start: Place,
    priority: i8,
    /// Its queue's limit has no room.
    hold: Option<Hold>,
}

#[derive(Clone, Copy)]
enum Hold {
    Until(DateTime<Utc>),
    /// Until one of our attempts ends, or the next survey.
    UntilChange,
}

impl Front {
    fn due_at(&self) -> Option<DateTime<Utc>> {
        match self.hold {
            None => Some(self.start.due_at),
            Some(Hold::Until(time)) => Some(time.max(self.start.due_at)),
            Some(Hold::UntilChange) => None,
        }
    }
}

impl Fronts {
    pub(super) fn expect(&mut self, track: i64, priority: i8, due_at: DateTime<Utc>) {
        let start = Place { track, due_at, id: OperationId::MIN };
        let front = self.0.entry(track).or_insert(Front { start, priority, hold: None });
        front.start = front.start.min(start);
    }

    /// When the first row falls due, leaving out suspects unless there is room for one.
    pub(super) fn next_due(&self, suspects: bool) -> Option<DateTime<Utc>> {
        self.0.values().filter(|it| suspects || it.start.track > 0).filter_map(Front::due_at).min()
    }

    /// Where to claim suspects, or else other work: highest priority first, and then oldest.
    pub(super) fn due(&self, suspects: bool, now: DateTime<Utc>) -> Vec<Place> {
        let wanted = |front: &&Front| {
            (front.start.track < 0) == suspects && front.due_at().is_some_and(|due| due <= now)
        };
        let mut due: Vec<_> = self.0.values().filter(wanted).collect();
        due.sort_by_key(|it| (std::cmp::Reverse(it.priority), it.start.due_at, it.start.id));
        due.into_iter().map(|front| front.start).collect()
    }

    /// Leaves tracks alone until a time, or else until something changes.
    pub(super) fn hold(&mut self, starts: &[Place], until: Option<DateTime<Utc>>) {
        for start in starts {
            self.0
                .entry(start.track)
                .and_modify(|it| it.hold = Some(until.map_or(Hold::UntilChange, Hold::Until)));
        }
    }

    pub(super) fn release_holds(&mut self) {
        self.0.values_mut().for_each(|front| front.hold = None);
    }

    /// Moves on after a claim of up to `limit` from `starts`, and puts `taken` in running order.
    pub(super) fn advance(&mut self, starts: &[Place], limit: usize, taken: &mut [Taken]) {
        let rank: HashMap<_, _> = starts.iter().enumerate().map(|(i, it)| (it.track, i)).collect();
        taken.sort_by_cached_key(|it| (rank.get(&it.place.track).copied(), it.place));
        // A full claim stopped inside its last track. Every track before that one is empty.
        let stopped_at = taken.last().filter(|_| taken.len() == limit).map(|last| last.place);
        for start in starts {
            match (stopped_at, self.0.get_mut(&start.track)) {
                (Some(place), Some(front)) if place.track == start.track => {
                    front.start = place;
                    break;
                }
                _ => drop(self.0.remove(&start.track)),
            }
        }
    }
}
