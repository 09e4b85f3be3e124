//! A month of operations, written in bulk. None of this is timed.

use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

use crate::application::QUEUES;

const MINUTE: u64 = 60_000;
const MONTH: u64 = 30 * 24 * 60 * MINUTE;

enum Store {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl Store {
    /// Runs a statement that names its tables as PostgreSQL does, and gives its numbers.
    async fn run(&mut self, sql: &str) -> Result<Vec<i64>> {
        Ok(match self {
            Self::Postgres(it) => sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(it).await?,
            Self::Sqlite(it) => {
                let sql = sql.replace("blackops.schedule_", "schedule_");
                let sql = sql.replace("blackops.", "blackops_");
                sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(it).await?
            }
        })
    }

    /// A table of `n`, and of `id` and `at`, which follow from the time in milliseconds.
    fn rows(&self, from: usize, to: usize, step: usize, millis: &str) -> String {
        match self {
            Self::Postgres(_) => format!(
                "(SELECT n, (lpad(to_hex(ms), 12, '0') || '70008000' || lpad(to_hex(n), 12, '0'))::uuid AS id,
                         to_timestamp(ms / 1000.0::float) AS at
                  FROM (SELECT n, {millis} AS ms
                        FROM (SELECT generate_series({from}::bigint, {to} - 1, {step}) AS n) s) s) r"
            ),
            Self::Sqlite(_) => format!(
                "(WITH RECURSIVE s (n) AS (SELECT {from} UNION ALL SELECT n + {step} FROM s WHERE n + {step} < {to})
                  SELECT n, printf('%08x-%04x-7000-8000-%012x', ms >> 16, ms & 65535, n) AS id,
                         strftime('%Y-%m-%dT%H:%M:%f000Z', ms / 1000.0, 'unixepoch') AS at
                  FROM (SELECT n, {millis} AS ms FROM s)) r"
            ),
        }
    }
}

/// The newest `waiting` are due. Of the rest, one in 100 took two attempts, one in 500 is a dead
/// letter, and one in 10 served a call. The oldest of all is the second of its type.
pub async fn fill(url: &str, operations: usize, waiting: usize) -> Result<()> {
    let mut store = match url.starts_with("sqlite") {
        true => Store::Sqlite(SqliteConnection::connect(url).await?),
        false => Store::Postgres(PgConnection::connect(url).await?),
    };
    let lanes = store.run("SELECT id FROM blackops.lanes WHERE queue LIKE 'queue-%'").await?;
    let rare = store.run("SELECT id FROM blackops.lanes WHERE type = 'bench.rare'").await?[0];
    let lanes = lanes.iter().enumerate().map(|(n, lane)| format!("WHEN {n} THEN {lane} "));
    let lane = format!(
        "CASE WHEN n = 0 THEN {rare} ELSE CASE n % {QUEUES} {}END END",
        String::from_iter(lanes)
    );

    let now = u64::try_from(UNIX_EPOCH.elapsed()?.as_millis())?;
    let millis = format!("{} + n * {MONTH} / {operations}", now - MONTH - 10 * MINUTE);
    let rows = |from, to, step| store.rows(from, to, step, &millis);
    let ended = operations - waiting;
    let mut statements = vec![
        format!(
            "INSERT INTO blackops.operations (id, lane, received_at, due_at, backoff_ms, max_backoff_ms,
                                              timeout_ms, max_attempts, value)
             SELECT id, {lane}, at, at, 1000, 60000, 60000, 2, '\"{}\"' FROM {}",
            "x".repeat(98),
            rows(0, operations, 1)
        ),
        format!(
            "INSERT INTO blackops.attempts (operation_id, claim, attempt, started_at, finished_at, state, category, detail)
             SELECT id, CASE n % 100 WHEN 7 THEN 2 ELSE 1 END, CASE n % 100 WHEN 7 THEN 2 ELSE 1 END, at, at,
                    CASE n % 500 WHEN 7 THEN 'dead_lettered' ELSE 'completed' END,
                    CASE n % 500 WHEN 7 THEN 'error' END, 'null' FROM {}",
            rows(0, ended, 1)
        ),
        format!(
            "INSERT INTO blackops.attempts (operation_id, claim, attempt, started_at, finished_at, retry_at, state, category)
             SELECT id, 1, 1, at, at, at, 'retry_scheduled', 'error' FROM {}",
            rows(7, ended, 100)
        ),
        format!(
            "INSERT INTO blackops.ready (lane, due_at, id, claims, attempts) SELECT {lane}, at, id, 0, 0 FROM {}",
            rows(ended, operations, 1)
        ),
        format!(
            "INSERT INTO blackops.calls (id, caller_id, correlation_id, fingerprint, requested_at, dispatched,
                                         caller_namespace, namespace, address, mode)
             SELECT id, id, id, id, at, true, 'other', 'default', 'default/bench/jobs/run', 'sync' FROM {}",
            rows(1, ended, 10)
        ),
        format!(
            "INSERT INTO blackops.call_ends (id, ended_at, broke, outcome) SELECT id, at, false, 'completed' FROM {}",
            rows(1, ended, 10)
        ),
    ];
    let past = |steps, minutes: u64| {
        let step = minutes * MINUTE;
        store.rows(1, steps, 1, &format!("{} - n * {step}", now / step * step))
    };
    statements.push(format!(
        "INSERT INTO blackops.schedule_occurrences (schedule_name, scheduled_at, evaluated_at, accepted_at, state, operation_id)
         SELECT schedule_name, at, at, at, 'completed', id FROM blackops.schedule_states, {}",
        past(200, 60)
    ));
    statements.extend([("hour", 1), ("day", 15), ("week", 120)].map(|(period, minutes)| {
        format!(
            "INSERT INTO blackops.tallies (namespace, period, at, queue, completed, retried, failed, started,
                                           fell_due, waited_ms, longest_wait_ms)
             SELECT 'default', '{period}', at, queue, 500 + n, 5, 1, 500, 500, 9000, 90 FROM blackops.lanes, {}
             WHERE queue LIKE 'queue-%' ON CONFLICT DO NOTHING",
            past(120, minutes)
        )
    }));
    // What the server would have seen to over the month.
    if let Store::Postgres(_) = store {
        statements.extend(["VACUUM ANALYZE", "CHECKPOINT"].map(String::from));
    }
    for statement in statements {
        store.run(&statement).await?;
    }
    let stored = store.run("SELECT count(*) FROM blackops.operations").await?[0];
    ensure!(stored > i64::try_from(operations)?, "only {stored} operations are stored");
    match store {
        Store::Postgres(connection) => Ok(connection.close().await?),
        Store::Sqlite(connection) => Ok(connection.close().await?),
    }
}
