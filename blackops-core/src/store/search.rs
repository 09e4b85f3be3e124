//! Finds operations by state, lane and time, newest first.

use std::time::Duration;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::sql::{Sql, sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::State;

/// How far a producer's clock, which makes ids, may be from the database's.
const CLOCK_SLACK: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub state: Option<State>,
    pub lanes: &'a [i64],
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
    /// The least id to look at.
    pub from: OperationId,
    pub before: Option<OperationId>,
    pub limit: usize,
}

/// What is written once about an operation, short of its value.
#[derive(Clone, Debug)]
pub(crate) struct Receipt {
    pub id: OperationId,
    pub lane: i64,
    pub received_at: DateTime<Utc>,
    pub origin: Option<String>,
}

impl Receipt {
    pub(super) const SELECT: &str =
        "SELECT id, lane, received_at, origin FROM blackops.operations ";

    pub(super) fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self { id: row.get()?, lane: row.get()?, received_at: row.get()?, origin: row.get()? })
    }
}

/// The least id that is made at `time`.
fn first_id_at(time: DateTime<Utc>) -> OperationId {
    OperationId(Uuid::from_u128(u128::from(time.timestamp_millis().max(0).unsigned_abs()) << 80))
}

impl Tx<'_> {
    /// Ids are in time order, so the times also narrow the walk along the index.
    pub(super) fn id_range(&self, query: &Query<'_>) -> (OperationId, OperationId) {
        let (first, last) = match self.store.clock().manual() {
            None => {
                (first_id_at(query.since - CLOCK_SLACK), first_id_at(query.until + CLOCK_SLACK))
            }
            Some(_) => (OperationId::MIN, OperationId(Uuid::max())),
        };
        (first.max(query.from), query.before.map_or(last, |before| before.min(last)))
    }

    pub(crate) async fn search(&mut self, query: &Query<'_>) -> Fallible<Vec<Receipt>> {
        let (first, last) = self.id_range(query);
        let ids = self.source(query).await?.then(
            ") s WHERE id >= ? AND id < ? ORDER BY id DESC {OFFSET 0}) s
             WHERE (SELECT lane IN ? AND received_at >= ? AND received_at < ?
                    FROM blackops.operations WHERE id = s.id)
             ORDER BY id DESC LIMIT ?",
        );
        let ids = ids.bind(first).bind(last).list(query.lanes.iter().copied());
        let ids = ids.bind(query.since).bind(query.until).bind(query.limit);
        let ids: Vec<OperationId> = self.fetch(ids, Row::get).await?;
        self.fetch(
            sql(Receipt::SELECT).then("WHERE id IN ? ORDER BY id DESC").list(ids),
            Receipt::read,
        )
        .await
    }

    /// The ids in a state, from the smallest table that knows them.
    async fn source<'a>(&mut self, query: &Query<'_>) -> Fallible<Sql<'a>> {
        let select = sql("SELECT id FROM (SELECT id FROM (");
        let tracks = || query.lanes.iter().flat_map(|lane| [*lane, -lane]);
        Ok(match query.state {
            None => select.then("SELECT id FROM blackops.operations"),
            Some(State::Running) => {
                let members = self.open_leases().await?.into_iter().flat_map(|lease| lease.members);
                select.then("SELECT id FROM ? r").table(table(members).column("id", |it| it.id))
            }
            Some(state) if !state.has_ended() => select
                .then(
                    "SELECT id FROM (SELECT id, claims FROM blackops.ready WHERE lane IN ? UNION ALL
                                     SELECT id, claims FROM blackops.tickets WHERE state = 'parked') w
                     WHERE ? = CASE WHEN claims = 0 THEN 'accepted' ELSE
                         (SELECT state FROM blackops.attempts WHERE operation_id = w.id AND claim = w.claims) END",
                )
                .list(tracks())
                .bind(state),
            Some(State::Completed) => select
                .then("SELECT operation_id AS id FROM blackops.attempts WHERE state = 'completed'"),
            Some(state) => select
                .then(
                    "SELECT operation_id AS id FROM blackops.attempts
                     WHERE state <> 'completed' AND retry_at IS NULL AND state = ?",
                )
                .bind(state),
        })
    }
}
