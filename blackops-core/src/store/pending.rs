//! Occurrences from their claim until their operation ends.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::sql::{Sql, sql, table};
use crate::calendar::local_in;
use crate::context::{ScheduleContext, SlotSource};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::State;
use crate::rules::policy::Turn;

const UPDATE: &str = "UPDATE blackops.schedule_occurrences SET ";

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
    pub source: SlotSource,
    pub took_over: Option<State>,
    pub turn: Turn,
    /// The value of a run-time schedule. It is stored with the schedule, not here.
    pub value: Option<Arc<str>>,
}

impl Pending {
    const SELECT: &str = "SELECT pending_id, schedule_name, scheduled_at, state, operation_type,
                                 timezone, held_at, failures, deaths, detail, source, took_over,
                                 coalesce(turn, 'now')
                          FROM blackops.schedule_occurrences WHERE namespace = ? ";
    const BY_ID: &str = "AND pending_id IS NOT NULL AND pending_id IN ? ";

    /// The slot keeps the zone that it was claimed in, even if its schedule has moved since.
    pub(crate) fn context(&self) -> ScheduleContext {
        let local = local_in(&self.timezone, self.scheduled_at);
        let mut context = ScheduleContext::new(&self.schedule, &self.timezone, local);
        (context.source, context.took_over) =
            (self.source, self.took_over.map(|it| it.to_string()));
        context
    }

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
            source: row.get()?,
            took_over: row.get()?,
            turn: row.get()?,
            value: None,
        })
    }
}

impl<'s> Tx<'s> {
    /// Records claims, and keeps those that it got. A backfill takes over the row of a skip; apart
    /// from that, a slot that is on record already is not claimed.
    pub(crate) async fn claim_slots(&mut self, claims: &mut Vec<Pending>) -> Fallible<()> {
        let rows = table(&*claims)
            .column("name", |claim| &claim.schedule)
            .column("scheduled_at", |claim| claim.scheduled_at)
            .column("operation_type", |claim| &claim.operation_type)
            .column("timezone", |claim| &claim.timezone)
            .column("held_at", |claim| claim.held_at)
            .column("source", |claim| claim.source)
            .column("turn", |claim| claim.turn)
            .column("operation_id", |claim| claim.id);
        let insert = sql("INSERT INTO blackops.schedule_occurrences AS o
                 (namespace, evaluated_at, state, failures, deaths, schedule_name, scheduled_at,
                  operation_type, timezone, held_at, source, turn, operation_id, pending_id, pending_in)
             SELECT ?, ?, 'claimed', 0, 0, r.*, r.operation_id, r.name FROM ? r WHERE true
             ON CONFLICT (schedule_name, scheduled_at, namespace) DO UPDATE SET
                 took_over = o.state, category = NULL, blocked_by = NULL, failures = 0, deaths = 0,
                 state = excluded.state, evaluated_at = excluded.evaluated_at,
                 operation_type = excluded.operation_type, timezone = excluded.timezone,
                 held_at = excluded.held_at, source = excluded.source, turn = excluded.turn,
                 operation_id = excluded.operation_id, pending_id = excluded.pending_id,
                 pending_in = excluded.pending_in
             WHERE o.operation_id IS NULL AND excluded.source = 'backfill'
             RETURNING operation_id, took_over");
        let insert = insert.bind(self.namespace()).now().table(rows);
        let claimed = self.fetch(insert, |row| Ok((row.get()?, row.get()?))).await?;
        let claimed: HashMap<OperationId, Option<State>> = claimed.into_iter().collect();
        claims.retain_mut(|claim| claimed.get(&claim.id).map(|it| claim.took_over = *it).is_some());
        Ok(())
    }

    /// The unfinished occurrences of these schedules.
    pub(crate) async fn pending_of(&mut self, names: Vec<&str>) -> Fallible<Vec<Pending>> {
        let pending = sql(Pending::SELECT)
            .then("AND state IN ('claimed', 'queued', 'accepted', 'running') AND pending_in IN ?");
        self.fetch(pending.bind(self.namespace()).list(names), Pending::read).await
    }

    /// The unfinished occurrences of run-time schedules of `types`, but for those left to workers.
    pub(crate) async fn pending_at_run_time(&mut self, types: &[&str]) -> Fallible<Vec<Pending>> {
        let pending = sql(Pending::SELECT).then(
            "AND state IN ('claimed', 'queued', 'running') AND pending_in IS NOT NULL
             AND pending_in LIKE '%:%' AND operation_type IN ?",
        );
        self.fetch(pending.bind(self.namespace()).list(types.iter().copied()), Pending::read).await
    }

    pub(crate) async fn pending_by_id(&mut self, ids: Vec<OperationId>) -> Fallible<Vec<Pending>> {
        let pending = sql(Pending::SELECT).then(Pending::BY_ID);
        self.fetch(pending.bind(self.namespace()).list(ids), Pending::read).await
    }

    /// Locks those of the occurrences that nobody has admitted yet. Whoever gets one decides it.
    pub(crate) async fn lock_claimed(
        &mut self,
        ids: Vec<OperationId>,
    ) -> Fallible<HashMap<OperationId, Pending>> {
        let lock = sql(Pending::SELECT)
            .then(Pending::BY_ID)
            .then("AND state = 'claimed' ORDER BY pending_id {FOR UPDATE}");
        let claimed = self.fetch(lock.bind(self.namespace()).list(ids), Pending::read).await?;
        Ok(claimed.into_iter().map(|pending| (pending.id, pending)).collect())
    }

    /// Deletes those of these claims, which it has locked, whose schedules have been deleted.
    /// Gives their ids.
    pub(crate) async fn drop_claims_of_deleted(
        &mut self,
        ids: Vec<OperationId>,
    ) -> Fallible<Vec<OperationId>> {
        let delete = self.of_pending(sql("DELETE FROM blackops.schedule_occurrences AS o"), ids);
        let delete = delete.then(
            "AND (SELECT 1 FROM blackops.schedule_states s
                  WHERE s.schedule_name = o.schedule_name AND s.namespace = o.namespace) IS NULL
             RETURNING pending_id",
        );
        self.fetch(delete, Row::get).await
    }

