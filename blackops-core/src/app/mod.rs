//! An application: its operations, its services and its actor providers.

pub mod definition;
pub mod entry;
pub mod registry;
pub mod services;

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use self::definition::{Definition, Operation};
use self::registry::Registry;
use self::services::{Provided, Services};
use crate::authorization::{Actor, ManualActorProvider, ScheduledActorProvider};
use crate::context::ScheduleContext;
use crate::error::RuntimeError;
use crate::handler::Result;
use crate::operator::Retention;
use crate::runtime::{self, Runtime};
use crate::store::Database;

type Provider<T> = Box<dyn Fn(T) -> BoxFuture<'static, Result<Option<Actor>>> + Send + Sync>;
pub(crate) type ScheduledActors = Provider<ScheduleContext>;
pub(crate) type ManualActors = Provider<&'static str>;

/// What an application gives its operations. The operations register themselves.
#[derive(Default)]
#[must_use]
pub struct App {
    services: Provided,
    scheduled_actors: Option<ScheduledActors>,
    manual_actors: Option<ManualActors>,
    retention: Retention,
    namespace: Option<String>,
    only: Option<HashMap<TypeId, fn() -> Definition>>,
}

impl App {
    /// An application with every annotated operation in the binary, and no services.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a clone of `service` to each handler and policy with a field of its type. It replaces
    /// an earlier service of that type, which is how a test puts in a fake.
    pub fn provide<T: Clone + Send + Sync + 'static>(mut self, service: T) -> Self {
        self.services.ready(service);
        self
    }

    /// Like [`provide`](Self::provide), but builds the service when an operation first needs it.
    /// If `make` fails, so does that attempt, and the next one calls it again.
    pub fn provide_with<T, F>(
        mut self,
        make: impl Fn(Services) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.services.lazy(make);
        self
    }

    /// Says whom schedules with `#[authorize]` run for.
    pub fn scheduled_actor_provider(mut self, provider: impl ScheduledActorProvider) -> Self {
        let provider = Arc::new(provider);
        self.scheduled_actors = Some(Box::new(move |slot| {
            let provider = provider.clone();
            Box::pin(async move { provider.actor(&slot).await })
        }));
        self
    }

    /// Says whom `operation run` runs operations with `#[authorize]` for.
    pub fn manual_actor_provider(mut self, provider: impl ManualActorProvider) -> Self {
        let provider = Arc::new(provider);
        self.manual_actors = Some(Box::new(move |operation_type| {
            let provider = provider.clone();
            Box::pin(async move { provider.actor(operation_type).await })
        }));
        self
    }

    /// Keeps the application's operations, schedules, queues and keys apart from those of others in
    /// the same database. Without it the namespace is `BLACKOPS_NAMESPACE`, or else `default`.
    pub fn namespace(mut self, name: impl Into<String>) -> Self {
        self.namespace = Some(name.into());
        self
    }

    /// Says how long `maintenance run` keeps history. Without it, nothing is ever deleted.
    pub fn retention(mut self, retention: Retention) -> Self {
        self.retention = retention;
        self
    }

    /// Leaves out every operation that is not named by a call of this method, so that a test need
    /// not provide the services of the others.
    pub fn only<T: Operation>(mut self) -> Self {
        self.only.get_or_insert_default().insert(TypeId::of::<T>(), T::definition);
        self
    }

    /// Checks the application and opens its database. Handlers run on the calling tokio runtime.
    ///
    /// # Errors
    ///
    /// If a name is used twice, a service or provider is missing, or the database cannot be
    /// reached or has not been migrated.
    pub async fn connect(self, database: Database) -> Result<Runtime, RuntimeError> {
        runtime::open(Registry::new(self)?, database).await
    }
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App").finish_non_exhaustive()
    }
}
