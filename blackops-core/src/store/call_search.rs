//! Reading calls, and purging them.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::leases::Member;
use super::sql::sql;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::service::{Answer, CallFilter, CallId, CallOutcome, CallPolicy, CallStatus, Mode};
use crate::word::Word;

/// How many of the newest calls are searched for refusals.
const RECENT_CALLS: usize = 100_000;

pub(crate) struct StoredCall {
    pub answer: Answer,
    pub caller_id: OperationId,
    pub correlation_id: OperationId,
    pub requested_at: DateTime<Utc>,
    pub dispatched: bool,
    pub keyed: bool,
    pub caller_namespace: String,
    pub address: String,
    pub mode: Mode,
    pub policy: Option<CallPolicy>,
    pub ended_at: Option<DateTime<Utc>>,
}

impl StoredCall {
    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            answer: Answer::new(row.get()?, CallOutcome::Accepted, row.get()?),
            caller_id: row.get()?,
            correlation_id: row.get()?,
            requested_at: row.get()?,
            dispatched: row.get()?,
            keyed: row.get()?,
            caller_namespace: row.get()?,
            address: row.get()?,
            mode: row.get()?,
            policy: row.json()?,
            ended_at: None,
        })
    }
}

/// The fewest rows whose ids include every call that has `status`.
pub(super) fn calls_with(status: Option<CallStatus>) -> &'static str {
    match status {
        None | Some(CallStatus::Completed) => "blackops.calls",
        Some(status) if !status.has_ended() => "blackops.open_calls",
        Some(_) => "(SELECT id FROM blackops.call_ends WHERE outcome <> 'completed') e",
    }
}

