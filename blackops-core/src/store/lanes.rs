//! Lanes: one short id for a namespace, queue, type and priority.

use sha2::{Digest, Sha256};

use super::column::Row;
use super::sql::{Sql, sql, table};
use crate::error::Fallible;
use crate::rules::lifecycle::Strategy;

/// The queue of inline operations, which no worker can name.
const INLINE: &str = "";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lane {
    /// A positive hash of the rest, so that a producer needs no look-up and no commit of its own.
    pub id: i64,
    pub queue: String,
    pub operation_type: String,
    pub priority: i8,
}

impl Lane {
    pub(crate) fn new(namespace: &str, queue: &str, operation_type: &str, priority: i8) -> Self {
        let hash = Sha256::digest(format!("{namespace}/{queue}/{operation_type}/{priority}"));
        let id = hash.iter().take(8).fold(0u64, |id, byte| id << 8 | u64::from(*byte));
        let id = (id >> 1).max(1).cast_signed();
        Self { id, queue: queue.into(), operation_type: operation_type.into(), priority }
    }

    pub(crate) fn inline(namespace: &str, operation_type: &str) -> Self {
        Self::new(namespace, INLINE, operation_type, 0)
    }

    pub(crate) fn strategy(&self) -> Strategy {
        if self.queue == INLINE { Strategy::Inline } else { Strategy::Deferred }
    }

    /// Reads `id, queue, type, priority`.
    pub(super) fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            id: row.get()?,
            queue: row.get()?,
            operation_type: row.get()?,
            priority: row.get()?,
        })
    }
}

/// Stores those of `lanes` that are new, in one order so that two writers cannot deadlock.
pub(super) fn insert<'a>(namespace: &'a str, lanes: impl Iterator<Item = &'a Lane>) -> Sql<'a> {
    let lanes: std::collections::BTreeMap<_, _> = lanes.map(|lane| (lane.id, lane)).collect();
    let rows = table(lanes.into_values())
        .column("id", |lane| lane.id)
        .column("queue", |lane| &lane.queue)
        .column("type", |lane| &lane.operation_type)
        .column("priority", |lane| lane.priority);
    sql("INSERT INTO blackops.lanes (namespace, id, queue, type, priority)
         SELECT ?, r.* FROM ? r WHERE true ON CONFLICT DO NOTHING")
    .bind(namespace)
    .table(rows)
}

impl super::Tx<'_> {
    /// Those of `ids` that are in this namespace.
    pub(crate) async fn lanes(
        &mut self,
        ids: impl Iterator<Item = i64>,
    ) -> Fallible<std::collections::HashMap<i64, Lane>> {
        let ids: std::collections::HashSet<_> = ids.collect();
        let lanes = sql(
            "SELECT id, queue, type, priority FROM blackops.lanes WHERE id IN ? AND namespace = ?",
        );
        let lanes = self.fetch(lanes.list(ids).bind(self.namespace()), Lane::read).await?;
        Ok(lanes.into_iter().map(|lane| (lane.id, lane)).collect())
    }
}
