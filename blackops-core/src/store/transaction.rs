//! A transaction on either store.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row as _, SqliteConnection};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};

use super::Store;
use super::column::{RawRow, Row};
use super::pool::{Link, within};
use super::sql::{Sql, sql, sqlite_names};
use super::wake::News;
use crate::clock::Reading;
use crate::error::{Fallible, RuntimeError};

pub(super) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Settings that last for one transaction, so they are safe behind a pooler.
///
/// Every statement has one good plan, through an index. Left to itself the planner would scan
/// tables that were empty when last analysed, and keep that plan as they fill. The time-out frees
/// the locks of a process that has stopped in mid-transaction.
macro_rules! settings {
    () => {
        "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
         SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL DateStyle = ISO;
         SET LOCAL idle_in_transaction_session_timeout = '10s'; SELECT statement_timestamp()"
    };
}

/// A connection of either store.
#[derive(Debug)]
pub enum Connection<'c> {
    Postgres(&'c mut PgConnection),
    Sqlite(&'c mut SqliteConnection),
}

enum Hold<'s> {
    Ours {
        link: Link,
        open: bool,
        _permit: OwnedSemaphorePermit,
        _turn: Option<OwnedMutexGuard<()>>,
    },
    /// The application began the transaction, and will end it.
    Borrowed(Connection<'s>),
}

/// Dropping it without [`commit`](Self::commit) rolls it back.
pub(crate) struct Tx<'s> {
    pub(super) store: &'s Store,
    hold: Hold<'s>,
    pub(crate) reading: Reading,
    /// Whether `reading` came from the database. If not, each statement reads the clock itself.
    timed: bool,
    /// What it has put in the queue, for workers to hear of after the commit.
    pub(crate) news: News,
    pub(super) stored_lanes: Vec<i64>,
    /// It has the lock on schedules' lines. That comes after gates, so it must lock none of those.
    pub(crate) holds_lines: bool,
}

impl Store {
    /// A consistent view, which blocks nobody.
    pub(crate) async fn read(&self) -> Fallible<Tx<'_>> {
        const BEGIN: &str =
            concat!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ", settings!());
        self.begin(Some(BEGIN), "BEGIN", None).await
    }

    pub(crate) async fn write(&self) -> Fallible<Tx<'_>> {
        const BEGIN: &str = concat!("BEGIN ISOLATION LEVEL READ COMMITTED; ", settings!());
        self.begin(Some(BEGIN), "BEGIN IMMEDIATE", self.turn().await).await
    }

    /// For one statement, whose plan needs no settings: on PostgreSQL, a single round trip.
    pub(crate) async fn write_once(&self) -> Fallible<Tx<'_>> {
        // Only a transaction keeps a statement's parse and its execution on one server connection.
        if self.shared.database.pooled {
            return self.write().await;
        }
        self.begin(None, "BEGIN IMMEDIATE", self.turn().await).await
    }

    /// SQLite makes rival writers sleep and try again. Those in one process can queue instead.
    pub(super) async fn turn(&self) -> Option<OwnedMutexGuard<()>> {
        match self.is_postgres() {
            true => None,
            false => Some(self.shared.hub.writer.clone().lock_owned().await),
        }
    }

    /// Works inside the application's transaction, whose settings it leaves alone.
    pub(crate) fn borrow<'s>(&'s self, connection: Connection<'s>) -> Fallible<Tx<'s>> {
        if matches!(connection, Connection::Postgres(_)) != self.is_postgres() {
            let message = format!(
                "this transaction is not on the database of BlackOps ({})",
                self.shared.database
            );
            return Err(RuntimeError::Configuration(message));
        }
        Ok(self.transaction(Hold::Borrowed(connection)))
    }

    fn transaction<'s>(&'s self, hold: Hold<'s>) -> Tx<'s> {
        let manual = self.clock().manual();
        let reading = Reading::new(manual.unwrap_or_else(Utc::now));
        let timed = manual.is_some() || !self.is_postgres();
        let (news, stored_lanes) = Default::default();
        Tx { store: self, hold, reading, timed, news, stored_lanes, holds_lines: false }
    }

    async fn begin(
        &self,
        on_postgres: Option<&'static str>,
        on_sqlite: &'static str,
        turn: Option<OwnedMutexGuard<()>>,
    ) -> Fallible<Tx<'_>> {
        let (mut link, permit) = self.pool.take(&self.shared.database).await?;
        if let Link::Sqlite(connection) = &mut link {
            connection.execute(on_sqlite).await?;
        }
        let open = on_postgres.is_some() || !self.is_postgres();
        let mut tx = self.transaction(Hold::Ours { link, open, _permit: permit, _turn: turn });
        if let Some(begin) = on_postgres {
            tx.open(begin).await?;
        }
        Ok(tx)
    }
}

impl Hold<'_> {
    fn connection(&mut self) -> Connection<'_> {
        match self {
            Self::Ours { link: Link::Postgres(it), .. } => Connection::Postgres(it),
            Self::Ours { link: Link::Sqlite(it), .. } => Connection::Sqlite(it),
            Self::Borrowed(Connection::Postgres(it)) => Connection::Postgres(it),
            Self::Borrowed(Connection::Sqlite(it)) => Connection::Sqlite(it),
        }
    }
}

