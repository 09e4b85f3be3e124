//! The application's services, found by type.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use crate::handler::{Error, Result};

type Instance = Box<dyn Any + Send + Sync>;
type Factory = Box<dyn Fn(Services) -> BoxFuture<'static, Result<Instance>> + Send + Sync>;

/// A struct whose fields are taken from the application's services, by type.
///
/// The operation attributes implement it for handlers. A policy derives it.
#[diagnostic::on_unimplemented(
    message = "BlackOps does not know how to make a `{Self}`",
    note = "add `#[derive(Inject)]` to it; its fields are then taken from the application's services"
)]
pub trait Inject: Sized + Send + Sync + 'static {
    #[doc(hidden)]
    fn needs() -> Vec<Need>;

    #[doc(hidden)]
    fn inject(services: &Services) -> Result<Self>;
}

/// The type of a service that something needs.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    id: TypeId,
    pub(crate) name: &'static str,
}

impl Need {
    pub fn of<T: 'static>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T>() }
    }
}

pub(crate) struct Service {
    instance: OnceCell<Instance>,
    factory: Option<Factory>,
}

#[derive(Default)]
pub(crate) struct Provided(HashMap<TypeId, Service>);

impl Provided {
    pub(crate) fn ready<T: Send + Sync + 'static>(&mut self, service: T) {
        let instance = OnceCell::from(Box::new(service) as Instance);
        self.0.insert(TypeId::of::<T>(), Service { instance, factory: None });
    }

    pub(crate) fn lazy<T, F>(&mut self, make: impl Fn(Services) -> F + Send + Sync + 'static)
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let factory: Factory = Box::new(move |services| {
            let service = make(services);
            Box::pin(async { Ok(Box::new(service.await?) as Instance) })
        });
        self.0.insert(
            TypeId::of::<T>(),
            Service { instance: OnceCell::new(), factory: Some(factory) },
        );
    }
}

/// The application's services, as the factory of a lazy one sees them.
#[derive(Clone, Default)]
pub struct Services {
    provided: Arc<Provided>,
    /// The services whose factories are waiting for this one, to tell a cycle from a wait.
    building: Vec<TypeId>,
}

impl Services {
    pub(crate) fn new(provided: Provided) -> Self {
        Self { provided: Arc::new(provided), building: Vec::new() }
    }

    /// A clone of the service of type `T`, which is built first if it is lazy.
    ///
    /// # Errors
    ///
    /// If there is none, if its factory fails, or if factories need each other in a circle.
    pub async fn get<T: Clone + 'static>(&self) -> Result<T> {
        self.prepare(Need::of::<T>()).await?;
        self.prepared()
    }

    #[doc(hidden)]
    pub fn prepared<T: Clone + 'static>(&self) -> Result<T> {
        let instance = self.service(Need::of::<T>())?.instance.get();
        let service = instance.and_then(|instance| instance.downcast_ref::<T>());
        service.cloned().ok_or_else(|| missing(Need::of::<T>()))
    }

    pub(crate) fn has(&self, need: Need) -> bool {
        self.service(need).is_ok()
    }

    pub(crate) async fn prepare(&self, need: Need) -> Result<()> {
        let Service { instance, factory: Some(factory) } = self.service(need)? else {
            return Ok(());
        };
        if self.building.contains(&need.id) {
            return Err(Error::retryable(format!("the service `{}` needs itself", need.name)));
        }
        let mut inner = self.clone();
        inner.building.push(need.id);
        let built = instance.get_or_try_init(|| factory(inner)).await.map(drop);
        // A waiter that this has just woken sits where only this thread can run it, and our handler
        // may be about to block. An empty task takes its place, so other threads can steal it.
        drop(tokio::runtime::Handle::try_current().map(|runtime| runtime.spawn(async {})));
        built.map_err(|error| {
            Error::retryable(format!("could not build the service `{}`: {error}", need.name))
        })
    }

    fn service(&self, need: Need) -> Result<&Service> {
        self.provided.0.get(&need.id).ok_or_else(|| missing(need))
    }
}

fn missing(need: Need) -> Error {
    Error::retryable(format!("the application provides no `{}`", need.name))
}

impl fmt::Debug for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Services").finish_non_exhaustive()
    }
}
