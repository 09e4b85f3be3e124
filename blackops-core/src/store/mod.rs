//! Storage. Each file offers atomic steps on a `Tx`; the rules that use them live above.

pub(crate) mod browse;
pub(crate) mod call_search;
pub(crate) mod callers;
pub(crate) mod calls;
pub(crate) mod catalog;
pub(crate) mod chores;
mod column;
mod copy;
pub(crate) mod cursors;
mod database;
pub(crate) mod events;
mod failure;
pub(crate) mod gates;
pub mod handover;
pub(crate) mod history;
pub(crate) mod keys;
pub(crate) mod lanes;
pub(crate) mod leases;
pub(crate) mod locate;
pub(crate) mod mail;
mod migrate;
mod notify;
pub(crate) mod occurrences;
pub(crate) mod operations;
pub(crate) mod pending;
mod pool;
pub(crate) mod purge;
mod purged_slots;
pub(crate) mod queues;
pub(crate) mod ready;
mod relatives;
mod savepoint;
pub(crate) mod search;
pub(crate) mod settle;
pub(crate) mod sharing;
mod sql;
mod tallies;
mod transaction;
mod trouble;
mod turns;
pub(crate) mod unfinished;
mod url;
pub(crate) mod vitals;
pub(crate) mod wake;
pub(crate) mod workers;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use self::database::Address;
pub use self::database::{AnyPool, Database, is_local};
pub(crate) use self::migrate::LATEST;
pub use self::migrate::SchemaVersion;
pub use self::occurrences::Occurrence;
use self::pool::Pool;
pub use self::queues::QueueEvent;
pub(crate) use self::savepoint::Savepoint;
pub use self::transaction::Connection;
pub(crate) use self::transaction::Tx;
#[cfg(any(test, feature = "properties"))]
pub(crate) use self::url::TEXT_OPTIONS;
pub use self::workers::WorkerInfo;
use crate::clock::Clock;
use crate::engine::{self, Compiled};
use crate::error::Fallible;
use crate::sync::Lock;

const POOL_SIZE: usize = 8;

/// An open database. Its connections belong to the engine's thread, so reach them through
/// `run`.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    pool: Arc<Pool>,
}

struct Shared {
    database: Database,
    hub: Arc<wake::Hub>,
    confirmed_lanes: Lock<HashMap<i64, Instant>>,
    notifier: notify::Notifier,
    handover: handover::Source,
    tallies: tallies::Unsaved,
}

impl Store {
    /// Opens a database that has been migrated.
    pub(crate) fn open(database: Database) -> Compiled<'static, Fallible<Self>> {
        Box::pin(async move {
            let store = Self::unchecked(database.with_default_namespace(None)?);
            store.run(|store| async move { store.require_current().await }).await?;
            Ok(store)
        })
    }

    pub(crate) fn unchecked(database: Database) -> Self {
        let hub = wake::Hub::of(&database);
        let shared = Shared {
            notifier: notify::Notifier::new(&database, &hub),
            handover: handover::Source::default(),
            confirmed_lanes: Lock::default(),
            tallies: tallies::Unsaved::default(),
            hub,
            database,
        };
        Self { shared: Arc::new(shared), pool: Arc::new(Pool::new(POOL_SIZE)) }
    }

    /// The same database through connections that nothing else can take.
    pub(crate) fn dedicated(&self) -> Self {
        Self { shared: self.shared.clone(), pool: Arc::new(Pool::new(POOL_SIZE)) }
    }

    /// Runs `work` on the engine's thread.
    pub(crate) async fn run<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) -> Fallible<T>
    where
        F: Future<Output = Fallible<T>> + Send + 'static,
    {
        engine::run(work(self.clone())).await
    }

    /// Closes idle connections. The last one to close a SQLite file folds its log into it.
    pub(crate) fn close(&self) -> Compiled<'_, ()> {
        let closed = self.run(|store| async move {
            store.save_last_tallies().await;
            store.shared.notifier.flush(&store.pool).await;
            store.shared.handover.close().await;
            store.pool.close().await;
            Ok(())
        });
        Box::pin(async { drop(closed.await) })
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.shared.database.clock
    }

    pub(crate) fn namespace(&self) -> &str {
        self.shared.database.namespace.as_deref().unwrap_or("default")
    }

    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.shared.database.address, Address::Postgres(_))
    }
}
