//! Keeps this process's leases alive, through a connection of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::Event;
use crate::engine;
use crate::error::Fallible;
use crate::journal;
use crate::rules::lifecycle::Cause;
use crate::store::Store;
use crate::sync::Lock;

/// How soon a renewal that is due, or has failed, is tried.
const TICK: Duration = Duration::from_millis(100);

/// How soon a running attempt hears that it has been cancelled.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Heartbeat {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<((), ())>,
}

struct Shared {
    store: Store,
    leases: Lock<HashMap<Uuid, Kept>>,
    added: Notify,
}

struct Kept {
    length: Duration,
    confirmed: Instant,
    holder: UnboundedSender<Event>,
}

/// A lease is renewed for as long as this lives, so renewal ends on every way out.
pub(super) struct Renewal {
    id: Uuid,
    shared: Arc<Shared>,
}

impl Drop for Renewal {
    fn drop(&mut self) {
        self.shared.leases.lock().remove(&self.id);
    }
}

impl Heartbeat {
    pub(crate) fn start(store: Store) -> Fallible<Self> {
        let shared = Arc::new(Shared { store, leases: Lock::default(), added: Notify::new() });
        let ours = shared.clone();
        let task = AbortOnDropHandle::new(engine::spawn(async move {
            tokio::join!(ours.beat(), ours.watch())
        })?);
        Ok(Self { shared, _task: task })
    }

    pub(super) fn keep(
        &self,
        id: Uuid,
        length: Duration,
        confirmed: Instant,
        holder: UnboundedSender<Event>,
    ) -> Renewal {
        self.shared.leases.lock().insert(id, Kept { length, confirmed, holder });
        self.shared.added.notify_waiters();
        Renewal { id, shared: self.shared.clone() }
    }

    pub(super) fn keeps(&self, id: &Uuid) -> bool {
        self.shared.leases.lock().contains_key(id)
    }

    pub(crate) async fn close(&self) {
        self.shared.store.close().await;
    }
}

impl Shared {
    /// Sleeps for `pause`, from when there is a lease.
    async fn held_for(&self, pause: Duration) {
        let added = self.added.notified();
        if self.leases.lock().is_empty() {
            added.await;
        }
        tokio::time::sleep(pause).await;
    }

    async fn watch(&self) {
        loop {
            self.held_for(LOOK_INTERVAL).await;
            let _ = self.pass_on_cancellations().await;
        }
    }

    async fn beat(&self) {
        let mut failing = false;
        loop {
            self.held_for(TICK).await;
            for (length, ids) in self.due() {
                let started = Instant::now();
                let renewed = self.renew(length, &ids).await;
                if renewed.is_none() && !failing {
                    tracing::warn!(target: "blackops", "could not renew leases; trying again");
                }
                failing = renewed.is_none();
                self.confirm(&ids, renewed.as_ref(), started);
            }
        }
    }

    async fn pass_on_cancellations(&self) -> Fallible<()> {
        let held: Vec<_> = self.leases.lock().keys().copied().collect();
        if held.is_empty() {
            return Ok(());
        }
        let mut tx = self.store.read().await?;
        for lease in tx.flagged_leases(held).await? {
            let members = lease.members.iter().map(|member| member.id).collect();
            let asked = tx.having(journal::Event::CancelRequested, members).await?;
            if let Some(kept) = self.leases.lock().get(&lease.id) {
                let _ = kept.holder.send(Event::Cancel(asked));
            }
        }
        tx.commit().await
    }

    /// Once one lease is due, all are renewed, which keeps the statements few.
    fn due(&self) -> BTreeMap<Duration, Vec<Uuid>> {
        let leases = self.leases.lock();
        let mut due = BTreeMap::<_, Vec<_>>::new();
        if leases.values().any(|lease| lease.confirmed.elapsed() >= lease.length / 3) {
            for (id, lease) in leases.iter() {
                due.entry(lease.length).or_default().push(*id);
            }
        }
        due
    }

    async fn renew(&self, length: Duration, ids: &[Uuid]) -> Option<HashSet<Uuid>> {
        let renew = async {
            let mut tx = self.store.write().await?;
            let renewed = tx.renew(ids, length).await?;
            tx.commit().await.map(|()| renewed)
        };
        // A stalled connection must leave time to try another. On SQLite a wait is for the lock,
        // and giving up would only lose our place in the queue for it.
        let limit = if self.store.is_postgres() { length / 3 } else { Duration::MAX };
        tokio::time::timeout(limit, renew).await.ok()?.ok()
    }

    fn confirm(&self, ids: &[Uuid], renewed: Option<&HashSet<Uuid>>, at: Instant) {
        let mut leases = self.leases.lock();
        for id in ids {
            let Some(lease) = leases.get_mut(id) else { continue };
            let cause = match renewed {
                Some(renewed) if renewed.contains(id) => {
                    lease.confirmed = at;
                    continue;
                }
                Some(_) => Cause::Lost,
                // Other hosts may still reach the database, and are about to start this work again.
                None if self.store.is_postgres() && lease.confirmed.elapsed() >= lease.length => {
                    Cause::Released
                }
                None => continue,
            };
            let _ = lease.holder.send(Event::Forfeited(*id, cause));
        }
    }
}
