//! Searches that do a bounded amount of work, however many operations are stored.

use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::search::{Query, Receipt};
use super::sql::{Sql, sql};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::State;
use crate::service::{CallFilter, CallId};

/// How many rows one step of a search reads.
const STRIDE: usize = 10_000;

/// Where a search looks.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// Among the few that wait or run, all at once.
    Whole,
    /// Along the index of rare endings.
    Endings(State),
    /// Along all operations. A state that has not ended may then match one that has been claimed.
    Operations,
}

impl Tx<'_> {
    pub(crate) async fn route(&mut self, query: &Query<'_>) -> Fallible<Route> {
        Ok(match query.state {
            None | Some(State::Completed) => Route::Operations,
            Some(State::Running) => Route::Whole,
            Some(state) if state.has_ended() => Route::Endings(state),
            Some(_) => {
                let waiting = sql(
                    "SELECT count(*) FROM (SELECT 1 FROM blackops.ready WHERE lane IN ? UNION ALL
                                           SELECT 1 FROM blackops.tickets LIMIT ?) w",
                );
                let tracks = query.lanes.iter().flat_map(|lane| [*lane, -lane]);
                let count = self.fetch(waiting.list(tracks).bind(STRIDE), Row::get::<u64>).await?;
                if count == [STRIDE as u64] { Route::Operations } else { Route::Whole }
            }
        })
    }

    /// The matches among the next rows, newest first, and where those end unless they are the last.
    pub(crate) async fn stride(
        &mut self,
        route: Route,
        query: Query<'_>,
    ) -> Fallible<(Vec<Receipt>, Option<OperationId>)> {
        let (first, last) = self.id_range(&query);
        let rows = match route {
            _ if query.lanes.is_empty() => return Ok((Vec::new(), None)),
            Route::Whole => return Ok((self.search(&query).await?, None)),
            Route::Operations => sql("SELECT id FROM (SELECT id FROM blackops.operations"),
            Route::Endings(state) => {
                sql("SELECT id FROM (SELECT operation_id AS id FROM blackops.attempts
                     WHERE state <> 'completed' AND retry_at IS NULL AND state = ?")
                .bind(state)
            }
        };
        let end = rows.then(") s WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1 OFFSET ?");
        // Each ending leads to an operation on a page of its own.
        let stride = if matches!(route, Route::Endings(_)) { STRIDE / 10 } else { STRIDE };
        let end = self.fetch(end.bind(first).bind(last).bind(stride), Row::get).await?.pop();
        let query = Query { from: end.unwrap_or(first), ..query };
        let found = match route {
            Route::Operations => self.fetch(walk(&query, last), Receipt::read).await?,
            _ => self.search(&query).await?,
        };
        Ok((found, end))
    }

    /// Where one step of a search for calls ends, unless it is the last. Each call costs more than an
    /// operation, so the step is shorter.
    pub(crate) async fn call_stride(&mut self, filter: &CallFilter) -> Fallible<Option<CallId>> {
        let open = filter.status.is_some_and(|status| !status.has_ended());
        let end = sql("SELECT id FROM ").then(if open {
            "blackops.open_calls"
        } else {
            "blackops.calls"
        });
        let end = end.then(" WHERE id < ? ORDER BY id DESC LIMIT 1 OFFSET ?");
        let end = end.bind(filter.before.unwrap_or(Uuid::max().into())).bind(STRIDE / 4);
        Ok(self.fetch(end, Row::get).await?.pop())
    }
}

/// The matches from `query.from` up to `last`.
fn walk<'a>(query: &Query<'_>, last: OperationId) -> Sql<'a> {
    const LAST_STATE: &str = " AND ? = coalesce((SELECT state FROM blackops.attempts
        WHERE operation_id = o.id ORDER BY claim DESC LIMIT 1), 'accepted')";
    let select = sql(Receipt::SELECT).then("o WHERE ");
    let select = match query.state {
        // These are rare, and one pass over `attempts` is quicker than a look-up for each operation.
        Some(state @ (State::RetryScheduled | State::Waiting | State::Parked)) => select
            .then(
                "id {= ANY (ARRAY}[IN ](SELECT operation_id FROM blackops.attempts
                                        WHERE operation_id >= ? AND operation_id < ? AND state = ?){)}",
            )
            .bind(query.from)
            .bind(last)
            .bind(state),
        _ => select.then("id >= ? AND id < ?").bind(query.from).bind(last),
    };
    let select = select.then(" AND lane IN ? AND received_at >= ? AND received_at < ?");
    let select = select.list(query.lanes.iter().copied()).bind(query.since).bind(query.until);
    let select = query.state.into_iter().fold(select, |it, state| it.then(LAST_STATE).bind(state));
    select.then(" ORDER BY id DESC LIMIT ?").bind(query.limit)
}
