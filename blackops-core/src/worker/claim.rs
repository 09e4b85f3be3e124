//! Decides what a worker takes from the queue.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::fronts::Fronts;
use crate::app::entry::Entry;
use crate::context::Origin;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::limits;
use crate::store::Tx;
use crate::store::lanes::Lane;
use crate::store::leases::Member;
use crate::store::locate::Waiting;
use crate::store::operations::Values;
use crate::store::queues::Queue;
use crate::store::ready::{Control, Place, Taken};

/// How many rows are taken at once while most are being parked, however few slots are free.
const SWEEP: usize = 1000;

/// A lane that has been seen to have work for this worker.
pub(super) struct Served {
    pub lane: Lane,
    pub entry: Arc<Entry>,
    /// Its queue has a limit.
    pub limited: bool,
}

#[derive(Default)]
pub(super) struct Claimer {
    pub fronts: Fronts,
    pub lanes: HashMap<i64, Served>,
    sweeping: bool,
    /// Where this worker's pumps last stopped on each track. Taking in turns from there keeps one
    /// from walking over the rows that the other has just taken.
    pub trail: Arc<tokio::sync::Mutex<HashMap<i64, Place>>>,
}

impl Claimer {
    /// Takes up to `slots` operations, among them at most one suspect, and that only if allowed.
    pub(super) async fn claim(
        &mut self,
        tx: &mut Tx<'_>,
        slots: usize,
        suspect: bool,
    ) -> Fallible<Vec<Member>> {
        let mut starts = self.fronts.due(false, tx.now());
        let suspects = if suspect { self.fronts.due(true, tx.now()) } else { Vec::new() };
        let mut queues = self.lock_limited(tx, suspects.iter().chain(&starts)).await?;

        let mut taken = self.take(tx, &suspects, 1, &mut queues).await?;
        let gated =
            |start: &Place| self.served(start).is_some_and(|it| it.lane.gated && !it.limited);
        let sweep = self.sweeping && starts.first().is_some_and(gated);
        if sweep {
            starts.retain(gated);
        }
        let limit = if sweep { slots.max(SWEEP) } else { slots - taken.len() };
        taken.extend(self.take(tx, &starts, limit, &mut queues).await?);

        let members = self.pass_gates(tx, &taken, slots).await?;
        self.sweeping = members.len() * 2 < taken.len() && members.len() < slots;
        let started: HashSet<_> = if queues.is_empty() {
            HashSet::new()
        } else {
            members.iter().map(|it| it.id).collect()
        };
        for (name, LimitedQueue { mut queue, taken, .. }) in queues {
            let limit = queue.limit.unwrap_or_default();
            let count = taken.iter().filter(|it| started.contains(&it.id)).count();
            queue.starts.record(&limit, tx.fresh_now(), count);
            if count < taken.len() && !limit.ordered {
                // Those that stopped at their gates have left the room to other keys.
                self.fronts.release_holds();
            }
            // In an ordered queue, one that is parked at its gate still holds up the rest.
            let holding = taken.into_iter().filter(|it| limit.ordered || started.contains(&it.id));
            queue.started.extend(holding.filter(|_| limit.bounds_concurrency()));
            tx.save_queue(&Queue { name, ..queue }).await?;
        }
        Ok(members)
    }

    fn served(&self, place: &Place) -> Option<&Served> {
        self.lanes.get(&place.track.abs())
    }

    fn limited_queue(&self, place: &Place) -> Option<&String> {
        self.served(place).filter(|served| served.limited).map(|served| &served.lane.queue)
    }

    /// Locks in order of name, so that two workers cannot deadlock.
    async fn lock_limited(
        &self,
        tx: &mut Tx<'_>,
        starts: impl Iterator<Item = &Place>,
    ) -> Fallible<BTreeMap<String, LimitedQueue>> {
        let names: std::collections::BTreeSet<_> =
            starts.filter_map(|start| self.limited_queue(start)).collect();
        let mut queues = BTreeMap::new();
        for name in names {
            queues.insert(name.clone(), LimitedQueue::lock(tx, name).await?);
        }
        Ok(queues)
    }

    /// Takes from `starts` in order, a run of tracks with the same limit at a time.
    async fn take(
        &mut self,
        tx: &mut Tx<'_>,
        starts: &[Place],
        limit: usize,
        queues: &mut BTreeMap<String, LimitedQueue>,
    ) -> Fallible<Vec<Taken>> {
        let runs: Vec<_> =
            starts.chunk_by(|a, b| self.limited_queue(a) == self.limited_queue(b)).collect();
        let mut all = Vec::new();
        for run in runs {
            let left = limit - all.len();
            if left == 0 {
                break;
            }
            let Some(queue) = self.limited_queue(&run[0]).and_then(|name| queues.get_mut(name))
            else {
                let mut trail = self.trail.lock().await;
                let caught_up = |start: &Place| match trail.get(&start.track) {
                    // A start without an id is a hint that there is something further back.
                    Some(stop) if start.id != OperationId::MIN => *stop.max(start),
                    _ => *start,
                };
                let run: Vec<_> = run.iter().map(caught_up).collect();
                let mut taken = tx.take(&run, left, Control::Unchecked).await?;
                self.fronts.advance(&run, left, &mut taken);
                trail.extend(taken.last().map(|last| (last.place.track, last.place)));
                all.append(&mut taken);
                continue;
            };
            let wanted = queue.room.min(left);
            let mut taken = queue.take(tx, run, wanted).await?;
            if queue.room > 0 && !queue.is_ordered() {
                self.fronts.advance(run, wanted, &mut taken);
            } else {
                self.fronts.hold(run, queue.reopens_at(tx.fresh_now()));
            }
            all.append(&mut taken);
        }
        Ok(all)
    }

