//! Operations: the facts that are written once, when one is received.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};

use super::Tx;
use super::column::Row;
use super::copy::WORTH_COPYING;
use super::lanes::{self, Lane};
use super::leases::{Lease, Member};
use super::sql::{Sql, Table, sql, table};
use crate::context::Origin;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::retry::RetryPolicy;

/// An operation to be stored.
#[derive(Clone, Debug)]
pub(crate) struct NewOperation {
    pub id: OperationId,
    pub lane: Arc<Lane>,
    pub policy: RetryPolicy,
    pub due: Due,
    pub value: String,
    pub origin: Option<String>,
    /// The operations that caused it and began its chain. They are kept until it has ended.
    pub ancestors: [Option<OperationId>; 2],
    /// The gate at which it takes its place in line now, because order matters there.
    pub ordered_at: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Due {
    Now,
    In(Duration),
    At(DateTime<Utc>),
}

impl NewOperation {
    pub(crate) fn new(
        id: OperationId,
        lane: Arc<Lane>,
        policy: RetryPolicy,
        value: String,
        origin: &Origin,
    ) -> Self {
        let root = origin.correlation_id.filter(|root| Some(*root) != origin.causation_id);
        Self {
            id,
            lane,
            policy,
            due: Due::Now,
            value,
            origin: origin.encode(),
            ancestors: [origin.causation_id, root],
            ordered_at: origin.gate.filter(|gate| gate.limit.ordered).map(|gate| gate.id),
        }
    }

    /// `None` for the time of its own statement.
    pub(super) fn due_at(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        match self.due {
            Due::Now => None,
            Due::In(delay) => Some((now + delay).trunc_subsecs(6)),
            Due::At(time) => Some(time.trunc_subsecs(6)),
        }
    }
}

/// The most that one statement carries, which bounds its memory and its time.
pub(crate) const STATEMENT_ROWS: usize = 20_000;
pub(crate) const STATEMENT_BYTES: usize = 16 << 20;

/// Whether they are better stored by several statements in a transaction than by one.
pub(crate) fn are_many(operations: &[NewOperation]) -> bool {
    operations.len() >= WORTH_COPYING || chunks(operations).nth(1).is_some()
}

/// Splits operations into what one statement each can carry.
pub(crate) fn chunks(mut rest: &[NewOperation]) -> impl Iterator<Item = &[NewOperation]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = rest.iter().take(STATEMENT_ROWS).take_while(|operation| {
            bytes += operation.value.len();
            bytes - operation.value.len() < STATEMENT_BYTES
        });
        rest.split_off(..fits.count()).filter(|chunk| !chunk.is_empty())
    })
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

