//! Writing calls: `calls` and `call_ends` once each, and `open_calls` in between.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::sql::{Sql, sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::service::{Answer, CallId, Mode, NewCall, address};

/// How many overdue calls one transaction ends.
const OVERDUE_AT_ONCE: usize = 1000;

/// How many handlers a worker cancels, one by one, before it goes back to its other work.
const STOPS_AT_ONCE: usize = 32;

/// A call that the boundary has decided on.
pub(crate) struct Made<'a> {
    pub call: &'a NewCall,
    pub caller_id: OperationId,
    pub mode: Mode,
    pub deadline_at: Option<DateTime<Utc>>,
    pub dispatched: bool,
}

pub(crate) struct OpenCall {
    pub id: CallId,
    pub gate: i64,
    pub lane: i64,
    pub requested_at: DateTime<Utc>,
    pub deadline_at: Option<DateTime<Utc>>,
    /// A circuit breaker counts its ending.
    pub watched: bool,
    pub cancel_with_caller: bool,
    /// The runs that are attached, each with whether it wants a letter at the end.
    pub callers: BTreeMap<OperationId, bool>,
}

const OPEN: &str =
    "id, gate, lane, requested_at, deadline_at, watched, cancel_with_caller, callers";

impl OpenCall {
    pub(crate) fn is_overdue(&self, now: DateTime<Utc>) -> bool {
        self.deadline_at.is_some_and(|deadline| deadline <= now)
    }

    pub(crate) fn listeners(&self) -> impl Iterator<Item = OperationId> {
        self.callers.iter().filter(|(_, waits)| **waits).map(|(run, _)| *run)
    }

    fn with_json(&self) -> (&Self, String) {
        (self, serde_json::to_string(&self.callers).unwrap_or_default())
    }

    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            id: row.get()?,
            gate: row.get()?,
            lane: row.get()?,
            requested_at: row.get()?,
            deadline_at: row.get()?,
            watched: row.get()?,
            cancel_with_caller: row.get()?,
            callers: row.json()?,
        })
    }
}

pub(crate) struct End {
    pub answer: Answer,
    /// The circuit breaker that counts it.
    pub gate: Option<i64>,
    pub broke: bool,
}

impl End {
    fn with_json(&self) -> (&Self, Option<String>) {
        (self, self.answer.result.as_ref().and_then(|it| serde_json::to_string(it).ok()))
    }
}

fn insert_open<'a>(calls: &'a [(&OpenCall, String)]) -> Sql<'a> {
    let rows = table(calls)
        .column("id", |(it, _)| it.id)
        .column("gate", |(it, _)| it.gate)
        .column("lane", |(it, _)| it.lane)
        .column("requested_at", |(it, _)| it.requested_at)
        .column("deadline_at", |(it, _)| it.deadline_at)
        .column("watched", |(it, _)| it.watched)
        .column("cancel_with_caller", |(it, _)| it.cancel_with_caller)
        .column("callers", |(_, callers)| callers);
    sql("INSERT INTO blackops.open_calls (").then(OPEN).then(") SELECT * FROM ? r").table(rows)
}

fn insert_ends<'a>(ends: &'a [(&End, Option<String>)]) -> Sql<'a> {
    let rows = table(ends)
        .column("id", |(it, _)| it.answer.id)
        .column("gate", |(it, _)| it.gate)
        .column("broke", |(it, _)| it.broke)
        .column("outcome", |(it, _)| it.answer.outcome)
        .column("result", |(_, result)| result.as_ref());
    sql("INSERT INTO blackops.call_ends (ended_at, id, gate, broke, outcome, result) SELECT ?, r.* FROM ? r")
        .now()
        .table(rows)
}