    pub(super) async fn set_occurrence_state(
        &mut self,
        ids: Vec<OperationId>,
        state: State,
    ) -> Fallible<()> {
        self.update_pending(sql(UPDATE).then("state = ?").bind(state), ids).await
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

    /// Gives the names of their schedules.
    pub(super) async fn close_occurrences(
        &mut self,
        ids: Vec<OperationId>,
        state: State,
        category: Option<&String>,
    ) -> Fallible<Vec<String>> {
        let set = sql(UPDATE)
            .then("state = ?, category = ?, pending_id = NULL, pending_in = NULL, detail = NULL");
        let close = self.of_pending(set.bind(state).bind(category), ids);
        self.fetch(close.then("RETURNING schedule_name"), Row::get).await
    }

    async fn update_pending(&mut self, set: Sql<'_>, ids: Vec<OperationId>) -> Fallible<()> {
        self.execute(self.of_pending(set, ids)).await
    }

    fn of_pending<'a>(&self, set: Sql<'a>, ids: Vec<OperationId>) -> Sql<'a>
    where
        's: 'a,
    {
        set.then(" WHERE namespace = ? ").then(Pending::BY_ID).bind(self.namespace()).list(ids)
    }

    /// Makes an occurrence wait for `retry`, as it did for its own operation.
    pub(crate) async fn reopen_occurrence(
        &mut self,
        slot: &ScheduleContext,
        retry: OperationId,
        state: State,
    ) -> Fallible<()> {
        let reopen = sql(UPDATE).then(
            "state = ?, category = NULL, pending_id = ?, pending_in = schedule_name
             WHERE schedule_name = ? AND scheduled_at = ? AND namespace = ?",
        );
        let reopen = reopen.bind(state).bind(retry).bind(slot.name()).bind(slot.scheduled_at());
        self.execute(reopen.bind(self.namespace())).await
    }
}