impl From<NewOperation> for Stored {
    fn from(NewOperation { id, lane, policy, value, origin, .. }: NewOperation) -> Self {
        Self { id, lane: lane.id, policy, origin, value }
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

fn insert<'a>(operations: impl Iterator<Item = &'a NewOperation>, now: DateTime<Utc>) -> Sql<'a> {
    let rows = table(operations)
        .column("id", |it| it.id)
        .column("lane", |it| it.lane.id)
        .column("due_at", |it| it.due_at(now))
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
        self.receive_for(self.namespace(), queued, others).await
    }

    /// Like [`receive`](Self::receive), for operations of any one namespace.
    pub(crate) async fn receive_for(
        &mut self,
        namespace: &str,
        queued: &[NewOperation],
        others: &[&NewOperation],
    ) -> Fallible<()> {
        let lanes = queued.iter().chain(others.iter().copied()).map(|it| &*it.lane);
        let lanes: Vec<_> = self.unconfirmed(lanes);
        let lanes = lanes.into_iter();
        self.receive_with(Some(lanes::insert(namespace, lanes)), queued, others).await
    }

    /// Like [`receive`](Self::receive), when the lanes are known to be stored.
    pub(crate) async fn receive_in_lanes(
        &mut self,
        queued: &[NewOperation],
        others: &[&NewOperation],
    ) -> Fallible<()> {
        self.receive_with(None, queued, others).await
    }

    async fn receive_with(
        &mut self,
        lanes: Option<Sql<'_>>,
        queued: &[NewOperation],
        others: &[&NewOperation],
    ) -> Fallible<()> {
        if queued.is_empty() && others.is_empty() {
            return Ok(());
        }
        if queued.iter().any(|it| matches!(it.due, Due::In(_))) {
            self.read_clock().await?;
        }
        let now = self.now();
        let all = || queued.iter().chain(others.iter().copied());
        let place = |rows: Table<'static, _>| {
            rows.column("lane", |it: &NewOperation| it.lane.id)
                .column("due_at", |it| it.due_at(now))
                .column("id", |it| it.id)
        };
        let ready = sql("INSERT INTO blackops.ready (lane, due_at, id, claims, attempts)
                         SELECT lane, coalesce(due_at, ?), id, 0, 0 FROM ? r");
        let copied = if self.copy_in(queued).await? { queued.len() } else { 0 };
        let ready = ready.now().table(place(table(&queued[copied..])));
        let ordered = place(table(queued.iter().filter(|it| it.ordered_at.is_some())));
        let tickets = sql(
            "INSERT INTO blackops.tickets (id, gate, position, lane, due_at, claims, attempts, holds, state)
             SELECT id, gate, coalesce(due_at, ?), lane, coalesce(due_at, ?), 0, 0, false, 'queued' FROM ? r",
        );
        let tickets = tickets.now().now().table(ordered.column("gate", |it| it.ordered_at));
        let links =
            all().flat_map(|it| it.ancestors.iter().flatten().map(|ancestor| (*ancestor, it.id)));
        let links = table(links).column("ancestor_id", |it| it.0).column("operation_id", |it| it.1);
        let links = sql("INSERT INTO blackops.links (ancestor_id, operation_id) SELECT * FROM ? r")
            .table(links);

        let writes = lanes
            .into_iter()
            .chain([insert(all().skip(copied), now), ready, tickets, links])
            .collect();
        let track = queued.first().map(|first| first.lane.id);
        let same = |it: &NewOperation| Some(it.lane.id) == track && it.due == Due::Now;
        self.execute_timed(writes, track.filter(|_| queued.iter().all(same))).await?;
        for operation in queued {
            self.news.queued(operation.lane.id, operation.due_at(now).unwrap_or(self.reading.time));
        }
        Ok(())
    }

    /// Stores operations of one stored lane under `lease`, unless their queue is paused or limited.
    /// It is one statement, and sets the times of `lease` and of this transaction.
    pub(crate) async fn receive_leased(
        &mut self,
        operations: &[NewOperation],
        lease: &mut Lease,
    ) -> Fallible<bool> {
        const FREE: &str =
            " WHERE NOT EXISTS (SELECT 1 FROM blackops.queues WHERE namespace = ? AND name = ?)";
        let (namespace, queue) =
            (self.namespace(), operations.first().map(|first| &first.lane.queue));
        let (members, length) = (Member::pack_all(&lease.members), lease.length());
        let leased = sql("INSERT INTO blackops.leases (id, owner, crowded, namespace, members, claimed_at, expires_at)
                          SELECT ?, ?, ?, ?, ?, ?, ?");
        let leased = leased
            .bind(lease.id)
            .bind(lease.owner)
            .bind(lease.crowded)
            .bind(namespace)
            .bytes(&members)
            .now();
        let leased = match self.store.is_postgres() {
            true => leased.now().then(" + ? * interval '1ms'").bind(length),
            false => leased.bind(lease.expires_at),
        };
        let [insert, leased, time] =
            [insert(operations.iter(), self.now()), leased, sql("SELECT ?").now()]
                .map(|statement| statement.then(FREE).bind(namespace).bind(queue));
        let Some(now) = self.fetch_with(vec![insert, leased], time, Row::get).await?.pop() else {
            return Ok(false);
        };
        self.set_time(now);
        (lease.claimed_at, lease.expires_at) = (now, now + length);
        Ok(true)
    }

    pub(crate) async fn operations(
        &mut self,
        ids: impl Iterator<Item = OperationId>,
        values: Values,
    ) -> Fallible<HashMap<OperationId, Stored>> {
        let operations = self.fetch(select(ids, values), Stored::read).await?;
        Ok(operations.into_iter().map(|operation| (operation.id, operation)).collect())
    }
}
