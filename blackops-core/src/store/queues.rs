//! What operators have set on queues. A queue has a row only while it is paused or limited.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::leases::Member;
use super::sql::sql;
use crate::clock;
use crate::error::Fallible;
use crate::rules::limit::{Limit, Starts};

#[derive(Clone, Debug, Default)]
pub(crate) struct Queue {
    pub name: String,
    pub paused_at: Option<DateTime<Utc>>,
    pub limit: Option<Limit>,
    pub starts: Starts,
    /// The claims that may still count against the limit. Settling does not touch this row; the
    /// next claim finds out which have ended.
    pub started: Vec<Member>,
}

const COLUMNS: &str = "name, paused_at, coalesce(limits, 'null'), starts, started";

impl Queue {
    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            name: row.get()?,
            paused_at: row.get()?,
            limit: row.json()?,
            starts: row.json()?,
            started: Member::unpack_all(&row.get::<Vec<u8>>()?),
        })
    }
}

/// Something that an operator did to a queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueueEvent {
    /// `queue.paused`, `queue.resumed` or `queue.limited`.
    pub event: String,
    /// By the database's clock.
    #[serde(serialize_with = "clock::serialize")]
    pub occurred_at: DateTime<Utc>,
    /// The queue's limit afterwards.
    pub limit: Option<Limit>,
}

/// How many operations wait in a lane.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backlog {
    pub due: u64,
    pub later: u64,
    pub oldest: Option<DateTime<Utc>>,
}

impl Tx<'_> {
    pub(crate) async fn queues(&mut self) -> Fallible<Vec<Queue>> {
        let all = sql("SELECT ").then(COLUMNS).then(" FROM blackops.queues WHERE namespace = ?");
        self.fetch(all.bind(self.namespace()), Queue::read).await
    }

    /// Locks a queue's row, making one if need be. Follow it with [`save_queue`](Self::save_queue).
    pub(crate) async fn lock_queue(&mut self, name: &str) -> Fallible<Queue> {
        let lock = sql("INSERT INTO blackops.queues AS q (namespace, name, starts, started) VALUES (?, ?, ?, ?)
                        ON CONFLICT (namespace, name) DO UPDATE SET starts = q.starts RETURNING ");
        let lock = lock.then(COLUMNS).bind(self.namespace()).bind(name).bind("[]").bytes(&[]);
        Ok(self.fetch(lock, Queue::read).await?.pop().unwrap_or_default())
    }

    pub(crate) async fn save_queue(&mut self, queue: &Queue) -> Fallible<()> {
        let limit = queue.limit.and_then(|limit| serde_json::to_string(&limit).ok());
        let starts = serde_json::to_string(&queue.starts).unwrap_or_default();
        let started = Member::pack_all(&queue.started);
        let change = match (queue.paused_at, &limit) {
            (None, None) => sql("DELETE FROM blackops.queues"),
            _ => {
                sql("UPDATE blackops.queues SET paused_at = ?, limits = ?, starts = ?, started = ?")
                    .bind(queue.paused_at)
                    .bind(limit.as_ref())
                    .bind(&starts)
                    .bytes(&started)
            }
        };
        self.execute(
            change
                .then(" WHERE namespace = ? AND name = ?")
                .bind(self.namespace())
                .bind(&queue.name),
        )
        .await
    }

    pub(crate) async fn note_queue_event(&mut self, queue: &Queue, event: &str) -> Fallible<()> {
        let limit = serde_json::to_string(&queue.limit).unwrap_or_default();
        let insert = sql(
            "INSERT INTO blackops.queue_events (id, occurred_at, namespace, queue, event, limits)
                          VALUES (?, ?, ?, ?, ?, ?)",
        );
        let insert = insert.bind(Uuid::now_v7()).now().bind(self.namespace());
        self.news.survey = true;
        self.execute(insert.bind(&queue.name).bind(event).bind(&limit)).await
    }

    /// Newest first.
    pub(crate) async fn queue_events(
        &mut self,
        name: &str,
        limit: usize,
    ) -> Fallible<Vec<QueueEvent>> {
        let events = sql("SELECT event, occurred_at, limits FROM blackops.queue_events
                          WHERE namespace = ? AND queue = ? ORDER BY occurred_at DESC, id DESC LIMIT ?");
        let read = |row: &mut Row| {
            Ok(QueueEvent { event: row.get()?, occurred_at: row.get()?, limit: row.json()? })
        };
        self.fetch(events.bind(self.namespace()).bind(name).bind(limit), read).await
    }

    /// By lane, with those that are parked at a gate.
    pub(crate) async fn backlogs(&mut self) -> Fallible<HashMap<i64, Backlog>> {
        let backlogs = sql(
            "SELECT abs(lane), count(*) FILTER (WHERE due_at <= ?), count(*) FILTER (WHERE due_at > ?), min(due_at)
             FROM (SELECT lane, due_at FROM blackops.ready
                   UNION ALL SELECT lane, due_at FROM blackops.tickets WHERE state = 'parked') w
             GROUP BY abs(lane)",
        );
        let read = |row: &mut Row| {
            Ok((row.get()?, Backlog { due: row.get()?, later: row.get()?, oldest: row.get()? }))
        };
        Ok(self.fetch(backlogs.now().now(), read).await?.into_iter().collect())
    }
}
