//! The plain SQL that places cursors and checks results.

use std::time::Duration;

use anyhow::{Result, ensure};
use blackops::Database;
use chrono::{DateTime, DurationRound, SecondsFormat, TimeDelta, Timelike, Utc};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

/// It connects afresh for each statement. An open connection would spare a measured process the
/// work of being the first and last user of a SQLite file.
pub struct Store {
    pub url: String,
}

impl Store {
    pub async fn create(url: String) -> Result<Self> {
        Database::from_url(&url)?.migrate().await?;
        Ok(Self { url })
    }

    pub fn is_postgres(&self) -> bool {
        !self.url.starts_with("sqlite")
    }

    /// Sets these cursors `minutes` before the present minute, which it returns as an SQL literal.
    pub async fn place_cursors(&self, names: &[&str], minutes: usize) -> Result<String> {
        let minute = steady_minute().await?;
        let cursor = literal(minute - TimeDelta::minutes(minutes.try_into()?));
        let rows: Vec<_> =
            names.iter().map(|name| format!("('{name}', {cursor}, {cursor})")).collect();
        self.run(&format!(
            "INSERT INTO blackops.schedule_states (schedule_name, cursor_at, first_evaluated_at)
             VALUES {} ON CONFLICT (schedule_name, namespace) DO UPDATE SET cursor_at = {cursor}",
            rows.join(", ")
        ))
        .await?;
        Ok(literal(minute))
    }

    /// Makes the present minute due for the run-time schedules that `condition` picks.
    pub async fn make_due(&self, condition: &str) -> Result<()> {
        let minute = steady_minute().await?;
        let (cursor, next) = (literal(minute - TimeDelta::minutes(1)), literal(minute));
        let update = format!(
            "UPDATE blackops.schedule_states SET cursor_at = {cursor}, next_at = {next} WHERE {condition}"
        );
        self.run(&update).await.map(drop)
    }

    /// Checks the number of rows in `rows`, which is a table with an optional `WHERE`.
    pub async fn expect(&self, rows: &str, expected: usize) -> Result<()> {
        let found = self.run(&format!("SELECT count(*) FROM blackops.{rows}")).await?;
        let found = usize::try_from(found.unwrap_or(0))?;
        ensure!(found == expected, "{found} rows in {rows}, expected {expected}");
        Ok(())
    }

    /// Runs a statement that names its tables as PostgreSQL does, and returns its number, if any.
    pub async fn run(&self, sql: &str) -> Result<Option<i64>> {
        if self.is_postgres() {
            let mut connection = PgConnection::connect(&self.url).await?;
            let number =
                sqlx::query_scalar(AssertSqlSafe(sql)).fetch_optional(&mut connection).await?;
            connection.close().await?;
            return Ok(number);
        }
        let sql = sql.replace("blackops.schedule_", "schedule_").replace("blackops.", "blackops_");
        let mut connection = SqliteConnection::connect(&self.url).await?;
        let number = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_optional(&mut connection).await?;
        connection.close().await?;
        Ok(number)
    }
}

/// The present minute, once enough of it is left for a run to begin in it. The database is on this
/// host, and so has the same clock.
async fn steady_minute() -> Result<DateTime<Utc>> {
    while Utc::now().second() >= 57 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(Utc::now().duration_trunc(TimeDelta::minutes(1))?)
}

/// In the form that SQLite stores, which PostgreSQL reads too.
fn literal(time: DateTime<Utc>) -> String {
    format!("'{}'", time.to_rfc3339_opts(SecondsFormat::Micros, true))
}
