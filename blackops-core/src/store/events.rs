//! The events of an operation that its attempts do not imply.

use std::collections::HashSet;

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::sql::{sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::journal::Event;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Noted {
    pub event: Event,
    pub occurred_at: DateTime<Utc>,
    pub related_id: Option<OperationId>,
}

impl Tx<'_> {
    /// Notes `event` on operations, each with a related one. Gives those that did not have it yet.
    pub(crate) async fn note(
        &mut self,
        event: Event,
        mut on: Vec<(OperationId, Option<OperationId>)>,
    ) -> Fallible<HashSet<OperationId>> {
        on.sort();
        let rows = table(on).column("operation_id", |it| it.0).column("related_id", |it| it.1);
        let insert = sql("INSERT INTO blackops.events (event, occurred_at, operation_id, related_id)
                          SELECT ?, ?, r.* FROM ? r WHERE true ON CONFLICT DO NOTHING RETURNING operation_id");
        Ok(self.fetch(insert.bind(event).now().table(rows), Row::get).await?.into_iter().collect())
    }

    /// Those of `ids` that have `event`.
    pub(crate) async fn having(
        &mut self,
        event: Event,
        ids: Vec<OperationId>,
    ) -> Fallible<HashSet<OperationId>> {
        let having =
            sql("SELECT operation_id FROM blackops.events WHERE operation_id IN ? AND event = ?");
        Ok(self.fetch(having.list(ids).bind(event), Row::get).await?.into_iter().collect())
    }

    pub(crate) async fn events(&mut self, id: OperationId) -> Fallible<Vec<Noted>> {
        let events = sql(
            "SELECT event, occurred_at, related_id FROM blackops.events WHERE operation_id = ?",
        );
        let read = |row: &mut Row| {
            Ok(Noted { event: row.get()?, occurred_at: row.get()?, related_id: row.get()? })
        };
        self.fetch(events.bind(id), read).await
    }
}