impl Tx<'_> {
    /// `policies` has the JSON of the policy at each address that the catalog has.
    pub(crate) async fn record_calls(
        &mut self,
        made: &[Made<'_>],
        policies: &HashMap<&str, &str>,
        open: &[OpenCall],
        ends: &[End],
    ) -> Fallible<()> {
        let rows = table(made)
            .column("id", |it| it.call.id)
            .column("caller_id", |it| it.caller_id)
            .column("correlation_id", |it| it.call.correlation_id)
            .column("fingerprint", |it| it.call.fingerprint)
            // A refusal does not use up the key.
            .column("key", |it| it.call.key.filter(|_| it.dispatched))
            .column("deadline_at", |it| it.deadline_at)
            .column("dispatched", |it| it.dispatched)
            .column("namespace", |it| address::namespace(&it.call.address))
            .column("address", |it| &it.call.address)
            .column("mode", |it| it.mode)
            .column("policy", |it| policies.get(&*it.call.address).copied());
        let calls = sql("INSERT INTO blackops.calls (requested_at, caller_namespace, id, caller_id, correlation_id,
                fingerprint, key, deadline_at, dispatched, namespace, address, mode, policy)
            SELECT ?, ?, r.* FROM ? r");
        let calls = calls.now().bind(self.namespace()).table(rows);
        let open: Vec<_> = open.iter().map(OpenCall::with_json).collect();
        let ends: Vec<_> = ends.iter().map(End::with_json).collect();
        self.execute_all(vec![calls, insert_open(&open), insert_ends(&ends)]).await
    }

    /// For each of `keys` that has been used, the call and the hash of its request.
    pub(crate) async fn calls_with_keys(
        &mut self,
        keys: Vec<Uuid>,
    ) -> Fallible<HashMap<Uuid, (CallId, Uuid)>> {
        let calls = sql(
            "SELECT key, id, fingerprint FROM blackops.calls WHERE key IN ? AND key IS NOT NULL",
        )
        .list(keys);
        let calls = self.fetch(calls, |row| Ok((row.get()?, (row.get()?, row.get()?)))).await?;
        Ok(calls.into_iter().collect())
    }

    /// Those of `ids` whose caller is this namespace.
    pub(crate) async fn calls_made_here(&mut self, ids: Vec<CallId>) -> Fallible<Vec<CallId>> {
        let ours = sql("SELECT id FROM blackops.calls WHERE id IN ? AND caller_namespace = ?");
        self.fetch(ours.list(ids).bind(self.namespace()), Row::get).await
    }

    /// Stops counting at `limit`.
    pub(crate) async fn count_open_calls(&mut self, gate: i64, limit: usize) -> Fallible<usize> {
        let count = sql("SELECT count(*) FROM (SELECT 1 FROM blackops.open_calls
            WHERE gate = ? AND coalesce(deadline_at > ?, true) LIMIT ?) o");
        let count: Vec<u32> = self.fetch(count.bind(gate).now().bind(limit), Row::get).await?;
        Ok(count.first().map_or(0, |count| *count as usize))
    }

    /// The latest endings that a circuit breaker counts, newest first.
    pub(crate) async fn counted_endings(
        &mut self,
        gate: i64,
        limit: u32,
    ) -> Fallible<Vec<(DateTime<Utc>, bool)>> {
        let endings = sql("SELECT ended_at, broke FROM blackops.call_ends WHERE gate = ?
            ORDER BY ended_at DESC, id DESC LIMIT ?");
        self.fetch(endings.bind(gate).bind(limit), |row| Ok((row.get()?, row.get()?))).await
    }

    pub(crate) async fn lock_open_calls(
        &mut self,
        ids: Vec<CallId>,
    ) -> Fallible<BTreeMap<CallId, OpenCall>> {
        let lock = sql("SELECT ")
            .then(OPEN)
            .then(" FROM blackops.open_calls WHERE id IN ? ORDER BY id {FOR UPDATE}");
        Ok(self
            .fetch(lock.list(ids), OpenCall::read)
            .await?
            .into_iter()
            .map(|it| (it.id, it))
            .collect())
    }

    /// For calls that are locked.
    pub(crate) async fn save_callers(
        &mut self,
        calls: impl Iterator<Item = &OpenCall>,
    ) -> Fallible<()> {
        let calls: Vec<_> = calls.map(OpenCall::with_json).collect();
        self.execute(
            insert_open(&calls)
                .then(" WHERE true ON CONFLICT (id) DO UPDATE SET callers = excluded.callers"),
        )
        .await
    }

    /// Gives those that were open, for the caller to end before the commit.
    pub(crate) async fn take_open_calls(&mut self, ids: Vec<CallId>) -> Fallible<Vec<OpenCall>> {
        let take = sql("DELETE FROM blackops.open_calls WHERE id IN ? RETURNING ").then(OPEN);
        self.fetch(take.list(ids), OpenCall::read).await
    }

    pub(crate) async fn record_call_ends(&mut self, ends: &[End]) -> Fallible<()> {
        self.execute(insert_ends(&ends.iter().map(End::with_json).collect::<Vec<_>>())).await
    }

    pub(crate) async fn ask_to_stop_handlers(&mut self, calls: &[OpenCall]) -> Fallible<()> {
        self.news.survey |= !calls.is_empty();
        let rows = table(calls).column("id", |it| it.id).column("lane", |it| it.lane);
        self.execute(
            sql("INSERT INTO blackops.call_stops (id, lane) SELECT * FROM ? r").table(rows),
        )
        .await
    }

    pub(crate) async fn forget_stops(&mut self, handlers: Vec<OperationId>) -> Fallible<()> {
        self.execute(sql("DELETE FROM blackops.call_stops WHERE id IN ?").list(handlers)).await
    }

    /// Some calls that are past their deadline, and some handlers of this namespace to cancel.
    pub(crate) async fn call_chores(&mut self) -> Fallible<(Vec<CallId>, Vec<OperationId>)> {
        let chores = sql("SELECT true, id FROM (SELECT id FROM blackops.open_calls
                WHERE deadline_at <= ? ORDER BY deadline_at LIMIT ?) overdue
            UNION ALL SELECT false, id FROM (SELECT id FROM blackops.call_stops s
                WHERE (SELECT namespace FROM blackops.lanes WHERE id = s.lane) = ? ORDER BY id LIMIT ?) stops");
        let chores = chores.now().bind(OVERDUE_AT_ONCE).bind(self.namespace()).bind(STOPS_AT_ONCE);
        let (mut overdue, mut handlers) = (Vec::new(), Vec::new());
        let sort = |row: &mut Row| match row.get()? {
            true => row.get().map(|id| overdue.push(id)),
            false => row.get().map(|id| handlers.push(id)),
        };
        self.fetch(chores, sort).await?;
        Ok((overdue, handlers))
    }

    pub(crate) async fn next_call_deadline(&mut self) -> Fallible<Option<DateTime<Utc>>> {
        let next =
            sql("SELECT min(deadline_at) FROM blackops.open_calls WHERE deadline_at > ?").now();
        Ok(self.fetch(next, Row::get::<Option<_>>).await?.pop().flatten())
    }
}