impl<'s> Tx<'s> {
    /// The database's time when the transaction began.
    pub(crate) fn now(&self) -> DateTime<Utc> {
        self.reading.time
    }

    /// The database's time at this moment.
    pub(crate) fn fresh_now(&self) -> DateTime<Utc> {
        self.store.clock().now(self.reading)
    }

    pub(crate) fn namespace(&self) -> &'s str {
        self.store.namespace()
    }

    /// Runs PostgreSQL statements, the last of which gives the time.
    async fn open(&mut self, statements: &'static str) -> Fallible<()> {
        let Connection::Postgres(connection) = self.hold.connection() else { return Ok(()) };
        let rows = within(STATEMENT_TIMEOUT, connection.fetch_all(statements)).await;
        let rows = rows.inspect_err(|_| self.store.pool.clear())?;
        let time = rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?;
        self.set_time(self.store.clock().manual().unwrap_or(time));
        Ok(())
    }

    /// Makes the rest of a borrowed transaction ours.
    pub(super) async fn take_over(&mut self) -> Fallible<()> {
        self.open(settings!()).await
    }

    pub(super) fn set_time(&mut self, time: DateTime<Utc>) {
        (self.reading, self.timed) = (Reading::new(time), true);
    }

    /// Makes [`now`](Self::now) right in a transaction that we did not begin.
    pub(crate) async fn read_clock(&mut self) -> Fallible<()> {
        if !self.timed
            && let Some(time) = self.fetch(sql("SELECT ?").now(), Row::get).await?.pop()
        {
            self.set_time(time);
        }
        Ok(())
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(self.hold, Hold::Borrowed(_))
    }

    /// Lets go of a borrowed transaction.
    pub(crate) fn into_news(self) -> News {
        self.news
    }

    pub(crate) async fn commit(mut self) -> Fallible<()> {
        if let Hold::Ours { open: true, .. } = self.hold {
            match self.hold.connection() {
                Connection::Postgres(it) => {
                    within(STATEMENT_TIMEOUT, it.execute("COMMIT")).await.map(drop)?
                }
                Connection::Sqlite(it) => it.execute("COMMIT").await.map(drop)?,
            }
        }
        if let Hold::Ours { link, .. } = self.hold {
            self.store.pool.put(link);
            let stored = self.stored_lanes.into_iter().map(|lane| (lane, self.reading.taken));
            self.store.shared.confirmed_lanes.lock().extend(stored);
            self.store.announce(self.news);
        }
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
        match self.hold.connection() {
            Connection::Postgres(connection) => {
                let (schema, now) = (&self.store.shared.database.schema, self.timed.then_some(now));
                let (text, bound) =
                    statement.for_postgres(schema, now).map_err(sqlx::Error::Encode)?;
                let rows = sqlx::query_with(AssertSqlSafe(text), bound).fetch_all(connection);
                let rows = within(STATEMENT_TIMEOUT, rows).await;
                let rows = rows.inspect_err(|_| self.store.pool.clear())?;
                results.reserve(rows.len());
                for row in rows {
                    results.push(read(&mut Row::new(RawRow::Postgres(row)))?);
                }
            }
            Connection::Sqlite(connection) => {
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

    /// Like [`execute_all`](Self::execute_all), and learns the time that they used. `only_track`
    /// is where they queue everything, due at that time.
    pub(super) async fn execute_timed(
        &mut self,
        writes: Vec<Sql<'_>>,
        only_track: Option<i64>,
    ) -> Fallible<()> {
        if self.timed {
            return self.execute_all(writes).await;
        }
        let (shared, alone) =
            (&self.store.shared, matches!(self.hold, Hold::Ours { open: false, .. }));
        let payload = only_track.filter(|_| alone).and_then(|track| shared.notifier.opening(track));
        let time = match &payload {
            None => sql("SELECT ?").now(),
            Some(payload) => {
                sql("SELECT ?, pg_notify(?, ? || (extract(epoch FROM ?) * 1000000)::bigint)")
                    .now()
                    .bind(&shared.database.schema)
                    .bind(payload)
                    .now()
            }
        };
        let times = self.fetch_with(writes, time, Row::get).await?;
        self.news.notified = payload.is_some();
        times.into_iter().for_each(|time| self.set_time(time));
        Ok(())
    }

    /// Its connection, if `COPY` can be used: several statements must commit together.
    pub(super) fn copier(&mut self) -> Option<&mut PgConnection> {
        let is_open = matches!(self.hold, Hold::Ours { open: true, .. });
        match self.hold.connection() {
            Connection::Postgres(connection) if is_open => Some(connection),
            _ => None,
        }
    }

    /// Runs DDL, with no time limit. `blackops?` stands for the schema itself.
    pub(super) async fn script(&mut self, source: &'static str) -> Fallible<()> {
        match self.hold.connection() {
            Connection::Postgres(connection) => {
                let schema = format!("\"{}\"", self.store.shared.database.schema);
                let text = source.replace("blackops.", "blackops?.").replace("blackops?", &schema);
                connection.execute(AssertSqlSafe(text)).await.map(drop)?;
            }
            Connection::Sqlite(connection) => {
                connection.execute(AssertSqlSafe(sqlite_names(source))).await.map(drop)?;
            }
        }
        Ok(())
    }
}
