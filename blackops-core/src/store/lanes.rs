//! Lanes: one short id for a namespace, queue, type and priority.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::column::Row;
use super::sql::{Sql, sql, table};
use super::{Store, Tx};
use crate::error::Fallible;
use crate::hash::short_hash;
use crate::id::OperationId;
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
    /// Its operations have a limit by key, so a claim must pass their gates.
    pub gated: bool,
    pub workflow: bool,
}

impl Lane {
    pub(crate) fn new(
        namespace: &str,
        queue: &str,
        operation_type: &str,
        priority: i8,
        gated: bool,
        workflow: bool,
    ) -> Self {
        let id = short_hash(&[
            namespace,
            queue,
            operation_type,
            &format!("{priority} {gated} {workflow}"),
        ]);
        Self {
            id,
            queue: queue.into(),
            operation_type: operation_type.into(),
            priority,
            gated,
            workflow,
        }
    }

    pub(crate) fn inline(namespace: &str, operation_type: &str) -> Self {
        Self::new(namespace, INLINE, operation_type, 0, false, false)
    }

    pub(crate) fn strategy(&self) -> Strategy {
        if self.queue == INLINE { Strategy::Inline } else { Strategy::Deferred }
    }

    /// `None` for inline operations.
    pub(crate) fn named_queue(&self) -> Option<String> {
        (self.queue != INLINE).then(|| self.queue.clone())
    }

    /// Reads `id, queue, type, priority, gated, workflow`.
    pub(super) fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            id: row.get()?,
            queue: row.get()?,
            operation_type: row.get()?,
            priority: row.get()?,
            gated: row.get()?,
            workflow: row.get()?,
        })
    }
}

/// Stores those of `lanes` that are new, in one order so that two writers cannot deadlock.
pub(super) fn insert<'a>(namespace: &'a str, lanes: impl Iterator<Item = &'a Lane>) -> Sql<'a> {
    let lanes: BTreeMap<_, _> = lanes.map(|lane| (lane.id, lane)).collect();
    let rows = table(lanes.into_values())
        .column("id", |lane| lane.id)
        .column("queue", |lane| &lane.queue)
        .column("type", |lane| &lane.operation_type)
        .column("priority", |lane| lane.priority)
        .column("gated", |lane| lane.gated)
        .column("workflow", |lane| lane.workflow);
    sql("INSERT INTO blackops.lanes (namespace, id, queue, type, priority, gated, workflow)
         SELECT ?, r.* FROM ? r WHERE true ON CONFLICT DO NOTHING")
    .bind(namespace)
    .table(rows)
}

const SELECT: &str =
    "SELECT id, queue, type, priority, gated, workflow FROM blackops.lanes WHERE namespace = ? ";

impl Store {
    /// Whether this process has ever seen the lane committed.
    pub(crate) fn has_committed(&self, lane: &Lane) -> bool {
        self.shared.confirmed_lanes.lock().contains_key(&lane.id)
    }
}

impl Tx<'_> {
    /// Those of `ids` that are in this namespace.
    pub(crate) async fn lanes(
        &mut self,
        ids: impl Iterator<Item = i64>,
    ) -> Fallible<HashMap<i64, Lane>> {
        let ids: HashSet<_> = ids.collect();
        let lanes = sql(SELECT).then("AND id IN ?").bind(self.namespace()).list(ids);
        Ok(self.fetch(lanes, Lane::read).await?.into_iter().map(|lane| (lane.id, lane)).collect())
    }

    /// The lane of each of these operations that is in this namespace.
    pub(crate) async fn lanes_of(
        &mut self,
        ids: Vec<OperationId>,
    ) -> Fallible<HashMap<OperationId, Lane>> {
        let lanes = sql("SELECT o.id, l.id, queue, type, priority, gated, workflow
            FROM blackops.operations o CROSS JOIN {LATERAL (SELECT * FROM }blackops.lanes l
            WHERE l.id = o.lane AND namespace = ? {OFFSET 0) l WHERE}[AND] o.id IN ?");
        let read = |row: &mut Row| Ok((row.get()?, Lane::read(row)?));
        Ok(self.fetch(lanes.bind(self.namespace()).list(ids), read).await?.into_iter().collect())
    }

    pub(crate) async fn lane_of(&mut self, id: OperationId) -> Fallible<Option<Lane>> {
        Ok(self.lanes_of(vec![id]).await?.remove(&id))
    }

    pub(crate) async fn all_lanes(&mut self) -> Fallible<Vec<Lane>> {
        self.fetch(sql(SELECT).bind(self.namespace()), Lane::read).await
    }

    /// Those of `lanes` that this process has not seen committed lately, once each. Not trusting the
    /// memory for long lets a producer outlive a database that is dropped and made again.
    pub(super) fn unconfirmed<'a>(
        &mut self,
        lanes: impl Iterator<Item = &'a Lane>,
    ) -> Vec<&'a Lane> {
        let mut lanes: Vec<_> = lanes.collect();
        lanes.dedup_by_key(|lane| lane.id);
        let confirmed = self.store.shared.confirmed_lanes.lock();
        lanes.retain(|lane| {
            confirmed.get(&lane.id).is_none_or(|at| at.elapsed() > Duration::from_millis(100))
        });
        self.stored_lanes.extend(lanes.iter().map(|lane| lane.id));
        lanes
    }

    pub(crate) async fn add_lane(&mut self, lane: &Lane) -> Fallible<()> {
        self.stored_lanes.push(lane.id);
        self.execute(insert(self.namespace(), [lane].into_iter())).await
    }
}
