//! Transactions that a handler writes in, and that we then commit with its completion.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use sqlx::pool::PoolOptions;
use sqlx::{
    AssertSqlSafe, Connection as _, Executor, PgConnection, Postgres, Row, SqlSafeStr, Sqlite,
    Transaction,
};
use tokio::sync::{Mutex, OwnedMutexGuard};
use uuid::Uuid;

use super::database::{Address, AnyPool};
use super::pool::{TRUSTED_FOR, within};
use super::settle::Settlement;
use super::transaction::STATEMENT_TIMEOUT;
use super::wake::News;
use super::{Connection, Store, Tx};
use crate::error::{Fallible, RuntimeError};

/// The size of the pool, when the application has given none of its own.
const CONNECTIONS: u32 = 10;

/// Another process that waits for a SQLite lock looks every 100 ms. After handlers have held the
/// lock for `STRETCH`, they leave it alone for `GAP`, so that its heartbeat gets in.
const STRETCH: Duration = Duration::from_secs(1);
const GAP: Duration = Duration::from_millis(150);

#[derive(Default)]
pub(super) struct Source {
    own_pool: OnceLock<AnyPool>,
    /// Only one handler at a time queues for the SQLite lock, so our own writes never wait behind
    /// more than one. It holds the time that they have had since their last gap.
    sqlite_line: Arc<Mutex<Duration>>,
}

impl Source {
    pub(super) async fn close(&self) {
        let close = async {
            match self.own_pool.get() {
                Some(AnyPool::Postgres(pool)) => pool.close().await,
                Some(AnyPool::Sqlite(pool)) => pool.close().await,
                None => {}
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), close).await;
    }
}

pub enum Handover {
    Postgres(Transaction<'static, Postgres>),
    Sqlite(Transaction<'static, Sqlite>, Turn),
}

pub struct Turn {
    line: OwnedMutexGuard<Duration>,
    since: Instant,
    _writer: Option<OwnedMutexGuard<()>>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        *self.line += self.since.elapsed();
    }
}

async fn is_writable(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let writable = "SELECT current_setting('transaction_read_only') = 'off'";
    within(TRUSTED_FOR, connection.fetch_one(writable)).await?.try_get(0)
}

impl Store {
    fn handler_pool(&self) -> &AnyPool {
        let database = &self.shared.database;
        database.pool.as_ref().unwrap_or_else(|| {
            self.shared.handover.own_pool.get_or_init(|| match &database.address {
                Address::Postgres(options) => PoolOptions::<Postgres>::new()
                    .max_connections(CONNECTIONS)
                    .acquire_timeout(Duration::from_secs(60 * 60))
                    // This check stands for the usual ping, and also drops a demoted primary.
                    .test_before_acquire(false)
                    .before_acquire(|connection, _| Box::pin(is_writable(connection)))
                    // The pool's own ping would wait for ever on a silent connection, and keep its place.
                    .after_release(|connection, _| {
                        Box::pin(async {
                            within(TRUSTED_FOR, connection.ping()).await.map(|()| true)
                        })
                    })
                    .connect_lazy_with((**options).clone())
                    .into(),
                Address::Sqlite(options) => PoolOptions::<Sqlite>::new()
                    .max_connections(1)
                    .connect_lazy_with((**options).clone())
                    .into(),
            })
        })
    }

    /// `timeout` is the attempt's: the server ends a transaction that a frozen process left open.
    pub(crate) async fn hand_over(&self, timeout: Duration) -> Fallible<Handover> {
        match self.handler_pool() {
            AnyPool::Postgres(pool) => {
                let millis = timeout.as_millis().min(i32::MAX as u128);
                let begin = format!(
                    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = {millis}"
                );
                let begin = Some(AssertSqlSafe(begin).into_sql_str());
                let begin = Transaction::begin(pool.acquire().await?, begin);
                Ok(Handover::Postgres(within(STATEMENT_TIMEOUT, begin).await?))
            }
            AnyPool::Sqlite(pool) => {
                let mut line = self.shared.handover.sqlite_line.clone().lock_owned().await;
                if *line >= STRETCH {
                    tokio::time::sleep(GAP).await;
                    *line = Duration::ZERO;
                }
                let connection = pool.acquire().await?;
                let writer = self.turn().await;
                let begin = sqlx::SqlStr::from_static("BEGIN IMMEDIATE");
                let transaction = Transaction::begin(connection, Some(begin)).await?;
                Ok(Handover::Sqlite(
                    transaction,
                    Turn { line, since: Instant::now(), _writer: writer },
                ))
            }
        }
    }

    /// Commits the handler's writes and its completion together, if its lease still holds.
    pub(crate) async fn complete(
        &self,
        mut handover: Handover,
        lease: Uuid,
        settlement: &Settlement,
    ) -> Fallible<()> {
        let mut tx = self.take_over(&mut handover).await?;
        if tx.fence([lease].into_iter()).await?.is_empty() {
            return Err(RuntimeError::Storage("the lease was lost before the commit".into()));
        }
        tx.settle(&[settlement], &[]).await?;
        let news = tx.into_news();
        self.commit_handover(handover, news).await
    }

    /// Adds our own statements to a handler's transaction.
    pub(crate) async fn take_over<'s>(&'s self, handover: &'s mut Handover) -> Fallible<Tx<'s>> {
        let mut tx = self.borrow(handover.connection())?;
        tx.take_over().await?;
        Ok(tx)
    }

    pub(crate) async fn commit_handover(&self, handover: Handover, news: News) -> Fallible<()> {
        match handover {
            Handover::Postgres(transaction) => {
                within(STATEMENT_TIMEOUT, transaction.commit()).await?
            }
            Handover::Sqlite(transaction, _turn) => transaction.commit().await?,
        }
        self.announce(news);
        Ok(())
    }
}

impl Handover {
    pub(crate) fn connection(&mut self) -> Connection<'_> {
        match self {
            Self::Postgres(transaction) => Connection::Postgres(transaction),
            Self::Sqlite(transaction, _) => Connection::Sqlite(transaction),
        }
    }
}