    async fn pass_gates(
        &self,
        tx: &mut Tx<'_>,
        taken: &[Taken],
        slots: usize,
    ) -> Fallible<Vec<Member>> {
        let gated =
            taken.iter().filter(|it| self.served(&it.place).is_some_and(|it| it.lane.gated));
        let gated: Vec<_> = gated.map(|it| it.place.id).collect();
        if gated.is_empty() {
            return Ok(taken.iter().map(|it| it.member).collect());
        }
        let operations = tx.operations(gated.into_iter(), Values::Without).await?;
        let gate_of = |id| Origin::decode(operations.get(&id)?.origin.as_deref()).ok()?.gate;
        let arrivals: Vec<_> =
            taken.iter().filter_map(|it| Some((gate_of(it.place.id)?, *it))).collect();
        let stopped: HashSet<_> = arrivals.iter().map(|(_, it)| it.place.id).collect();
        let passed =
            limits::enter(tx, &arrivals, slots.saturating_sub(taken.len() - arrivals.len()))
                .await?;
        let may_start = |id: &OperationId| !stopped.contains(id) || passed.contains(id);
        Ok(taken.iter().map(|it| it.member).filter(|member| may_start(&member.id)).collect())
    }
}

/// A queue with a limit, locked for this transaction.
struct LimitedQueue {
    queue: Queue,
    room: usize,
    /// In an ordered queue, the waiting row that must go before any other.
    holder: Option<Place>,
    taken: Vec<Member>,
}

impl LimitedQueue {
    async fn lock(tx: &mut Tx<'_>, name: &str) -> Fallible<Self> {
        let mut queue = tx.lock_queue(name).await?;
        let limit = queue.limit.unwrap_or_default();
        let ids: Vec<_> = queue.started.iter().map(|member| member.id).collect();
        let last = tx.last_attempts(ids.clone(), Values::Without).await?;
        let stored = tx.operations(ids.into_iter(), Values::Without).await?;
        queue.started.retain(|member| {
            let over = |last: &crate::store::settle::Attempt| {
                last.state.has_ended() || !limit.ordered && last.claim >= member.claim
            };
            stored.contains_key(&member.id) && !last.get(&member.id).is_some_and(over)
        });

        let mut holder = None;
        if let (true, Some(newest)) =
            (limit.ordered, queue.started.last().and_then(|it| stored.get(&it.id)))
        {
            holder = match tx.locate(&[newest], &last).await?.remove(&newest.id) {
                Some(Waiting::Queued(place)) => Some(place),
                // One that it waits for at its gate goes first, or each would wait for the other.
                Some(Waiting::Parked) => tx.ahead_in_queue(newest.id, name).await?,
                None => None,
            };
        }
        let slots = if holder.is_some() { 1 } else { limit.free_slots(queue.started.len()) };
        let room = if queue.paused_at.is_some() {
            0
        } else {
            slots.min(queue.starts.room(&limit, tx.fresh_now()))
        };
        Ok(Self { queue, room, holder, taken: Vec::new() })
    }

    fn is_ordered(&self) -> bool {
        self.queue.limit.is_some_and(|limit| limit.ordered)
    }

    async fn take(
        &mut self,
        tx: &mut Tx<'_>,
        starts: &[Place],
        wanted: usize,
    ) -> Fallible<Vec<Taken>> {
        let taken = match wanted {
            0 => Vec::new(),
            _ if self.is_ordered() => self.take_next(tx, starts).await?.into_iter().collect(),
            _ => tx.take(starts, wanted, Control::Checked).await?,
        };
        self.room -= taken.len();
        self.taken.extend(taken.iter().map(|it| it.member));
        Ok(taken)
    }

    /// The next in order may be of any type, and is left alone unless it is on one of our tracks.
    async fn take_next(&mut self, tx: &mut Tx<'_>, starts: &[Place]) -> Fallible<Option<Taken>> {
        let next = match self.holder {
            Some(holder) => Some(holder),
            None => {
                let heads =
                    tx.heads().await?.into_iter().filter(|head| head.lane.queue == self.queue.name);
                tx.first_on(&heads.map(|head| head.track).collect::<Vec<_>>()).await?
            }
        };
        let ours = |next: &Place| {
            next.due_at <= tx.now() && starts.iter().any(|it| it.track == next.track)
        };
        let Some(next) = next.filter(ours) else { return Ok(None) };
        let taken = tx.take_all(vec![next]).await?.pop();
        self.queue.started.retain(|member| taken.is_none_or(|taken| taken.member.id != member.id));
        Ok(taken)
    }

    /// When its rate lets the next one start, if that is what stands in the way.
    fn reopens_at(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let (mut starts, limit) = (self.queue.starts.clone(), self.queue.limit?);
        starts.record(&limit, now, self.taken.len());
        let retry_at = self.holder.filter(|_| self.taken.is_empty()).map(|holder| holder.due_at);
        starts.room_at(&limit, 1).max(retry_at).filter(|at| *at > now)
    }
}
