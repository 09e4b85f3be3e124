//! Operations: the facts that are written once, when one is received.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::lanes::{self, Lane};
use super::sql::{Sql, sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::retry::RetryPolicy;

/// An operation to be stored.
#[derive(Clone, Debug)]
pub(crate) struct NewOperation {
    pub id: OperationId,
    pub lane: Arc<Lane>,
    pub policy: RetryPolicy,
    /// `None` for now.
    pub due_at: Option<DateTime<Utc>>,
    pub value: String,
    pub origin: Option<String>,
}

/// What an attempt needs of a stored operation.
#[derive(Debug)]
pub(crate) struct Stored {
    pub id: OperationId,
    pub lane: i64,
    pub policy: RetryPolicy,
    pub origin: Option<String>,
    pub value: String,
}

impl Stored {
    pub(super) fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            id: row.get()?,
            lane: row.get()?,
            policy: RetryPolicy {
                max_attempts: row.get()?,
                backoff: row.get()?,
                max_backoff: row.get()?,
                timeout: row.get()?,
            },
            origin: row.get()?,
            value: row.get()?,
        })
    }
}

/// Whether to fetch values, which may be large and private.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Values {
    With,
    Without,
}

pub(super) fn select<'a>(ids: impl Iterator<Item = OperationId>, values: Values) -> Sql<'a> {
    sql("SELECT id, lane, max_attempts, backoff_ms, max_backoff_ms, timeout_ms, origin, ")
        .then(if values == Values::With { "value" } else { "''" })
        .then(" FROM blackops.operations WHERE id IN ?")
        .list(ids)
}

fn insert<'a>(operations: impl Iterator<Item = &'a NewOperation>) -> Sql<'a> {
    let rows = table(operations)
        .column("id", |it| it.id)
        .column("lane", |it| it.lane.id)
        .column("due_at", |it| it.due_at)
        .column("max_attempts", |it| it.policy.max_attempts)
        .column("backoff_ms", |it| it.policy.backoff)
        .column("max_backoff_ms", |it| it.policy.max_backoff)
        .column("timeout_ms", |it| it.policy.timeout)
        .column("origin", |it| it.origin.as_ref())
        .column("payload", |it| &it.value);
    sql("INSERT INTO blackops.operations (id, lane, received_at, due_at, max_attempts, backoff_ms,
                                          max_backoff_ms, timeout_ms, origin, value)
         SELECT id, lane, ?, coalesce(due_at, ?), max_attempts, backoff_ms, max_backoff_ms,
                timeout_ms, origin, payload
         FROM ? r")
    .now()
    .now()
    .table(rows)
}

impl Tx<'_> {
    /// Stores `queued` for workers. The `others` are stored only: the caller leases or settles them
    /// in this transaction.
    pub(crate) async fn receive(
        &mut self,
        queued: &[NewOperation],
        others: &[&NewOperation],
    ) -> Fallible<()> {
        let all = || queued.iter().chain(others.iter().copied());
        let rows = table(queued)
            .column("lane", |it| it.lane.id)
            .column("due_at", |it| it.due_at)
            .column("id", |it| it.id);
        let ready = sql("INSERT INTO blackops.ready (lane, due_at, id, claims, attempts)
                         SELECT lane, coalesce(due_at, ?), id, 0, 0 FROM ? r");
        let lanes = lanes::insert(self.namespace(), all().map(|it| &*it.lane));
        self.execute_all(vec![lanes, insert(all()), ready.now().table(rows)]).await
    }

    pub(crate) async fn operations(
        &mut self,
        ids: impl Iterator<Item = OperationId>,
        values: Values,
    ) -> Fallible<HashMap<OperationId, Stored>> {
        let operations = self.fetch(select(ids, values), Stored::read).await?;
        Ok(operations.into_iter().map(|operation| (operation.id, operation)).collect())
    }

    /// When an operation was received, and when it was first due.
    pub(crate) async fn receipt(
        &mut self,
        id: OperationId,
    ) -> Fallible<Option<(DateTime<Utc>, DateTime<Utc>)>> {
        let times =
            sql("SELECT received_at, due_at FROM blackops.operations WHERE id = ?").bind(id);
        Ok(self.fetch(times, |row| Ok((row.get()?, row.get()?))).await?.pop())
    }
}
