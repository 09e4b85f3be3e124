//! Our own few connections.
//!
//! A connection comes back only after a clean commit. One that met an error or a cancellation is
//! closed, which rolls it back and also drops connections to a demoted primary. sqlx's pool would
//! cost a round trip on each release, and reports a refused connection as a time-out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlx::{ConnectOptions, Connection, PgConnection, SqliteConnection};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::database::{Address, Database};
use crate::sync::Lock;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection that has rested this long may have been cut without notice.
pub(super) const TRUSTED_FOR: Duration = Duration::from_secs(2);

pub(super) enum Link {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

pub(super) struct Pool {
    idle: Lock<Vec<(Link, Instant)>>,
    permits: Arc<Semaphore>,
}

impl Pool {
    pub(super) fn new(size: usize) -> Self {
        Self { idle: Lock::default(), permits: Arc::new(Semaphore::new(size)) }
    }

    pub(super) async fn take(
        &self,
        database: &Database,
    ) -> sqlx::Result<(Link, OwnedSemaphorePermit)> {
        let permit = self.permits.clone().acquire_owned().await;
        let permit = permit.map_err(|_| sqlx::Error::PoolClosed)?;
        let rested = self.idle.lock().pop();
        match rested {
            Some((Link::Postgres(mut connection), since)) if since.elapsed() > TRUSTED_FOR => {
                if within(TRUSTED_FOR, connection.ping()).await.is_ok() {
                    return Ok((Link::Postgres(connection), permit));
                }
                self.clear();
            }
            Some((link, _)) => return Ok((link, permit)),
            None => {}
        }
        Ok((connect(&database.current_address()).await?, permit))
    }

    pub(super) fn put(&self, link: Link) {
        self.idle.lock().push((link, Instant::now()));
    }

    /// What broke one connection has usually broken the others.
    pub(super) fn clear(&self) {
        self.idle.lock().clear();
    }

    pub(super) async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for (link, _) in idle {
            let _ = match link {
                Link::Postgres(connection) => within(TRUSTED_FOR, connection.close()).await,
                Link::Sqlite(connection) => connection.close().await,
            };
        }
    }
}

pub(super) async fn connect(address: &Address) -> sqlx::Result<Link> {
    Ok(match address {
        Address::Postgres(options) => {
            Link::Postgres(within(CONNECT_TIMEOUT, options.connect()).await?)
        }
        Address::Sqlite(options) => Link::Sqlite(options.connect().await?),
    })
}

/// sqlx sets no TCP keepalive, so a silent network would otherwise be waited on for ever.
pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let message = format!("no answer within {}", humantime::format_duration(limit));
        Err(std::io::Error::new(std::io::ErrorKind::TimedOut, message).into())
    })
}
