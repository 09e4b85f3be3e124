//! A checked application joined to its open database.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::app::registry::Registry;
use crate::client::Client;
use crate::engine::Compiled;
use crate::error::{Fallible, RuntimeError};
use crate::monitor::Probe;
use crate::progress::Observer;
use crate::runner::Heartbeat;
use crate::store::{Database, Store};
use crate::sync::Lock;

/// An application and its database: what runs schedules, workers and inline operations.
///
/// Clones are cheap, and share connections and services. Everything on [`Client`] is available too.
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub registry: Registry,
    pub client: Client,
    /// Where the application's code runs.
    pub handlers: Handle,
    /// New at each start, so that a restart is never taken for the process before it.
    pub owner: Uuid,
    pub heartbeat: Heartbeat,
    /// The right to run an operation whose process has died. There is one, so they run apart.
    pub quarantine: Arc<Semaphore>,
    /// Cloned into every attempt, to count those that are still alive.
    pub attempts: Arc<()>,
    /// The runs that `trigger_schedule` has left in the background, and what stops them.
    pub triggers: TaskTracker,
    pub stop_triggers: Lock<CancellationToken>,
    pub observer: OnceLock<Observer>,
    pub probe: Probe,
}

/// Opens the database of an application that has been checked.
pub fn open(registry: Registry, database: Database) -> Compiled<'static, Fallible<Runtime>> {
    Box::pin(async move {
        let database = database.with_default_namespace(registry.namespace.as_deref())?;
        Runtime::on(registry, Store::open(database).await?)
    })
}

impl Runtime {
    pub(crate) fn on(registry: Registry, store: Store) -> Fallible<Self> {
        let handlers = Handle::try_current()
            .map_err(|_| RuntimeError::Configuration("BlackOps needs a tokio runtime".into()))?;
        Ok(Self(Arc::new(Shared {
            heartbeat: Heartbeat::start(store.dedicated())?,
            client: Client::of_app(store, &registry),
            registry,
            handlers,
            owner: Uuid::now_v7(),
            quarantine: Arc::new(Semaphore::new(1)),
            attempts: Arc::default(),
            triggers: TaskTracker::new(),
            stop_triggers: Lock::default(),
            observer: OnceLock::new(),
            probe: Probe::default(),
        })))
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// A client that has the application's services, for policies that use them.
    pub fn client(&self) -> Client {
        self.0.client.clone()
    }

    /// Whether any handler is still alive, which includes one that blocks its thread and so could
    /// not be stopped.
    pub(crate) fn has_live_attempts(&self) -> bool {
        Arc::strong_count(&self.0.attempts) > 1
    }

    /// Closes the connections that are not in use. Call it last, for a clean end to the process.
    ///
    /// Inline handlers that [`trigger_schedule`](Self::trigger_schedule) or a console has left
    /// running first get 8 seconds, and are then released for a scheduler to run again.
    pub async fn close(&self) {
        finish_triggers(self).await;
        self.0.heartbeat.close().await;
        self.0.client.close().await;
    }
}

/// Gives triggered inline handlers the grace period, and waits until each is recorded or released.
pub async fn finish_triggers(runtime: &Runtime) {
    // The runtime may be used again, so a new token takes this one's place.
    std::mem::take(&mut *runtime.0.stop_triggers.lock()).cancel();
    runtime.0.triggers.close();
    runtime.0.triggers.wait().await;
}

impl Deref for Runtime {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0.client
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").finish_non_exhaustive()
    }
}