impl Tx<'_> {
    /// Calls of any namespace, newest first.
    pub(crate) async fn calls(&mut self, ids: Vec<CallId>) -> Fallible<Vec<StoredCall>> {
        self.read_calls(ids, "coalesce(result, 'null')").await
    }

    /// Like [`calls`](Self::calls), without the responses, which may be large.
    pub(crate) async fn call_summaries(&mut self, ids: Vec<CallId>) -> Fallible<Vec<StoredCall>> {
        self.read_calls(ids, "CASE outcome WHEN 'handler_failed' THEN result ELSE 'null' END").await
    }

    async fn read_calls(
        &mut self,
        ids: Vec<CallId>,
        result: &'static str,
    ) -> Fallible<Vec<StoredCall>> {
        let calls = sql("SELECT id, deadline_at, caller_id, correlation_id, requested_at, dispatched, key IS NOT NULL,
                caller_namespace, address, mode, coalesce(policy, 'null')
            FROM blackops.calls WHERE id IN ? ORDER BY id DESC");
        let mut calls = self.fetch(calls.list(ids.iter().copied()), StoredCall::read).await?;
        let ends = sql("SELECT id, ended_at, outcome, ")
            .then(result)
            .then(" FROM blackops.call_ends WHERE id IN ?");
        let read =
            |row: &mut Row| Ok((row.get::<CallId>()?, (row.get()?, row.get()?, row.json()?)));
        let mut ends: HashMap<_, _> = self.fetch(ends.list(ids), read).await?.into_iter().collect();
        let open = calls.iter().map(|call| call.answer.id).filter(|id| !ends.contains_key(id));
        let begun = self.begun(open.collect()).await?;
        for StoredCall { answer, ended_at, .. } in &mut calls {
            if let Some((at, outcome, result)) = ends.remove(&answer.id) {
                *answer = Answer { result, ..Answer::new(answer.id, outcome, answer.deadline_at) };
                *ended_at = Some(at);
            } else if begun.contains(&answer.id) {
                answer.status = CallStatus::Started;
            }
        }
        Ok(calls)
    }

    /// Among others, those of `ids` whose handler has been claimed.
    async fn begun(&mut self, ids: Vec<CallId>) -> Fallible<HashSet<CallId>> {
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        // Leases first: a claim that ends in between is then found among the attempts.
        let leases: Vec<Vec<u8>> =
            self.fetch(sql("SELECT members FROM blackops.leases"), Row::get).await?;
        let running = leases.iter().flat_map(|members| Member::unpack_all(members));
        let tried =
            sql("SELECT operation_id FROM blackops.attempts WHERE operation_id IN ? AND claim = 1");
        let tried: Vec<CallId> = self.fetch(tried.list(ids), Row::get).await?;
        Ok(running.map(|member| CallId(member.id)).chain(tried).collect())
    }

    /// The ids of up to `limit` calls that this namespace made or received, newest first.
    pub(crate) async fn search_calls(
        &mut self,
        mut filter: CallFilter,
        limit: usize,
    ) -> Fallible<Vec<CallId>> {
        let Some(status @ (CallStatus::Accepted | CallStatus::Started)) = filter.status else {
            return self.candidates(filter, limit).await;
        };
        let mut found = Vec::new();
        while found.len() < limit {
            let open = self.candidates(filter, limit.max(5000)).await?;
            let Some(last) = open.last() else { break };
            filter.before = Some(*last);
            let begun = self.begun(open.clone()).await?;
            found.extend(
                open.into_iter().filter(|id| begun.contains(id) == (status == CallStatus::Started)),
            );
        }
        found.truncate(limit);
        Ok(found)
    }

    /// It does not tell the two open statuses apart.
    async fn candidates(&mut self, filter: CallFilter, limit: usize) -> Fallible<Vec<CallId>> {
        let select = sql("SELECT id FROM (SELECT id FROM ");
        let select = match (filter.correlation_id, filter.status) {
            (Some(root), _) => select
                .then("(SELECT DISTINCT call_id AS id FROM blackops.callers WHERE correlation_id = ? {OFFSET 0}[LIMIT -1]) r")
                .bind(root),
            (None, status) => select.then(calls_with(status)),
        };
        let select = select.then(
            " WHERE id >= ? AND id < ? ORDER BY id DESC {OFFSET 0}) s
            WHERE (SELECT ? IN (caller_namespace, namespace) FROM blackops.calls WHERE id = s.id)",
        );
        let select = select.bind(filter.from.unwrap_or(Uuid::nil().into()));
        let mut select =
            select.bind(filter.before.unwrap_or(Uuid::max().into())).bind(self.namespace());
        if let Some(status) = filter.status {
            let status = if status == CallStatus::Started { CallStatus::Accepted } else { status };
            let outcomes = CallOutcome::ALL.iter().copied().filter(|it| it.status() == status);
            select = select
                .then(" AND coalesce((SELECT outcome FROM blackops.call_ends WHERE id = s.id), 'accepted') IN ?")
                .list(outcomes);
        }
        self.fetch(select.then(" ORDER BY id DESC LIMIT ?").bind(limit), Row::get).await
    }

    /// The addresses at which this namespace has been refused for good since `since`.
    pub(crate) async fn refused_addresses(
        &mut self,
        since: DateTime<Utc>,
    ) -> Fallible<Vec<String>> {
        let refused = sql("SELECT DISTINCT address FROM (SELECT id, address, dispatched, caller_namespace, requested_at
                FROM blackops.calls ORDER BY id DESC LIMIT ?) c
            WHERE NOT dispatched AND caller_namespace = ? AND requested_at >= ?
              AND (SELECT outcome FROM blackops.call_ends WHERE id = c.id) IN ('rejected_not_found', 'rejected_forbidden')");
        self.fetch(refused.bind(RECENT_CALLS).bind(self.namespace()).bind(since), Row::get).await
    }

    /// The next calls by id, of any namespace, newest first.
    pub(crate) async fn calls_after(
        &mut self,
        after: CallId,
        limit: usize,
    ) -> Fallible<Vec<StoredCall>> {
        let next = sql("SELECT id FROM blackops.calls WHERE id > ? ORDER BY id LIMIT ?");
        let ids = self.fetch(next.bind(after).bind(limit), Row::get).await?;
        self.read_calls(ids, "'null'").await
    }

    /// Deletes those that no run has come to need meanwhile, and gives their number.
    pub(crate) async fn delete_calls(&mut self, ids: Vec<CallId>) -> Fallible<usize> {
        let lock =
            sql("SELECT id FROM blackops.calls WHERE id IN ? ORDER BY id {FOR UPDATE SKIP LOCKED}");
        let mut ids: Vec<CallId> = self.fetch(lock.list(ids), Row::get).await?;
        let needed = self.needed_by_callers(&ids).await?;
        ids.retain(|id| !needed.contains(id));

        // Failures that a success stood between must not come to look like failures in a row.
        let healthy = sql("SELECT gate, max(ended_at) FROM blackops.call_ends
            WHERE id IN ? AND coalesce(gate, 0) <> 0 AND NOT broke GROUP BY gate");
        let read = |row: &mut Row| Ok((row.get::<i64>()?, row.get::<DateTime<Utc>>()?));
        for (gate, ended_at) in self.fetch(healthy.list(ids.iter().copied()), read).await? {
            let forget = sql(
                "UPDATE blackops.call_ends SET gate = NULL WHERE gate = ? AND ended_at <= ? AND broke",
            );
            self.execute(forget.bind(gate).bind(ended_at)).await?;
        }
        let deletes = [
            "DELETE FROM blackops.calls WHERE id IN ?",
            "DELETE FROM blackops.callers WHERE call_id IN ?",
            "DELETE FROM blackops.call_ends WHERE id IN ?",
        ];
        self.execute_all(deletes.map(|delete| sql(delete).list(ids.iter().copied())).into())
            .await?;
        Ok(ids.len())
    }
}
