//! The list of workers. It is for people only: leases alone decide who holds work.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::sql::sql;
use crate::clock;
use crate::error::Fallible;

/// How often a worker says that it is there.
pub(crate) const PRESENCE_INTERVAL: Duration = Duration::from_secs(10);

/// How long one that has gone silent stays on the list.
const REMEMBERED_FOR: Duration = Duration::from_secs(60 * 60);

/// A worker that is running, or was until lately.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// New at each start.
    pub id: Uuid,
    /// Its host's name.
    pub host: String,
    /// Its process id.
    pub pid: u32,
    /// The queues that it serves. Empty for all of them.
    pub queues: Vec<String>,
    /// The types that it can run.
    pub types: Vec<String>,
    /// How many attempts it may run at once.
    pub concurrency: u32,
    /// How many attempts its process holds.
    pub running: u32,
    /// When it started.
    #[serde(serialize_with = "clock::serialize")]
    pub started_at: DateTime<Utc>,
    /// When it was last heard from.
    #[serde(serialize_with = "clock::serialize")]
    pub seen_at: DateTime<Utc>,
    /// Whether that was within the last 30 seconds.
    pub alive: bool,
    #[serde(skip)]
    pub(crate) owner: Uuid,
}

impl WorkerInfo {
    pub(crate) fn new(
        owner: Uuid,
        queues: Vec<String>,
        types: Vec<String>,
        concurrency: u32,
    ) -> Self {
        let host = whoami::hostname().unwrap_or_default();
        let (id, pid, never) = (Uuid::now_v7(), std::process::id(), DateTime::UNIX_EPOCH);
        Self {
            id,
            host,
            pid,
            queues,
            types,
            concurrency,
            running: 0,
            started_at: never,
            seen_at: never,
            alive: true,
            owner,
        }
    }
}

impl Tx<'_> {
    pub(crate) async fn show_worker(&mut self, worker: &WorkerInfo) -> Fallible<()> {
        let [queues, types] =
            [&worker.queues, &worker.types].map(|it| serde_json::to_string(it).unwrap_or_default());
        let upsert = sql(
            "INSERT INTO blackops.workers (id, owner, started_at, seen_at, pid, concurrency, namespace, host, queues, types)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at",
        );
        let upsert = upsert
            .bind(worker.id)
            .bind(worker.owner)
            .now()
            .now()
            .bind(worker.pid)
            .bind(worker.concurrency);
        self.execute(upsert.bind(self.namespace()).bind(&worker.host).bind(&queues).bind(&types))
            .await
    }

    /// Removes one worker, and any that have long been silent.
    pub(crate) async fn forget_worker(&mut self, id: Uuid) -> Fallible<()> {
        let delete = sql("DELETE FROM blackops.workers WHERE id IN (
                              SELECT id FROM blackops.workers WHERE id = ? OR seen_at < ? {FOR UPDATE SKIP LOCKED})");
        self.execute(delete.bind(id).bind(self.now() - REMEMBERED_FOR)).await
    }

    pub(crate) async fn workers(&mut self) -> Fallible<Vec<WorkerInfo>> {
        let now = self.now();
        let select =
            sql("SELECT seen_at, id, host, pid, queues, types, concurrency, started_at, owner
                          FROM blackops.workers WHERE namespace = ? AND seen_at >= ? ORDER BY id");
        let read = |row: &mut Row| {
            let seen_at = row.get()?;
            Ok(WorkerInfo {
                id: row.get()?,
                host: row.get()?,
                pid: row.get()?,
                queues: row.json()?,
                types: row.json()?,
                concurrency: row.get()?,
                running: 0,
                started_at: row.get()?,
                seen_at,
                alive: now < seen_at + 3 * PRESENCE_INTERVAL,
                owner: row.get()?,
            })
        };
        self.fetch(select.bind(self.namespace()).bind(now - REMEMBERED_FOR), read).await
    }
}
