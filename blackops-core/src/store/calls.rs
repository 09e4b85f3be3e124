//! Writing calls: `calls` and `call_ends` once each, and `open_calls` in between.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::Tx;
use super::callers::{self, Stake};
use super::column::Row;
use super::sql::{Sql, sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::service::{Answer, CallId, Mode, NewCall, address};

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
}

const OPEN: &str = "id, gate, lane, requested_at, deadline_at, watched, cancel_with_caller";

impl OpenCall {
    pub(crate) fn is_overdue(&self, now: DateTime<Utc>) -> bool {
        self.deadline_at.is_some_and(|deadline| deadline <= now)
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

fn insert_open(calls: &[OpenCall]) -> Sql<'_> {
    let rows = table(calls)
        .column("id", |it| it.id)
        .column("gate", |it| it.gate)
        .column("lane", |it| it.lane)
        .column("requested_at", |it| it.requested_at)
        .column("deadline_at", |it| it.deadline_at)
        .column("watched", |it| it.watched)
        .column("cancel_with_caller", |it| it.cancel_with_caller);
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
        let stake = |it: &Made<'_>| {
            let stake = Stake {
                correlation_id: it.call.correlation_id,
                attached: true,
                waits: it.mode == Mode::Sync,
            };
            ((it.call.id, it.caller_id), stake)
        };
        let stakes = made.iter().map(stake).collect();
        let ends: Vec<_> = ends.iter().map(End::with_json).collect();
        self.execute_all(vec![
            calls,
            callers::insert(&stakes),
            insert_open(open),
            insert_ends(&ends),
        ])
        .await
    }

    /// For each of `keys` that has been used, the call and the hash of its request. No purge takes
    /// those calls before the commit.
    pub(crate) async fn calls_with_keys(
        &mut self,
        keys: Vec<Uuid>,
    ) -> Fallible<HashMap<Uuid, (CallId, Uuid)>> {
        let calls = sql(
            "SELECT key, id, fingerprint FROM blackops.calls WHERE key IN ? AND key IS NOT NULL ORDER BY id {FOR KEY SHARE}",
        )
        .list(keys);
        let calls = self.fetch(calls, |row| Ok((row.get()?, (row.get()?, row.get()?)))).await?;
        Ok(calls.into_iter().collect())
    }

    /// Those of `ids` whose caller is this namespace. No purge takes them before the commit.
    pub(crate) async fn calls_made_here(&mut self, ids: Vec<CallId>) -> Fallible<Vec<CallId>> {
        let ours = sql(
            "SELECT id FROM blackops.calls WHERE id IN ? AND caller_namespace = ? ORDER BY id {FOR KEY SHARE}",
        );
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

    /// Gives those that were open, for the caller to end before the commit.
    pub(crate) async fn take_open_calls(&mut self, ids: Vec<CallId>) -> Fallible<Vec<OpenCall>> {
        let take = sql("DELETE FROM blackops.open_calls WHERE id IN ? RETURNING ").then(OPEN);
        self.fetch(take.list(ids), OpenCall::read).await
    }

    /// Gives the runs that wait for each.
    pub(crate) async fn record_call_ends(
        &mut self,
        ends: &[End],
    ) -> Fallible<Vec<(CallId, OperationId)>> {
        let listeners = callers::listeners(ends.iter().map(|end| end.answer.id));
        let ends: Vec<_> = ends.iter().map(End::with_json).collect();
        self.fetch_with(vec![insert_ends(&ends)], listeners, |row| Ok((row.get()?, row.get()?)))
            .await
    }

    pub(crate) async fn next_call_deadline(&mut self) -> Fallible<Option<DateTime<Utc>>> {
        let next =
            sql("SELECT min(deadline_at) FROM blackops.open_calls WHERE deadline_at > ?").now();
        Ok(self.fetch(next, Row::get::<Option<_>>).await?.pop().flatten())
    }
}
