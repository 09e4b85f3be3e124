//! Searches that do a bounded amount of work, however many operations are stored.

use uuid::Uuid;

use super::Tx;
use super::call_search::calls_with;
use super::column::Row;
use super::search::{IN_LANE, LANE_ORDER, Query, Receipt};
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
            Some(_) if self.has_backlog(query).await? => Route::Operations,
            Some(_) => Route::Whole,
        })
    }

    /// The matches among the next rows, newest first, and where those end unless they are the last.
    pub(crate) async fn stride(
        &mut self,
        route: Route,
        query: Query<'_>,
    ) -> Fallible<(Vec<Receipt>, Option<OperationId>)> {
        let (first, last) = self.id_range(&query);
        let step = |rows: Sql<'static>, length: usize| {
            let end = rows.then(") s WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1 OFFSET ?");
            end.bind(first).bind(last).bind(length)
        };
        let end = match route {
            _ if query.lanes.is_empty() => return Ok((Vec::new(), None)),
            Route::Whole => return Ok((self.search(&query).await?, None)),
            // As far as the busiest lane's share goes.
            Route::Operations if query.is_by_lane() => {
                let ends = sql("SELECT (").then(IN_LANE).bind(first).bind(last).then(LANE_ORDER);
                let ends = ends.then(" LIMIT 1 OFFSET ?) FROM ? r");
                ends.bind(STRIDE / query.lanes.len()).table(query.each_lane())
            }
            Route::Operations => {
                step(sql("SELECT id FROM (SELECT id FROM blackops.operations"), STRIDE)
            }
            Route::Endings(state) => {
                let endings =
                    sql("SELECT id FROM (SELECT operation_id AS id FROM blackops.attempts
                     WHERE state <> 'completed' AND retry_at IS NULL AND state = ?");
                // Each ending leads to an operation on a page of its own.
                step(endings.bind(state), STRIDE / 10)
            }
        };
        let end = self.fetch(end, Row::get::<Option<_>>).await?.into_iter().max().flatten();
        let query = Query { from: end.unwrap_or(first), ..query };
        let found = match route {
            Route::Operations => self.walk(&query).await?,
            _ => self.search(&query).await?,
        };
        Ok((found, end))
    }

    /// Where one step of a search for calls ends, unless it is the last. Each call costs more than an
    /// operation, so the step is shorter.
    pub(crate) async fn call_stride(&mut self, filter: &CallFilter) -> Fallible<Option<CallId>> {
        let end = sql("SELECT id FROM ").then(calls_with(filter.status));
        let end = end.then(" WHERE id < ? ORDER BY id DESC LIMIT 1 OFFSET ?");
        let end = end.bind(filter.before.unwrap_or(Uuid::max().into())).bind(STRIDE / 4);
        Ok(self.fetch(end, Row::get).await?.pop())
    }
}
