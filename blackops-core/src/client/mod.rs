//! The client, which enqueues operations and waits for them.

mod batcher;
pub mod enqueue;
pub mod handle;
pub(crate) mod submit;
mod waiter;
mod write;

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use self::batcher::Batcher;
use self::waiter::Waiter;
use crate::app::definition::Operation;
use crate::app::entry::Entry;
use crate::app::registry::Registry;
use crate::app::services::Services;
use crate::engine::Compiled;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::operator::Canceller;
use crate::store::settle::{Attempt, Settlement};
use crate::store::sharing::Sharing;
use crate::store::{AnyPool, Database, Store};
use crate::sync::Lock;
use crate::workflow::Scribe;
use crate::workflow::mail::Signalling;

/// Enqueues operations, waits for them, and does what operators do. It needs no handler's services.
///
/// Clones are cheap. Concurrent enqueues, signals and cancellations through clones of one client
/// share commits.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    store: Store,
    /// A burst of enqueues must not take the connections that workers claim with.
    producer: Store,
    /// Nor must writes that wait for others' transactions take those of `producer`.
    patient: Store,
    services: Services,
    entries: Lock<HashMap<TypeId, Arc<Entry>>>,
    plain: Batcher,
    /// Apart, because a key may have to wait for someone else's transaction.
    keyed: Batcher,
    signals: Sharing<Signalling>,
    cancellations: Canceller,
    waiter: Waiter,
    scribe: Scribe,
}

impl Client {
    /// Opens a database that has been migrated.
    ///
    /// # Errors
    ///
    /// If it cannot be reached, or its schema is missing or of another version.
    pub async fn connect(database: Database) -> Result<Self, RuntimeError> {
        Ok(Self::new(Store::open(database).await?, Services::default(), HashMap::new()))
    }

    /// Short for [`connect`](Self::connect) with [`Database::from_url`].
    ///
    /// # Errors
    ///
    /// As for those two.
    pub async fn from_url(url: &str) -> Result<Self, RuntimeError> {
        Self::connect(Database::from_url(url)?).await
    }

    /// Short for [`connect`](Self::connect) with [`Database::from_pool`].
    ///
    /// # Errors
    ///
    /// As for those two.
    pub async fn from_pool(pool: impl Into<AnyPool>) -> Result<Self, RuntimeError> {
        Self::connect(Database::from_pool(pool)?).await
    }

    pub(crate) fn of_app(store: Store, registry: &Registry) -> Self {
        let entries = registry.operations().map(|entry| (entry.definition.type_id, entry.clone()));
        Self::new(store, registry.services.clone(), entries.collect())
    }

    fn new(store: Store, services: Services, entries: HashMap<TypeId, Arc<Entry>>) -> Self {
        let (producer, patient) = (store.dedicated(), store.dedicated());
        Self(Arc::new(Shared {
            plain: Batcher::new(producer.clone(), patient.clone()),
            keyed: Batcher::new(producer.clone(), patient.clone()),
            signals: Sharing::new(producer.clone(), patient.clone()),
            cancellations: Canceller::new(producer.clone(), patient.clone()),
            waiter: Waiter::new(store.clone()),
            scribe: Scribe::new(store.clone()),
            entries: Lock::new(entries),
            store,
            producer,
            patient,
            services,
        }))
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn scribe(&self) -> &Scribe {
        &self.0.scribe
    }

    pub(crate) fn signals(&self) -> &Sharing<Signalling> {
        &self.0.signals
    }

    pub(crate) fn cancellations(&self) -> &Canceller {
        &self.0.cancellations
    }

    /// Tells those who wait through this client of a settlement that has been committed.
    pub(crate) fn settled(&self, operation_type: &'static str, settlement: &Settlement) {
        self.0.waiter.settled(operation_type, settlement);
    }

    /// Waits for an operation's last attempt.
    pub(crate) fn end_of(
        &self,
        id: OperationId,
        operation_type: &'static str,
    ) -> Compiled<'_, Fallible<Attempt>> {
        Box::pin(self.0.waiter.end_of(id, operation_type))
    }

    pub(crate) fn entry<H: Operation>(&self) -> Arc<Entry> {
        let make = || Arc::new(Entry::new(H::definition(), self.0.services.clone()));
        self.0.entries.lock().entry(TypeId::of::<H>()).or_insert_with(make).clone()
    }

    pub(crate) fn entry_named(&self, name: &str) -> Option<Arc<Entry>> {
        self.0.entries.lock().values().find(|entry| entry.definition.name == name).cloned()
    }

    /// Closes the connections that are not in use. Call it last, for a clean end to the process.
    pub async fn close(&self) {
        self.0.store.close().await;
        self.0.producer.close().await;
        self.0.patient.close().await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
