//! Deleting history.

use std::collections::HashSet;

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::search::Receipt;
use super::sql::{sql, table};
use crate::context::ScheduleContext;
use crate::error::Fallible;
use crate::id::OperationId;

/// Keeps the rows `r` whose operation exists, and has not ended.
pub(super) const UNFINISHED: &str = "
    AND (SELECT 1 FROM blackops.operations WHERE id = r.operation_id) IS NOT NULL
    AND (SELECT 1 FROM blackops.attempts WHERE operation_id = r.operation_id AND retry_at IS NULL) IS NULL";

impl Tx<'_> {
    /// The next operations in order of id, of any namespace.
    pub(crate) async fn receipts_after(
        &mut self,
        after: OperationId,
        limit: usize,
    ) -> Fallible<Vec<Receipt>> {
        let next = sql(Receipt::SELECT).then("WHERE id > ? ORDER BY id LIMIT ?");
        self.fetch(next.bind(after).bind(limit), Receipt::read).await
    }

    /// Keeps operations from being purged, or retried, until the commit. Gives those that exist.
    pub(crate) async fn lock_operations(
        &mut self,
        ids: Vec<OperationId>,
    ) -> Fallible<Vec<OperationId>> {
        let lock = sql("SELECT id FROM blackops.operations WHERE id IN ? ORDER BY id {FOR UPDATE}");
        self.fetch(lock.list(ids), Row::get).await
    }

    /// Those of `ids` that an idempotency key names.
    pub(crate) async fn keyed(&mut self, ids: &[OperationId]) -> Fallible<HashSet<OperationId>> {
        let keyed = sql("SELECT operation_id FROM blackops.keys WHERE operation_id IN ?");
        Ok(self.fetch(keyed.list(ids.iter().copied()), Row::get).await?.into_iter().collect())
    }

    /// Those of `ids` that an unfinished operation names as its cause or its root.
    pub(crate) async fn needed_by_descendants(
        &mut self,
        ids: &[OperationId],
    ) -> Fallible<HashSet<OperationId>> {
        let needed =
            sql("SELECT DISTINCT ancestor_id FROM blackops.links r WHERE ancestor_id IN ?")
                .then(UNFINISHED);
        Ok(self.fetch(needed.list(ids.iter().copied()), Row::get).await?.into_iter().collect())
    }

    pub(crate) async fn delete_keys_of(&mut self, ids: Vec<OperationId>) -> Fallible<()> {
        self.execute(sql("DELETE FROM blackops.keys WHERE operation_id IN ?").list(ids)).await
    }

    /// Deletes operations, and the occurrences that they were issued for.
    pub(crate) async fn delete_operations(
        &mut self,
        ids: &[OperationId],
        slots: &[ScheduleContext],
    ) -> Fallible<()> {
        let deletes = [
            "DELETE FROM blackops.operations WHERE id IN ?",
            "DELETE FROM blackops.attempts WHERE operation_id IN ?",
            "DELETE FROM blackops.events WHERE operation_id IN ?",
            "DELETE FROM blackops.links WHERE ancestor_id IN ?",
            "DELETE FROM blackops.history WHERE operation_id IN ?",
            "DELETE FROM blackops.letters WHERE operation_id IN ?",
        ];
        self.execute_all(deletes.map(|delete| sql(delete).list(ids.iter().copied())).into())
            .await?;

        self.note_purged(slots.iter().map(|slot| (slot.name(), slot.scheduled_at()))).await?;
        let slots = table(slots)
            .column("name", ScheduleContext::name)
            .column("at", ScheduleContext::scheduled_at);
        let delete = match self.store.is_postgres() {
            true => sql("DELETE FROM blackops.schedule_occurrences WHERE pending_id IS NULL AND ctid = ANY (ARRAY(
                             SELECT (SELECT ctid FROM blackops.schedule_occurrences
                                     WHERE (schedule_name, scheduled_at, namespace) = (r.name, r.at, ?)) FROM ? r))"),
            false => sql("DELETE FROM blackops.schedule_occurrences WHERE pending_id IS NULL
                          AND (schedule_name, scheduled_at, namespace) IN (SELECT name, at, ? FROM ? r)"),
        };
        self.execute(delete.bind(self.namespace()).table(slots)).await
    }

    /// The next schedules in order of name, each with whether it has a skipped slot up to `cutoff`.
    pub(crate) async fn schedules_after(
        &mut self,
        after: &str,
        cutoff: DateTime<Utc>,
        limit: usize,
    ) -> Fallible<Vec<(String, bool)>> {
        let names = sql("SELECT schedule_name, (
                             SELECT 1 FROM blackops.schedule_occurrences
                             WHERE schedule_name = s.schedule_name AND scheduled_at <= ?
                               AND namespace = s.namespace AND operation_id IS NULL LIMIT 1) IS NOT NULL
                         FROM blackops.schedule_states s WHERE schedule_name > ? AND namespace = ?
                         ORDER BY schedule_name LIMIT ?");
        let names = names.bind(cutoff).bind(after).bind(self.namespace()).bind(limit);
        self.fetch(names, |row| Ok((row.get()?, row.get()?))).await
    }

    /// The next slots of a schedule that were skipped, and recorded before `cutoff`.
    pub(crate) async fn old_skips(
        &mut self,
        name: &str,
        after: DateTime<Utc>,
        cutoff: DateTime<Utc>,
        limit: usize,
    ) -> Fallible<Vec<DateTime<Utc>>> {
        let skips = sql("SELECT scheduled_at FROM blackops.schedule_occurrences
                         WHERE schedule_name = ? AND scheduled_at > ? AND scheduled_at <= ? AND namespace = ?
                           AND evaluated_at <= ? AND operation_id IS NULL ORDER BY scheduled_at LIMIT ?");
        let skips = skips.bind(name).bind(after).bind(cutoff).bind(self.namespace()).bind(cutoff);
        self.fetch(skips.bind(limit), Row::get).await
    }

    pub(crate) async fn delete_skips(
        &mut self,
        name: &str,
        slots: Vec<DateTime<Utc>>,
    ) -> Fallible<()> {
        let delete = sql("DELETE FROM blackops.schedule_occurrences
                          WHERE schedule_name = ? AND scheduled_at IN ? AND namespace = ? AND operation_id IS NULL");
        self.execute(delete.bind(name).list(slots).bind(self.namespace())).await
    }
}
