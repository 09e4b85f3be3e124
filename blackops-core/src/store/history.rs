//! The histories of workflows.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::sql::{sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::workflow::{Label, Record};

/// A record, with the lease that it is written under, its run and its number.
pub(crate) type Entry<'a> = (Uuid, OperationId, i64, &'a Record);

impl Tx<'_> {
    /// Adds those of `entries` whose lease still exists, and gives the run of each that it added.
    pub(crate) async fn append_history(
        &mut self,
        entries: Vec<Entry<'_>>,
    ) -> Fallible<Vec<OperationId>> {
        let facts: Vec<_> = entries
            .iter()
            .map(|it| serde_json::to_string(&it.3.fact).unwrap_or_default())
            .collect();
        let mut leases: Vec<_> = entries.iter().map(|entry| entry.0).collect();
        leases.dedup();
        let rows = table(entries.iter().zip(&facts))
            .column("lease", |(it, _)| it.0)
            .column("operation_id", |(it, _)| it.1)
            .column("number", |(it, _)| it.2)
            .column("position", |(it, _)| it.3.position)
            .column("kind", |(it, _)| it.3.label.kind)
            .column("name", |(it, _)| &*it.3.label.name)
            .column("fact", |(_, fact)| fact);
        let insert = sql(
            "INSERT INTO blackops.history (operation_id, number, recorded_at, position, kind, name, fact)
             SELECT operation_id, number, ?, r.position, kind, name, fact FROM ? r
             WHERE lease {= ANY (ARRAY}[IN ](SELECT id FROM blackops.leases WHERE id IN ? {FOR KEY SHARE)})
             RETURNING operation_id",
        );
        self.fetch(insert.now().table(rows).list(leases), Row::get).await
    }

    /// The number that a run's next record would have.
    pub(crate) async fn history_end(&mut self, run: OperationId) -> Fallible<i64> {
        let end = sql(
            "SELECT number + 1 FROM blackops.history WHERE operation_id = ? ORDER BY number DESC LIMIT 1",
        );
        Ok(self.fetch(end.bind(run), Row::get).await?.pop().unwrap_or(0))
    }

    /// For each run, the records of its newest generation from a number on, in order.
    pub(crate) async fn history_from(
        &mut self,
        mut runs: Vec<(OperationId, i64)>,
    ) -> Fallible<Vec<(OperationId, i64, DateTime<Utc>, Record)>> {
        runs.retain(|(_, from)| *from < i64::MAX);
        let runs = table(runs).column("run", |it| it.0).column("first", |it| it.1);
        let history = sql(
            "SELECT operation_id, number, recorded_at, h.position, kind, name, fact
             FROM ? r CROSS JOIN {LATERAL (SELECT * FROM }blackops.history h
             WHERE operation_id = r.run AND number >= (
                 {greatest}[max](r.first, (SELECT max(number) FROM blackops.history WHERE operation_id = r.run) / ? * ?)){ OFFSET 0) h}",
        );
        let read = |row: &mut Row| {
            let (id, number, at, position) = (row.get()?, row.get()?, row.get()?, row.get()?);
            let label = Label { kind: row.get()?, name: row.get::<String>()?.into() };
            Ok((id, number, at, Record { position, label, fact: row.json()? }))
        };
        let mut records = self
            .fetch(history.table(runs).bind(Record::GENERATION).bind(Record::GENERATION), read)
            .await?;
        records.sort_by_key(|(id, number, ..)| (*id, *number));
        Ok(records)
    }
}
