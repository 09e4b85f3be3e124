//! Chores: what a transaction leaves to a worker, because it must not take the locks itself.

use uuid::Uuid;

use super::Tx;
use super::sql::{sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::word::words;

words! {
    pub(crate) enum Chore {
        /// Cancel a handler whose call has ended without it.
        Stop = "stop",
        /// Wake a run that has been signalled in the application's own transaction.
        Wake = "wake",
        /// End a call that is past its deadline. No row has this one.
        Expire = "expire",
    }
}

impl Chore {
    /// How many a worker does before it goes back to its other work.
    pub(crate) const fn at_once(self) -> usize {
        match self {
            // These are done one by one.
            Self::Stop => 32,
            Self::Wake | Self::Expire => 1000,
        }
    }
}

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

    /// The first chores of each kind, with their ids and operations. Deadlines are of any namespace,
    /// so that they need no particular process.
    pub(crate) async fn chores(&mut self) -> Fallible<Vec<(Chore, Uuid, OperationId)>> {
        let mut chores = sql("SELECT 'expire', id, id FROM (SELECT id FROM blackops.open_calls
            WHERE deadline_at <= ? ORDER BY deadline_at LIMIT ?) overdue")
        .now()
        .bind(Chore::Expire.at_once());
        for chore in [Chore::Stop, Chore::Wake] {
            chores = chores.then(
                " UNION ALL SELECT * FROM (SELECT kind, id, operation_id FROM blackops.chores c
                WHERE kind = ? AND (SELECT namespace FROM blackops.lanes WHERE id = c.lane) = ?
                ORDER BY id LIMIT ?) ours",
            );
            chores = chores.bind(chore).bind(self.namespace()).bind(chore.at_once());
        }
        self.fetch(chores, |row| Ok((row.get()?, row.get()?, row.get()?))).await
    }

    pub(crate) async fn forget_chores(&mut self, chore: Chore, ids: Vec<Uuid>) -> Fallible<()> {
        self.execute(
            sql("DELETE FROM blackops.chores WHERE kind = ? AND id IN ?").bind(chore).list(ids),
        )
        .await
    }
}
