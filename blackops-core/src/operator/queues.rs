//! Looking at queues and workers, and pausing and limiting queues.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::View;
use crate::client::Client;
use crate::clock;
use crate::error::{Fallible, RuntimeError};
use crate::name::Name;
use crate::rules::limit::Limit;
use crate::store::queues::Queue;
use crate::store::{QueueEvent, WorkerInfo};

/// A queue that has been used, paused or limited.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueueInfo {
    /// Its name.
    pub name: String,
    /// Operations that wait for a worker or for a limit.
    pub due: u64,
    /// Operations whose time has not come.
    pub later: u64,
    /// Attempts under way.
    pub running: u64,
    /// When the one that has waited longest fell due.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub oldest_due_at: Option<DateTime<Utc>>,
    /// Whether workers leave it alone.
    pub paused: bool,
    /// Its limit.
    pub limit: Option<Limit>,
}

impl Client {
    /// The queues, in order of name. It counts their backlogs, so it takes time in proportion.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn queues(&self) -> Result<Vec<QueueInfo>, RuntimeError> {
        self.list_queues(true).await
    }

    async fn list_queues(&self, counted: bool) -> Fallible<Vec<QueueInfo>> {
        let list = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let backlogs = if counted { tx.backlogs().await? } else { HashMap::new() };
            let (lanes, set) = (tx.all_lanes().await?, tx.queues().await?);
            let mut running = HashMap::<i64, u64>::new();
            for lane in tx.running_lanes().await? {
                *running.entry(lane.id).or_default() += 1;
            }
            tx.commit().await?;

            let mut queues = BTreeMap::<String, QueueInfo>::new();
            for (name, lane) in lanes.iter().filter_map(|lane| Some((lane.named_queue()?, lane.id)))
            {
                let (queue, backlog) = (
                    queues.entry(name).or_default(),
                    backlogs.get(&lane).copied().unwrap_or_default(),
                );
                queue.due += backlog.due;
                queue.later += backlog.later;
                queue.running += running.get(&lane).unwrap_or(&0);
                let oldest = backlog.oldest.filter(|_| backlog.due > 0);
                queue.oldest_due_at = queue.oldest_due_at.into_iter().chain(oldest).min();
            }
            for Queue { name, paused_at, limit, .. } in set {
                let queue = queues.entry(name).or_default();
                (queue.paused, queue.limit) = (paused_at.is_some(), limit);
            }
            Ok(queues.into_iter().map(|(name, queue)| QueueInfo { name, ..queue }).collect())
        });
        list.await
    }

    /// Stops workers from claiming in a queue. Running attempts go on, and so do enqueues. Says
    /// whether that was a change.
    ///
    /// # Errors
    ///
    /// If the name is malformed, or the database fails.
    pub async fn pause_queue(&self, name: &str) -> Result<bool, RuntimeError> {
        self.change_queue(name, "queue.paused", |queue, now| {
            queue.paused_at = queue.paused_at.or(Some(now))
        })
        .await
    }

    /// Undoes [`pause_queue`](Self::pause_queue).
    ///
    /// # Errors
    ///
    /// If the name is malformed, or the database fails.
    pub async fn resume_queue(&self, name: &str) -> Result<bool, RuntimeError> {
        self.change_queue(name, "queue.resumed", |queue, _| queue.paused_at = None).await
    }

    /// Sets a queue's limit, or removes it with [`Limit::none`]. It is stored, so every worker obeys
    /// it from its next claim on, whatever binary it is. Says whether that was a change.
    ///
    /// # Errors
    ///
    /// If the name or the limit is malformed, or the database fails.
    pub async fn limit_queue(&self, name: &str, limit: Limit) -> Result<bool, RuntimeError> {
        let limit = Some(limit.check()?).filter(|limit| *limit != Limit::none());
        self.change_queue(name, "queue.limited", move |queue, _| queue.limit = limit).await
    }

    async fn change_queue(
        &self,
        name: &str,
        event: &'static str,
        change: impl FnOnce(&mut Queue, DateTime<Utc>) + Send + 'static,
    ) -> Fallible<bool> {
        Name::Queue.check(name)?;
        let name = name.to_owned();
        let change = self.store().run(|store| async move {
            let mut tx = store.write().await?;
            let mut queue = tx.lock_queue(&name).await?;
            let before = (queue.paused_at, queue.limit);
            change(&mut queue, tx.now());
            let changed = before != (queue.paused_at, queue.limit);
            tx.save_queue(&queue).await?;
            if changed {
                tx.note_queue_event(&queue, event).await?;
            }
            tx.commit().await.map(|()| changed)
        });
        change.await
    }

    /// Up to `limit` of the changes that have been made to a queue, newest first.
    ///
    /// # Errors
    ///
    /// If the name is malformed, or the database fails.
    pub async fn queue_history(
        &self,
        name: &str,
        limit: usize,
    ) -> Result<Vec<QueueEvent>, RuntimeError> {
        Name::Queue.check(name)?;
        let name = name.to_owned();
        let history = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let events = tx.queue_events(&name, limit).await?;
            tx.commit().await.map(|()| events)
        });
        history.await
    }

    /// The workers that are running, and those that have gone silent within the last hour.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>, RuntimeError> {
        let list = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let (mut workers, leases) = (tx.workers().await?, tx.open_leases().await?);
            for worker in &mut workers {
                let held = leases.iter().filter(|lease| lease.owner == worker.owner);
                worker.running = held.map(|lease| lease.members.len() as u32).sum();
            }
            tx.commit().await.map(|()| workers)
        });
        list.await
    }
}

impl View {
    /// Like [`Client::queues`] with every backlog left at nothing, which makes it quick.
    pub async fn queues_uncounted(&self) -> Fallible<Vec<QueueInfo>> {
        self.0.list_queues(false).await
    }

    /// The names of the queues that anything has ever been enqueued in.
    pub async fn used_queues(&self) -> Fallible<Vec<String>> {
        let list = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let lanes = tx.all_lanes().await?;
            tx.commit().await.map(|()| lanes.iter().filter_map(|lane| lane.named_queue()).collect())
        });
        list.await
    }
}
