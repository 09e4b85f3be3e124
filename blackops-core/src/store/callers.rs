//! The runs that have made a call or attached to it.

use std::collections::{BTreeMap, HashSet};

use super::Tx;
use super::column::Row;
use super::purge::UNFINISHED;
use super::sql::{Sql, sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::service::CallId;

/// A run's part in a call.
#[derive(Clone, Copy)]
pub(crate) struct Stake {
    pub correlation_id: OperationId,
    /// It has not been cancelled.
    pub attached: bool,
    /// It wants a letter at the end.
    pub waits: bool,
}

pub(crate) type Stakes = BTreeMap<(CallId, OperationId), Stake>;

pub(super) fn insert(stakes: &Stakes) -> Sql<'_> {
    let rows = table(stakes)
        .column("call_id", |((call, _), _)| *call)
        .column("operation_id", |((_, run), _)| *run)
        .column("correlation_id", |(_, it)| it.correlation_id)
        .column("attached", |(_, it)| it.attached)
        .column("waits", |(_, it)| it.attached && it.waits);
    sql("INSERT INTO blackops.callers AS c (call_id, operation_id, correlation_id, attached, waits) SELECT * FROM ? r")
        .table(rows)
}

pub(super) fn listeners<'a>(calls: impl Iterator<Item = CallId>) -> Sql<'a> {
    sql("SELECT call_id, operation_id FROM blackops.callers WHERE call_id IN ? AND waits")
        .list(calls)
}

impl Tx<'_> {
    /// A run that waits goes on doing so until it leaves.
    pub(crate) async fn save_stakes(&mut self, stakes: &Stakes) -> Fallible<()> {
        let upsert = insert(stakes).then(
            " WHERE true ON CONFLICT (call_id, operation_id) DO UPDATE
            SET attached = excluded.attached, waits = excluded.attached AND (c.waits OR excluded.waits)",
        );
        self.execute(upsert).await
    }

    /// The runs that wait for any of these calls, which are locked.
    pub(crate) async fn listeners(
        &mut self,
        calls: impl Iterator<Item = CallId>,
    ) -> Fallible<Vec<OperationId>> {
        self.fetch(listeners(calls), |row| row.get::<CallId>().and_then(|_| row.get())).await
    }

    /// Those of `calls` that every run has left.
    pub(crate) async fn deserted(&mut self, calls: Vec<CallId>) -> Fallible<Vec<CallId>> {
        let deserted = sql("SELECT id FROM ? r
            WHERE (SELECT 1 FROM blackops.callers WHERE call_id = r.id AND attached LIMIT 1) IS NULL");
        self.fetch(deserted.table(table(calls).column("id", |id| id)), Row::get).await
    }

    /// Those of `calls` that an unfinished run has had a part in.
    pub(crate) async fn needed_by_callers(
        &mut self,
        calls: &[CallId],
    ) -> Fallible<HashSet<CallId>> {
        let needed = sql("SELECT DISTINCT call_id FROM blackops.callers r WHERE call_id IN ?")
            .then(UNFINISHED);
        Ok(self.fetch(needed.list(calls.iter().copied()), Row::get).await?.into_iter().collect())
    }
}
