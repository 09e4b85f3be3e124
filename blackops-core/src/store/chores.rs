//! Chores: what a transaction leaves to a worker, because it must not take the locks itself.

use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::sql::{sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::service::CallId;
use crate::word::words;

words! {
    pub(crate) enum Chore {
        /// Cancel a handler whose call has ended without it.
        Stop = "stop",
        /// Wake a run that has been signalled in the application's own transaction.
        Wake = "wake",
    }
}

/// How many of one kind a worker does before it goes back to its other work.
pub(crate) const AT_ONCE: usize = 1000;

impl Tx<'_> {
    /// For operations, each with its lane.
    pub(crate) async fn leave_chores(
        &mut self,
        chore: Chore,
        on: Vec<(OperationId, i64)>,
    ) -> Fallible<()> {
        self.news.survey |= !on.is_empty();
        let rows = table(on)
            .column("id", |_| Uuid::now_v7())
            .column("operation_id", |it| it.0)
            .column("lane", |it| it.1);
        let insert = sql(
            "INSERT INTO blackops.chores (kind, id, operation_id, lane) SELECT ?, r.* FROM ? r",
        );
        self.execute(insert.bind(chore).table(rows)).await
    }

    /// The first chores of a kind: their ids, and their operations.
    pub(crate) async fn chores(&mut self, chore: Chore) -> Fallible<(Vec<Uuid>, Vec<OperationId>)> {
        let chores = sql("SELECT id, operation_id FROM blackops.chores c
            WHERE kind = ? AND (SELECT namespace FROM blackops.lanes WHERE id = c.lane) = ?
            ORDER BY id LIMIT ?");
        let chores = chores.bind(chore).bind(self.namespace()).bind(AT_ONCE);
        let read = |row: &mut Row| Ok((row.get::<Uuid>()?, row.get::<OperationId>()?));
        Ok(self.fetch(chores, read).await?.into_iter().unzip())
    }

    /// The first open calls that are past their deadline. They are of any namespace, so that they
    /// need no particular process.
    pub(crate) async fn overdue_calls(&mut self) -> Fallible<Vec<CallId>> {
        let overdue = sql(
            "SELECT id FROM blackops.open_calls WHERE deadline_at <= ? ORDER BY deadline_at LIMIT ?",
        );
        self.fetch(overdue.now().bind(AT_ONCE), Row::get).await
    }

    /// Whether there is any of those, in the one statement that an idle worker can afford.
    pub(crate) async fn has_chores(&mut self) -> Fallible<bool> {
        let any = sql("SELECT (SELECT min(deadline_at) FROM blackops.open_calls WHERE deadline_at <= ?) IS NOT NULL
            OR (SELECT 1 FROM blackops.chores c WHERE kind > ''
                AND (SELECT namespace FROM blackops.lanes WHERE id = c.lane) = ? LIMIT 1) IS NOT NULL");
        Ok(self.fetch(any.now().bind(self.namespace()), Row::get::<bool>).await? == [true])
    }

    pub(crate) async fn forget_chores(&mut self, chore: Chore, ids: Vec<Uuid>) -> Fallible<()> {
        self.execute(
            sql("DELETE FROM blackops.chores WHERE kind = ? AND id IN ?").bind(chore).list(ids),
        )
        .await
    }
}
