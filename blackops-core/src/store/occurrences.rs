//! The record of the slots of schedules. `pending.rs` moves those that have not ended.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::Tx;
use super::column::Row;
use super::sql::{Sql, sql, table};
use crate::clock;
use crate::context::SlotSource;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::State;
use crate::rules::skip::SkipCategory;

const CLAIMED_OR_CANCELLED: &str = "AND state IN ('claimed', 'cancelled') ";

/// One slot of a schedule, and what became of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Occurrence {
    /// The slot.
    #[serde(serialize_with = "clock::serialize")]
    pub scheduled_at: DateTime<Utc>,
    /// When a run recorded it.
    #[serde(serialize_with = "clock::serialize")]
    pub evaluated_at: DateTime<Utc>,
    /// A deferred occurrence stays `Accepted` until its operation ends.
    pub state: State,
    /// Why it was skipped, rejected or failed.
    pub category: Option<String>,
    /// `None` for a skipped slot.
    pub operation_id: Option<OperationId>,
    /// When its operation passed validation and authorization.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub accepted_at: Option<DateTime<Utc>>,
    /// The operation that had not ended, for a slot skipped as an overlap.
    pub blocked_by: Option<OperationId>,
    /// Whether the slot came, was triggered or was backfilled.
    pub source: SlotSource,
    /// The state of the skip whose row a backfill took over.
    pub took_over: Option<State>,
}

impl Occurrence {
    const COLUMNS: &str = "scheduled_at, evaluated_at, state, category, operation_id, accepted_at, blocked_by, source, took_over ";

    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            scheduled_at: row.get()?,
            evaluated_at: row.get()?,
            state: row.get()?,
            category: row.get()?,
            operation_id: row.get()?,
            accepted_at: row.get()?,
            blocked_by: row.get()?,
            source: row.get()?,
            took_over: row.get()?,
        })
    }
}

/// A slot that will not run.
#[derive(Clone, Copy)]
pub(crate) struct Skip<'a> {
    pub schedule: &'a str,
    pub scheduled_at: DateTime<Utc>,
    pub category: SkipCategory,
    pub source: SlotSource,
    pub blocked_by: Option<OperationId>,
}

impl<'s> Tx<'s> {
    /// Records skips, and gives the schedule and category of each that was not on record already.
    pub(crate) async fn skip(
        &mut self,
        skips: &[Skip<'_>],
    ) -> Fallible<Vec<(String, SkipCategory)>> {
        let rows = table(skips)
            .column("name", |skip| skip.schedule)
            .column("scheduled_at", |skip| skip.scheduled_at)
            .column("state", |skip| skip.category.state())
            .column("category", |skip| skip.category)
            .column("blocked_by", |skip| skip.blocked_by)
            .column("source", |skip| skip.source);
        let insert = sql("INSERT INTO blackops.schedule_occurrences
                 (namespace, evaluated_at, schedule_name, scheduled_at, state, category, blocked_by, source)
             SELECT ?, ?, r.* FROM ? r WHERE true ON CONFLICT DO NOTHING RETURNING schedule_name, category");
        let insert = insert.bind(self.namespace()).now().table(rows);
        self.fetch(insert, |row| Ok((row.get()?, row.get()?))).await
    }

    /// A schedule's newest occurrences, newest first.
    pub(crate) async fn occurrences(
        &mut self,
        name: &str,
        limit: usize,
    ) -> Fallible<Vec<Occurrence>> {
        let history = sql("SELECT ").then(Occurrence::COLUMNS).then(
            "FROM blackops.schedule_occurrences WHERE schedule_name = ? AND namespace = ?
             ORDER BY scheduled_at DESC LIMIT ?",
        );
        self.fetch(history.bind(name).bind(self.namespace()).bind(limit), Occurrence::read).await
    }

    /// A schedule's occurrences from `first` to `last`, in order.
    pub(crate) async fn occurrences_between(
        &mut self,
        name: &str,
        first: DateTime<Utc>,
        last: DateTime<Utc>,
    ) -> Fallible<Vec<Occurrence>> {
        let between = sql("SELECT ").then(Occurrence::COLUMNS).then(
            "FROM blackops.schedule_occurrences WHERE schedule_name = ? AND namespace = ?
               AND scheduled_at >= ? AND scheduled_at <= ? ORDER BY scheduled_at",
        );
        let between = between.bind(name).bind(self.namespace()).bind(first).bind(last);
        self.fetch(between, Occurrence::read).await
    }

    /// The newest occurrence of each schedule that has one before `end`.
    pub(crate) async fn last_occurrences(
        &mut self,
        names: &[&str],
        end: DateTime<Utc>,
    ) -> Fallible<HashMap<String, Occurrence>> {
        let newest = "WHERE schedule_name = r.name AND namespace = ? AND scheduled_at < ?
                      ORDER BY scheduled_at DESC LIMIT 1)";
        let last = sql("SELECT r.name, ")
            .then(Occurrence::COLUMNS)
            .then(match self.store.is_postgres() {
                true => "FROM ? r CROSS JOIN LATERAL (SELECT * FROM blackops.schedule_occurrences ",
                false => {
                    "FROM ? r CROSS JOIN blackops.schedule_occurrences
                          WHERE (schedule_name, scheduled_at, namespace) = (
                              SELECT schedule_name, scheduled_at, namespace
                              FROM blackops.schedule_occurrences "
                }
            })
            .then(newest)
            .then("{ o}");
        let last = last.table(table(names).column("name", |name| *name)).bind(self.namespace());
        let last =
            self.fetch(last.bind(end), |row| Ok((row.get()?, Occurrence::read(row)?))).await?;
        Ok(last.into_iter().collect())
    }

    /// Forgets the skips of these schedules from `start` on, and gives their number.
    pub(crate) async fn forget_skips_from(
        &mut self,
        names: &[&str],
        start: DateTime<Utc>,
    ) -> Fallible<usize> {
        let delete = self.slots_from("DELETE", names, start);
        let delete = delete.then("AND operation_id IS NULL RETURNING 1");
        Ok(self.fetch(delete, |_| Ok(())).await?.len())
    }

    /// The operations of these schedules' slots from `start` on that are only claimed, or were cancelled.
    pub(crate) async fn claimed_or_cancelled_from(
        &mut self,
        names: &[&str],
        start: DateTime<Utc>,
    ) -> Fallible<Vec<OperationId>> {
        let select = self.slots_from("SELECT operation_id", names, start);
        self.fetch(select.then(CLAIMED_OR_CANCELLED), Row::get).await
    }

    /// Forgets the slots of `ids`, which [`Self::claimed_or_cancelled_from`] gave.
    pub(crate) async fn forget_slots_from(
        &mut self,
        names: &[&str],
        start: DateTime<Utc>,
        ids: Vec<OperationId>,
    ) -> Fallible<()> {
        let delete = self.slots_from("DELETE", names, start).then(CLAIMED_OR_CANCELLED);
        self.execute(delete.then("AND operation_id IN ?").list(ids)).await
    }

    fn slots_from<'a>(&self, verb: &'static str, names: &[&'a str], start: DateTime<Utc>) -> Sql<'a>
    where
        's: 'a,
    {
        let slots = sql(verb).then(
            " FROM blackops.schedule_occurrences
             WHERE schedule_name IN ? AND namespace = ? AND scheduled_at >= ? ",
        );
        slots.list(names.iter().copied()).bind(self.namespace()).bind(start)
    }
}
