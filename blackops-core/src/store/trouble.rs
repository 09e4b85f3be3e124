//! What has gone wrong and is still there: dead letters and parked runs.

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::sql::sql;
use crate::error::Fallible;
use crate::journal::Event;

/// The dead letters of one lane and cause.
pub(crate) struct DeadCount {
    pub lane: i64,
    pub cause: String,
    pub count: u64,
    pub latest_at: DateTime<Utc>,
}

impl Tx<'_> {
    /// Of every namespace.
    pub(crate) async fn unretried_dead_letters(&mut self) -> Fallible<Vec<DeadCount>> {
        let counts = sql(
            "SELECT coalesce((SELECT lane FROM blackops.operations WHERE id = a.operation_id), 0),
                    coalesce(category, ''), count(*), max(finished_at)
             FROM blackops.attempts a
             WHERE state <> 'completed' AND retry_at IS NULL AND state = 'dead_lettered'
               AND (SELECT 1 FROM blackops.events WHERE operation_id = a.operation_id AND event = ?) IS NULL
             GROUP BY 1, 2",
        );
        let read = |row: &mut Row| {
            Ok(DeadCount {
                lane: row.get()?,
                cause: row.get()?,
                count: row.get()?,
                latest_at: row.get()?,
            })
        };
        self.fetch(counts.bind(Event::Retried), read).await
    }

    /// One of `lanes` that has a parked run, however old that is and whether or not it is due again.
    pub(crate) async fn lane_with_parked_run(&mut self, lanes: Vec<i64>) -> Fallible<Option<i64>> {
        // The bound on `retry_at` excludes nothing. It leads both planners to the partial index.
        let parked = sql(
            "SELECT lane FROM (
                 SELECT (SELECT lane FROM blackops.operations WHERE id = a.operation_id) AS lane
                 FROM blackops.attempts a WHERE state = 'parked' AND retry_at > ?
                   AND claim = (SELECT max(claim) FROM blackops.attempts WHERE operation_id = a.operation_id)
             ) p WHERE lane IN ? LIMIT 1",
        );
        Ok(self.fetch(parked.bind(DateTime::UNIX_EPOCH).list(lanes), Row::get).await?.pop())
    }
}
