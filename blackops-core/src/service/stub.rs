//! A contract served by a closure, for tests.

use std::sync::Arc;

use super::contract::Offer;
use super::{Contract, Mode, Serves, address};
use crate::app::App;
use crate::app::definition::{Definition, Operation, Options};
use crate::app::services::{Inject, Need, Services};
use crate::context::ExecutionContext;
use crate::handler::{Handler, Result};
use crate::rules::limit::Limit;
use crate::rules::retry::RetryPolicy;

type Reply<C> = Result<<C as Contract>::Response, <C as Contract>::Error>;

pub(crate) struct Stub<C: Contract>(Arc<dyn Fn(C::Request) -> Reply<C> + Send + Sync>);

impl<C: Contract> Stub<C> {
    /// An application in the contract's namespace, which allows every caller.
    pub(crate) fn app(reply: impl Fn(C::Request) -> Reply<C> + Send + Sync + 'static) -> App {
        App::new()
            .namespace(address::namespace(C::ADDRESS))
            .provide(Self(Arc::new(reply)))
            .only::<Self>()
    }
}

impl<C: Contract> Clone for Stub<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<C: Contract> Inject for Stub<C> {
    fn needs() -> Vec<Need> {
        vec![Need::of::<Self>()]
    }

    fn inject(services: &Services) -> Result<Self> {
        services.prepared()
    }
}

impl<C: Contract> Operation for Stub<C> {
    fn definition() -> Definition {
        // A failed assertion in the closure should show at once.
        let retry = RetryPolicy { max_attempts: 1, ..RetryPolicy::DEFERRED };
        Definition::new::<Self>(C::ADDRESS, "a stub")
            .deferred(Options { retry, ..Options::DEFAULT })
            .serving(Offer {
                address: C::ADDRESS,
                built_at: 0,
                allow: &["*"],
                mode: Mode::Sync,
                timeout: None,
                deadline_at: None,
                limit: Limit::none(),
                circuit: None,
                cancel_with_caller: true,
            })
    }
}

impl<C: Contract> Serves for Stub<C> {
    type Contract = C;
}

impl<C: Contract> Handler for Stub<C> {
    type Value = C::Request;
    type Outcome = C::Response;

    async fn handle(&self, request: C::Request, _: &ExecutionContext) -> Result<C::Response> {
        (self.0)(request).map_err(Self::fail)
    }
}
