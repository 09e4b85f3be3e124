//! Finds operations by state, lane and time, newest first.

use std::time::Duration;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::sql::{Sql, Table, sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::State;

/// How far a producer's clock, which makes ids, may be from the database's.
const CLOCK_SLACK: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub state: Option<State>,
    pub lanes: &'a [i64],
    /// A type or a queue was asked for, so matches may be few and far between.
    pub narrow: bool,
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
    /// The least id to look at.
    pub from: OperationId,
    pub before: Option<OperationId>,
    pub limit: usize,
}

impl Query<'_> {
    /// Whether to read each lane on its own. With many, that costs more than passing over others.
    pub(super) fn is_by_lane(&self) -> bool {
        self.narrow && self.lanes.len() <= 50
    }

    pub(super) fn each_lane<'a>(&self) -> Table<'a, i64> {
        table(self.lanes.iter().copied()).column("wanted", |lane| lane)
    }

    fn tracks(&self) -> impl Iterator<Item = i64> {
        self.lanes.iter().flat_map(|lane| [*lane, -lane])
    }

    /// Adds the conditions on what is written once about an operation.
    fn received<'a>(&self, select: Sql<'a>) -> Sql<'a> {
        // The sum keeps the whole list from being taken as the key of the index by lane.
        let select = select.then("0 + lane IN ? AND received_at >= ? AND received_at < ?");
        select.list(self.lanes.iter().copied()).bind(self.since).bind(self.until)
    }
}

/// The operations of the lane `r.wanted` between two ids. PostgreSQL must not take the primary key,
/// and pass over every other lane. With `=` that would give it the order, and without `BETWEEN`,
/// which it guesses to be narrow, it would seem cheaper once the table has been analysed.
pub(super) const IN_LANE: &str = "SELECT id FROM blackops.operations o
    WHERE lane {IN (r.wanted, r.wanted) AND lane BETWEEN r.wanted AND r.wanted}[= r.wanted]
      AND lane > 0 AND id >= ? AND id < ?";
pub(super) const LANE_ORDER: &str = " ORDER BY lane DESC, id DESC";

/// An operation `o` that has been claimed since passes too.
const LEFT_IN_STATE: &str = " AND ? = coalesce((SELECT state FROM blackops.attempts
    WHERE operation_id = o.id ORDER BY claim DESC LIMIT 1), 'accepted')";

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
        let state = match query.state {
            // A backlog is newer than what has completed, so a walk would have to get past it.
            Some(State::Completed) if query.is_by_lane() && !self.has_backlog(query).await? => {
                return self.walk(query).await;
            }
            Some(state) => state,
            None => return self.walk(query).await,
        };
        // Sorted first, so that the look-ups end with the page.
        let (first, last) = self.id_range(query);
        let ids = self.source(state, query).await?.then(
            ") s WHERE id >= ? AND id < ? ORDER BY id DESC {OFFSET 0}[LIMIT -1]) o WHERE true",
        );
        let ids = match (ids.bind(first).bind(last), state) {
            (ids, State::RetryScheduled | State::Waiting | State::Parked) => {
                ids.then(LEFT_IN_STATE).bind(state)
            }
            (ids, _) => ids,
        };
        let ids = query.received(ids.then(" AND (SELECT "));
        self.page(ids.then(" FROM blackops.operations WHERE id = o.id)"), query).await
    }

    /// Whether too many operations wait for a search to read them all in a moment.
    pub(super) async fn has_backlog(&mut self, query: &Query<'_>) -> Fallible<bool> {
        const MANY: usize = 10_000;
        let waiting =
            sql("SELECT count(*) FROM (SELECT 1 FROM blackops.ready WHERE lane IN ? UNION ALL
                                   SELECT 1 FROM blackops.tickets LIMIT ?) w");
        Ok(self.fetch(waiting.list(query.tracks()).bind(MANY), Row::get::<u64>).await?
            == [MANY as u64])
    }

    /// Searches along the operations themselves.
    pub(super) async fn walk(&mut self, query: &Query<'_>) -> Fallible<Vec<Receipt>> {
        let (first, last) = self.id_range(query);
        let ids = match query.state {
            _ if query.is_by_lane() => {
                sql("SELECT id FROM ? r CROSS JOIN {LATERAL }[blackops.operations WHERE id IN ](")
                    .table(query.each_lane())
                    .then(IN_LANE)
                    .bind(first)
                    .bind(last)
            }
            // These are rare, and one pass over `attempts` is quicker than a look-up for each operation.
            Some(state @ (State::RetryScheduled | State::Waiting | State::Parked)) => {
                sql("SELECT id FROM blackops.operations o WHERE id {= ANY (ARRAY}[IN ](
                    SELECT operation_id FROM blackops.attempts
                    WHERE operation_id >= ? AND operation_id < ? AND state = ?){)}")
                .bind(first)
                .bind(last)
                .bind(state)
            }
            _ => sql("SELECT id FROM blackops.operations o WHERE id >= ? AND id < ?")
                .bind(first)
                .bind(last),
        };
        let ids = query.received(ids.then(" AND "));
        let ids =
            query.state.into_iter().fold(ids, |ids, state| ids.then(LEFT_IN_STATE).bind(state));
        let ids = match query.is_by_lane() {
            true => ids.then(LANE_ORDER).then(" LIMIT ?){ found}").bind(query.limit),
            false => ids,
        };
        self.page(ids, query).await
    }

    async fn page(&mut self, ids: Sql<'_>, query: &Query<'_>) -> Fallible<Vec<Receipt>> {
        let ids =
            self.fetch(ids.then(" ORDER BY id DESC LIMIT ?").bind(query.limit), Row::get).await?;
        self.receipts(ids).await.map(|receipts| receipts.into_iter().rev().collect())
    }

    /// The ids that may be in a state, from the smallest table that knows them.
    async fn source<'a>(&mut self, state: State, query: &Query<'_>) -> Fallible<Sql<'a>> {
        let select = sql("SELECT id FROM (SELECT id FROM (");
        Ok(match state {
            State::Running => {
                let members = self.open_leases().await?.into_iter().flat_map(|lease| lease.members);
                select.then("SELECT id FROM ? r").table(table(members).column("id", |it| it.id))
            }
            _ if !state.has_ended() => select
                .then(
                    "SELECT id FROM (SELECT id, claims FROM blackops.ready WHERE lane IN ? UNION ALL
                                     SELECT id, claims FROM blackops.tickets WHERE state = 'parked') w
                     WHERE (claims = 0) = ?",
                )
                .list(query.tracks())
                .bind(state == State::Accepted),
            State::Completed => select
                .then("SELECT operation_id AS id FROM blackops.attempts WHERE state = 'completed'"),
            _ => select
                .then(
                    "SELECT operation_id AS id FROM blackops.attempts
                     WHERE state <> 'completed' AND retry_at IS NULL AND state = ?",
                )
                .bind(state),
        })
    }
}
