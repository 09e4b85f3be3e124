//! The cursors of schedules, and the record of their slots.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::Tx;
use super::column::Row;
use super::sql::{Sql, sql, table};
use crate::clock;
use crate::context::ScheduleContext;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::State;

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
}

impl Occurrence {
    const COLUMNS: &str =
        "scheduled_at, evaluated_at, state, category, operation_id, accepted_at, blocked_by ";

    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            scheduled_at: row.get()?,
            evaluated_at: row.get()?,
            state: row.get()?,
            category: row.get()?,
            operation_id: row.get()?,
            accepted_at: row.get()?,
            blocked_by: row.get()?,
        })
    }
}

/// An occurrence whose operation has not ended.
#[derive(Clone, Debug)]
pub(crate) struct Pending {
    pub id: OperationId,
    pub schedule: String,
    pub scheduled_at: DateTime<Utc>,
    pub state: State,
    pub operation_type: String,
    pub timezone: String,
    /// When a process took up its admission. `None` once that process has put it down.
    pub held_at: Option<DateTime<Utc>>,
    /// How often its provider or policy could not answer.
    pub failures: u32,
    /// How often a process died while admitting it.
    pub deaths: u32,
    /// The text of the last such failure.
    pub detail: Option<String>,
}

impl Pending {
    const SELECT: &str = "SELECT pending_id, schedule_name, scheduled_at, state, operation_type,
                                 timezone, held_at, failures, deaths, detail
                          FROM blackops.schedule_occurrences
                          WHERE namespace = ? AND pending_id IS NOT NULL ";

    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            id: row.get()?,
            schedule: row.get()?,
            scheduled_at: row.get()?,
            state: row.get()?,
            operation_type: row.get()?,
            timezone: row.get()?,
            held_at: row.get()?,
            failures: row.get()?,
            deaths: row.get()?,
            detail: row.get()?,
        })
    }
}

/// A slot that will not run.
#[derive(Clone, Copy)]
pub(crate) struct Skip<'a> {
    pub schedule: &'a str,
    pub scheduled_at: DateTime<Utc>,
    pub state: State,
    pub category: &'static str,
    pub blocked_by: Option<OperationId>,
}

