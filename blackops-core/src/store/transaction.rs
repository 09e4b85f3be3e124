//! A transaction on either store.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Executor, Row as _};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};

use super::Store;
use super::column::{RawRow, Row};
use super::pool::{Link, within};
use super::sql::{Sql, sqlite_names};
use crate::clock::Reading;
use crate::error::Fallible;

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Settings that last for one transaction, so they are safe behind a pooler.
///
/// Every statement has one good plan, through an index. Left to itself the planner would scan
/// tables that were empty when last analysed, and keep that plan as they fill. The time-out frees
/// the locks of a process that has stopped in mid-transaction.
macro_rules! postgres_begin {
    ($mode:literal) => {
        concat!(
            "BEGIN ISOLATION LEVEL ",
            $mode,
            "; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
             SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_generic_plan;
             SET LOCAL idle_in_transaction_session_timeout = '10s';
             SET LOCAL DateStyle = ISO; SELECT statement_timestamp()"
        )
    };
}

/// Dropping it without [`commit`](Self::commit) rolls it back.
pub(crate) struct Tx<'s> {
    pub(super) store: &'s Store,
    pub(super) link: Link,
    pub(crate) reading: Reading,
    _permit: OwnedSemaphorePermit,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Store {
    /// A consistent view, which blocks nobody.
    pub(crate) async fn read(&self) -> Fallible<Tx<'_>> {
        self.begin(postgres_begin!("REPEATABLE READ READ ONLY"), "BEGIN", None).await
    }

    pub(crate) async fn write(&self) -> Fallible<Tx<'_>> {
        // SQLite makes rival writers sleep and try again. Those in one process can queue instead.
        let turn = match self.is_postgres() {
            true => None,
            false => Some(self.shared.writer.clone().lock_owned().await),
        };
        self.begin(postgres_begin!("READ COMMITTED"), "BEGIN IMMEDIATE", turn).await
    }

    async fn begin(
        &self,
        on_postgres: &'static str,
        on_sqlite: &'static str,
        turn: Option<OwnedMutexGuard<()>>,
    ) -> Fallible<Tx<'_>> {
        let (mut link, permit) = self.pool.take(&self.shared.database.address).await?;
        let time = match &mut link {
            Link::Postgres(connection) => {
                let rows = within(STATEMENT_TIMEOUT, connection.fetch_all(on_postgres)).await;
                let rows = rows.inspect_err(|_| self.pool.clear())?;
                rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?
            }
            Link::Sqlite(connection) => {
                connection.execute(on_sqlite).await?;
                Utc::now()
            }
        };
        let reading = Reading::new(self.clock().manual().unwrap_or(time));
        Ok(Tx { store: self, link, reading, _permit: permit, _turn: turn })
    }
}

impl<'s> Tx<'s> {
    /// The database's time when the transaction began.
    pub(crate) fn now(&self) -> DateTime<Utc> {
        self.reading.time
    }

    pub(super) fn namespace(&self) -> &'s str {
        self.store.namespace()
    }

    pub(crate) async fn commit(mut self) -> Fallible<()> {
        match &mut self.link {
            Link::Postgres(it) => {
                within(STATEMENT_TIMEOUT, it.execute("COMMIT")).await.map(drop)?
            }
            Link::Sqlite(it) => it.execute("COMMIT").await.map(drop)?,
        }
        self.store.pool.put(self.link);
        Ok(())
    }

    pub(super) async fn fetch<T>(
        &mut self,
        statement: Sql<'_>,
        mut read: impl FnMut(&mut Row) -> Fallible<T>,
    ) -> Fallible<Vec<T>> {
        let mut results = Vec::new();
        if statement.idle {
            return Ok(results);
        }
        let now = self.now();
        match &mut self.link {
            Link::Postgres(connection) => {
                let schema = &self.store.shared.database.schema;
                let (text, bound) =
                    statement.for_postgres(schema, Some(now)).map_err(sqlx::Error::Encode)?;
                let rows = sqlx::query_with(AssertSqlSafe(text), bound).fetch_all(connection);
                let rows = within(STATEMENT_TIMEOUT, rows).await;
                for row in rows.inspect_err(|_| self.store.pool.clear())? {
                    results.push(read(&mut Row::new(RawRow::Postgres(row)))?);
                }
            }
            Link::Sqlite(connection) => {
                let (text, bound) = statement.for_sqlite(now).map_err(sqlx::Error::Encode)?;
                let mut rows = sqlx::query_with(AssertSqlSafe(text), bound).fetch(connection);
                while let Some(row) = rows.try_next().await? {
                    results.push(read(&mut Row::new(RawRow::Sqlite(row)))?);
                }
            }
        }
        Ok(results)
    }

    pub(super) async fn execute(&mut self, statement: Sql<'_>) -> Fallible<()> {
        self.fetch(statement, |_| Ok(())).await.map(drop)
    }

    /// Runs `writes`, then `last`, none of which may depend on the effects of another.
    pub(super) async fn fetch_with<T>(
        &mut self,
        mut writes: Vec<Sql<'_>>,
        last: Sql<'_>,
        read: impl FnMut(&mut Row) -> Fallible<T>,
    ) -> Fallible<Vec<T>> {
        writes.retain(|write| !write.idle);
        if self.store.is_postgres() && !last.idle {
            return self.fetch(Sql::merged(writes, last), read).await;
        }
        for write in writes {
            self.execute(write).await?;
        }
        self.fetch(last, read).await
    }

    /// Runs statements none of which depends on the effects of another.
    pub(super) async fn execute_all(&mut self, mut writes: Vec<Sql<'_>>) -> Fallible<()> {
        writes.retain(|write| !write.idle);
        let Some(last) = writes.pop() else { return Ok(()) };
        self.fetch_with(writes, last, |_| Ok(())).await.map(drop)
    }

    /// Runs DDL, with no time limit. `blackops?` stands for the schema itself.
    pub(super) async fn script(&mut self, source: &'static str) -> Fallible<()> {
        match &mut self.link {
            Link::Postgres(connection) => {
                let schema = format!("\"{}\"", self.store.shared.database.schema);
                let text = source.replace("blackops.", "blackops?.").replace("blackops?", &schema);
                connection.execute(AssertSqlSafe(text)).await.map(drop)?;
            }
            Link::Sqlite(connection) => {
                connection.execute(AssertSqlSafe(sqlite_names(source))).await.map(drop)?;
            }
        }
        Ok(())
    }
}
