//! The span of each schedule from which runs have been purged, so that a backfill does not repeat them.
//!
//! A span outlives its schedule, which may be made again under the same name.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::{DateTime, Utc};

use super::Tx;
use super::sql::{sql, table};
use crate::error::Fallible;

impl Tx<'_> {
    /// Widens, for each schedule, the span in which a purge has deleted slots that ran.
    pub(super) async fn note_purged(
        &mut self,
        slots: impl Iterator<Item = (&str, DateTime<Utc>)>,
    ) -> Fallible<()> {
        let mut spans = BTreeMap::new();
        for (name, at) in slots {
            let (first, last) = spans.entry(name).or_insert((at, at));
            (*first, *last) = (at.min(*first), at.max(*last));
        }
        let rows = table(&spans)
            .column("name", |it| *it.0)
            .column("first_at", |it| it.1.0)
            .column("last_at", |it| it.1.1);
        let widen = sql(
            "INSERT INTO blackops.purged_slots AS p (namespace, schedule_name, first_at, last_at)
             SELECT ?, r.* FROM ? r WHERE true
             ON CONFLICT (schedule_name, namespace) DO UPDATE SET
                 first_at = {least}[min](p.first_at, excluded.first_at),
                 last_at = {greatest}[max](p.last_at, excluded.last_at)",
        );
        self.execute(widen.bind(self.namespace()).table(rows)).await
    }

    /// The span in which a slot without a record may have run all the same.
    pub(crate) async fn purged_span(
        &mut self,
        name: &str,
    ) -> Fallible<Option<RangeInclusive<DateTime<Utc>>>> {
        let span = sql("SELECT first_at, last_at FROM blackops.purged_slots
                        WHERE schedule_name = ? AND namespace = ?");
        let span = span.bind(name).bind(self.namespace());
        Ok(self.fetch(span, |row| Ok(row.get()?..=row.get()?)).await?.pop())
    }
}