impl<'s> Tx<'s> {
    pub(crate) async fn cursors(
        &mut self,
        names: &[&str],
    ) -> Fallible<HashMap<String, DateTime<Utc>>> {
        let cursors = sql("SELECT schedule_name, cursor_at FROM blackops.schedule_states
                           WHERE schedule_name IN ? AND namespace = ?");
        self.fetch_cursors(cursors.list(names.iter().copied()).bind(self.namespace())).await
    }

    /// Locks the cursors of `names`, which are sorted so that two runs cannot deadlock. A schedule
    /// that has none gets `initial`.
    pub(crate) async fn lock_cursors(
        &mut self,
        names: &[&str],
        initial: DateTime<Utc>,
    ) -> Fallible<HashMap<String, DateTime<Utc>>> {
        let lock = sql(
            "INSERT INTO blackops.schedule_states AS s (schedule_name, namespace, cursor_at, first_evaluated_at)
             SELECT name, ?, ?, ? FROM ? r WHERE true
             ON CONFLICT (schedule_name, namespace) DO UPDATE SET cursor_at = s.cursor_at
             RETURNING schedule_name, cursor_at",
        );
        let names = table(names).column("name", |name| *name);
        self.fetch_cursors(lock.bind(self.namespace()).bind(initial).now().table(names)).await
    }

    async fn fetch_cursors(
        &mut self,
        statement: Sql<'_>,
    ) -> Fallible<HashMap<String, DateTime<Utc>>> {
        let cursors = self.fetch(statement, |row| Ok((row.get()?, row.get()?))).await?;
        Ok(cursors.into_iter().collect())
    }

    pub(crate) async fn move_cursors(
        &mut self,
        names: Vec<&str>,
        to: DateTime<Utc>,
    ) -> Fallible<()> {
        let update = sql("UPDATE blackops.schedule_states SET cursor_at = ?
                          WHERE schedule_name IN ? AND namespace = ?");
        self.execute(update.bind(to).list(names).bind(self.namespace())).await
    }

    /// Records skips, and gives the state of each that was not on record already.
    pub(crate) async fn skip(&mut self, skips: &[Skip<'_>]) -> Fallible<Vec<State>> {
        let rows = table(skips)
            .column("name", |skip| skip.schedule)
            .column("scheduled_at", |skip| skip.scheduled_at)
            .column("state", |skip| skip.state)
            .column("category", |skip| skip.category)
            .column("blocked_by", |skip| skip.blocked_by);
        let insert = sql("INSERT INTO blackops.schedule_occurrences
                 (namespace, evaluated_at, schedule_name, scheduled_at, state, category, blocked_by)
             SELECT ?, ?, r.* FROM ? r WHERE true ON CONFLICT DO NOTHING RETURNING state");
        self.fetch(insert.bind(self.namespace()).now().table(rows), Row::get).await
    }

    /// Records claims, and gives the ids of those whose slot was not on record already.
    pub(crate) async fn claim_slots(&mut self, claims: &[Pending]) -> Fallible<Vec<OperationId>> {
        let rows = table(claims)
            .column("name", |claim| &claim.schedule)
            .column("scheduled_at", |claim| claim.scheduled_at)
            .column("operation_type", |claim| &claim.operation_type)
            .column("timezone", |claim| &claim.timezone)
            .column("held_at", |claim| claim.held_at)
            .column("operation_id", |claim| claim.id);
        let insert = sql("INSERT INTO blackops.schedule_occurrences
                 (namespace, evaluated_at, state, failures, deaths, schedule_name, scheduled_at,
                  operation_type, timezone, held_at, operation_id, pending_id)
             SELECT ?, ?, 'claimed', 0, 0, r.*, r.operation_id FROM ? r WHERE true
             ON CONFLICT DO NOTHING RETURNING operation_id");
        self.fetch(insert.bind(self.namespace()).now().table(rows), Row::get).await
    }

    pub(crate) async fn pending(&mut self) -> Fallible<Vec<Pending>> {
        self.fetch(sql(Pending::SELECT).bind(self.namespace()), Pending::read).await
    }

    /// Locks those of the occurrences that nobody has admitted yet. Whoever gets one decides it.
    pub(crate) async fn lock_claimed(
        &mut self,
        ids: Vec<OperationId>,
    ) -> Fallible<HashMap<OperationId, Pending>> {
        let lock = sql(Pending::SELECT)
            .then("AND pending_id IN ? AND state = 'claimed' ORDER BY pending_id {FOR UPDATE}");
        let claimed = self.fetch(lock.bind(self.namespace()).list(ids), Pending::read).await?;
        Ok(claimed.into_iter().map(|pending| (pending.id, pending)).collect())
    }

    pub(crate) async fn admit_occurrences(
        &mut self,
        ids: Vec<OperationId>,
        state: State,
    ) -> Fallible<()> {
        let set = sql(UPDATE).then("state = ?, accepted_at = ?, category = NULL");
        self.update_pending(set.bind(state).now(), ids).await
    }

    /// Leaves occurrences for a later run, because their provider or policy could not answer.
    pub(crate) async fn put_down(
        &mut self,
        ids: Vec<OperationId>,
        detail: Option<&String>,
    ) -> Fallible<()> {
        let set =
            "failures = failures + 1, held_at = NULL, category = 'authorization_error', detail = ?";
        self.update_pending(sql(UPDATE).then(set).bind(detail), ids).await
    }

    /// Leaves occurrences for a later run at no cost, because this one was asked to stop.
    pub(crate) async fn let_go(&mut self, ids: Vec<OperationId>) -> Fallible<()> {
        self.update_pending(sql(UPDATE).then("held_at = NULL"), ids).await
    }

    /// Notes that this process is admitting occurrences, after `deaths` more have died doing so.
    pub(crate) async fn take_up(&mut self, ids: Vec<OperationId>, deaths: u32) -> Fallible<()> {
        let set = sql(UPDATE).then("held_at = ?, deaths = deaths + ?");
        self.update_pending(set.now().bind(deaths), ids).await
    }

    pub(super) async fn close_occurrences(
        &mut self,
        ids: Vec<OperationId>,
        state: State,
        category: Option<&String>,
    ) -> Fallible<()> {
        let set = sql(UPDATE).then("state = ?, category = ?, pending_id = NULL, detail = NULL");
        self.update_pending(set.bind(state).bind(category), ids).await
    }

    async fn update_pending<'a>(&mut self, set: Sql<'a>, ids: Vec<OperationId>) -> Fallible<()>
    where
        's: 'a,
    {
        let update =
            set.then(" WHERE namespace = ? AND pending_id IS NOT NULL AND pending_id IN ?");
        self.execute(update.bind(self.namespace()).list(ids)).await
    }

    /// Makes an occurrence wait for `retry`, as it did for its own operation.
    pub(crate) async fn reopen_occurrence(
        &mut self,
        slot: &ScheduleContext,
        retry: OperationId,
        state: State,
    ) -> Fallible<()> {
        let reopen = sql(UPDATE).then(
            "state = ?, category = NULL, pending_id = ?
             WHERE schedule_name = ? AND scheduled_at = ? AND namespace = ?",
        );
        let reopen = reopen.bind(state).bind(retry).bind(slot.name()).bind(slot.scheduled_at());
        self.execute(reopen.bind(self.namespace())).await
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

    /// The newest occurrence of each schedule that has one.
    pub(crate) async fn last_occurrences(
        &mut self,
        names: &[&str],
    ) -> Fallible<HashMap<String, Occurrence>> {
        let newest =
            "WHERE schedule_name = r.name AND namespace = ? ORDER BY scheduled_at DESC LIMIT 1)";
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
        let last = self.fetch(last, |row| Ok((row.get()?, Occurrence::read(row)?))).await?;
        Ok(last.into_iter().collect())
    }

    /// Forgets the skips that a wrong clock recorded after `minute`, and gives their number.
    pub(crate) async fn forget_skips_after(
        &mut self,
        name: &str,
        minute: DateTime<Utc>,
    ) -> Fallible<usize> {
        let delete = sql("DELETE FROM blackops.schedule_occurrences
                          WHERE schedule_name = ? AND namespace = ? AND scheduled_at > ?
                            AND operation_id IS NULL RETURNING 1");
        Ok(self
            .fetch(delete.bind(name).bind(self.namespace()).bind(minute), |_| Ok(()))
            .await?
            .len())
    }
}

const UPDATE: &str = "UPDATE blackops.schedule_occurrences SET ";
