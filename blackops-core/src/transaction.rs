//! The application's transactions: those that it enqueues in, and those of handlers.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use sqlx::{Postgres, Sqlite, Transaction};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard, Notify};

use crate::clock::{Clock, Reading};
use crate::context::ExecutionContext;
use crate::error::RuntimeError;
use crate::rules::lifecycle::{Cause, Report};
use crate::store::handover::Handover;
use crate::store::{Connection, Store};

/// How long a handler may hold SQLite's only write lock.
const SQLITE_LIMIT: Duration = Duration::from_secs(5);

/// [`sqlx::Postgres`] or [`sqlx::Sqlite`].
pub trait Backend: sqlx::Database {
    #[doc(hidden)]
    fn erase(connection: &mut Self::Connection) -> Connection<'_>;

    #[doc(hidden)]
    fn unerase(connection: Connection<'_>) -> Option<&mut Self::Connection>;
}

macro_rules! backends {
    ($($name:ident),+) => {$(
        impl Backend for $name {
            fn erase(connection: &mut Self::Connection) -> Connection<'_> {
                Connection::$name(connection)
            }

            fn unerase(connection: Connection<'_>) -> Option<&mut Self::Connection> {
                if let Connection::$name(connection) = connection { Some(connection) } else { None }
            }
        }
    )+};
}

backends!(Postgres, Sqlite);

/// An open transaction: a [`sqlx::Transaction`] or a [`HandlerTransaction`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an open transaction",
    note = "pass `&mut tx`, where `tx` comes from `pool.begin()` or `context.transaction()`"
)]
pub trait InTransaction {
    #[doc(hidden)]
    fn connection(&mut self) -> Connection<'_>;
}

impl<B: Backend> InTransaction for Transaction<'_, B> {
    fn connection(&mut self) -> Connection<'_> {
        B::erase(self)
    }
}

impl<B: Backend> InTransaction for HandlerTransaction<'_, B> {
    fn connection(&mut self) -> Connection<'_> {
        B::erase(self)
    }
}

/// A handler's access to the transaction that commits with its completion. Run queries on
/// `&mut *tx`. Dropping this ends only the access, not the transaction.
pub struct HandlerTransaction<'a, B: Backend>(MappedMutexGuard<'a, B::Connection>);

impl<B: Backend> Deref for HandlerTransaction<'_, B> {
    type Target = B::Connection;

    fn deref(&self) -> &B::Connection {
        &self.0
    }
}

impl<B: Backend> DerefMut for HandlerTransaction<'_, B> {
    fn deref_mut(&mut self) -> &mut B::Connection {
        &mut self.0
    }
}

impl<B: Backend> fmt::Debug for HandlerTransaction<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HandlerTransaction").finish_non_exhaustive()
    }
}

/// Where an attempt keeps its transaction, if it begins one.
#[derive(Default)]
pub(crate) struct Slot {
    open: Mutex<Option<Box<Handover>>>,
    begun: AtomicBool,
    sqlite_locked: Notify,
}

impl Slot {
    pub(crate) fn was_begun(&self) -> bool {
        self.begun.load(SeqCst)
    }

    /// Completes if the transaction holds SQLite's write lock for too long.
    pub(crate) async fn overstayed(&self, clock: &Clock, reading: Reading) -> Report {
        self.sqlite_locked.notified().await;
        Box::pin(clock.reach(Some(clock.now(reading) + SQLITE_LIMIT), reading)).await;
        let text =
            format!("the handler's transaction held SQLite's write lock for over {SQLITE_LIMIT:?}");
        Report::Failed(Cause::Timeout, Some(text))
    }

    /// Waiting for the handler to let go would be a deadlock, so that is an error.
    pub(crate) fn access(&self) -> Result<MutexGuard<'_, Option<Box<Handover>>>, RuntimeError> {
        self.open.try_lock().map_err(|_| {
            RuntimeError::Input(
                "the attempt's transaction is in use; enqueue with `.within(&mut tx)`, or drop `tx` first".into(),
            )
        })
    }

    pub(crate) async fn begin<B: Backend>(
        &self,
        store: &Store,
        timeout: Duration,
    ) -> Result<HandlerTransaction<'_, B>, RuntimeError> {
        let mut open = self.access()?;
        if open.is_none() {
            let handover = store.hand_over(timeout).await?;
            if matches!(handover, Handover::Sqlite(..)) {
                self.sqlite_locked.notify_one();
            }
            self.begun.store(true, SeqCst);
            *open = Some(Box::new(handover));
        }
        MutexGuard::try_map(open, |open| B::unerase(open.as_mut()?.connection()))
            .map(HandlerTransaction)
            .map_err(|_| RuntimeError::Configuration(format!("the database is not {}", B::NAME)))
    }

    pub(crate) fn take(&self) -> Option<Box<Handover>> {
        self.access().ok()?.take()
    }
}

impl ExecutionContext {
    /// The transaction that commits with this attempt's completion, begun at the first call.
    ///
    /// What the handler writes in it, and the children that it enqueues from then on, take effect
    /// exactly once: they are rolled back if it returns an error or has lost its lease. On SQLite
    /// the transaction holds the only write lock, so the attempt fails if it lasts over 5 seconds.
    ///
    /// # Errors
    ///
    /// If `B` is not the kind of database in use, the result of an earlier call is still held, the
    /// operation has not been accepted yet, or the database fails.
    pub async fn transaction<B: Backend>(&self) -> Result<HandlerTransaction<'_, B>, RuntimeError> {
        let Some(live) = &self.live else {
            return Err(RuntimeError::Input(
                "an operation has no transaction before it is accepted".into(),
            ));
        };
        live.transaction.begin(self.client.store(), live.timeout).await
    }
}
