//! A shop whose workflow calls whatever it is told to, and handlers that do as the request says.

use std::time::Duration;

use blackops::prelude::*;
use blackops::service::{CallError, CallFilter, Reply, ServiceCall};
use blackops::testing::TestApp;
use blackops::workflow::WorkflowHandle;
use blackops::{Client, Error, Runtime, WorkerReport};
use serde::{Deserialize, Serialize};

use crate::support::Store;
use crate::workflow::probe::{Probe, Refusal, finish};

/// Declares a contract in `billing`, and a deferred handler of it that obeys its request.
macro_rules! handlers {
    ($(
        $(#[$($attribute:tt)*])*
        $handler:ident $name:tt serves $contract:ident($endpoint:tt / $service:tt / $operation:tt)
            {$($policy:tt)*};
    )+) => {$(
        #[blackops::contract(
            namespace = "billing", endpoint = $endpoint, service = $service, operation = $operation,
            request = String, response = String, error = crate::workflow::probe::Refusal
        )]
        struct $contract;

        #[blackops::operation($name)]
        #[blackops::deferred(max_attempts = 2)]
        #[blackops::serves($contract, $($policy)*)]
        $(#[$($attribute)*])*
        struct $handler(crate::workflow::probe::Probe);

        impl blackops::Handler for $handler {
            type Value = String;
            type Outcome = String;

            fn validate(request: &String) -> Result<(), blackops::Rejection> {
                crate::service::teams::validate(request)
            }

            async fn handle(&self, request: String, context: &blackops::ExecutionContext) -> blackops::Result<String> {
                crate::service::teams::obey::<Self>(&self.0, request, context).await
            }
        }
    )+};
}

pub fn validate(request: &str) -> Result<(), Rejection> {
    if request == "invalid" {
        Err(Rejection::new(Category::Validation, "request.invalid"))
    } else {
        Ok(())
    }
}

pub async fn obey<H: Serves<Contract: blackops::service::Contract<Error = Refusal>>>(
    probe: &Probe,
    request: String,
    context: &ExecutionContext,
) -> blackops::Result<String> {
    match &*request {
        "hold" => probe.pass("hold").await,
        _ => probe.note(&request),
    }
    match &*request {
        "refuse" => Err(H::fail(Refusal("closed".into()))),
        "break" => Err(Error::permanent("secret text")),
        "flaky" if context.attempt() == 1 => Err(Error::retryable("once")),
        "snooze" => Err(Error::snooze(Duration::from_secs(20))),
        "who" => {
            Ok(format!("{} {}", context.caller().unwrap().namespace, context.actor().unwrap().id()))
        }
        _ => Ok(request.to_uppercase()),
    }
}

/// A call by name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub address: String,
    pub request: String,
    pub key: Option<String>,
    /// `None` leaves it to the catalog.
    pub waits: Option<bool>,
}

pub fn plan<C: blackops::service::Contract>(request: &str) -> Plan {
    Plan { address: C::ADDRESS.into(), request: request.into(), ..Plan::default() }
}

impl Plan {
    pub fn key(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn waits(self, waits: bool) -> Self {
        Self { waits: Some(waits), ..self }
    }
}

/// What a call site got, as text.
pub fn told<T: std::fmt::Debug>(result: Result<Reply<T>, CallError<Refusal>>) -> String {
    match result {
        Ok(reply) => format!("{} {} {:?}", reply.status, reply.outcome, reply.response),
        Err(error) => format!("{:?}", error.kind),
    }
}

#[workflow]
#[operation("shop.dial")]
pub struct Dial;

#[workflow]
impl Workflow for Dial {
    type Value = Plan;
    type Outcome = String;
    type Error = Refusal;

    async fn run<'a>(
        &'a self,
        plan: Plan,
        flow: Flow<'a, Self>,
    ) -> Result<String, WorkflowError<Refusal>> {
        let call = flow.call_by_name::<String, Refusal>(&plan.address, plan.request);
        let call = plan.key.into_iter().fold(call, |call, key| call.idempotency_key(key));
        let told = match plan.waits {
            None => told(call.await),
            Some(true) => told(call.completed().await),
            Some(false) => told(call.accepted().await),
        };
        // The outcome then comes from a replay, so every test checks that too.
        flow.uncancellable().sleep(Duration::ZERO).await?;
        Ok(told)
    }
}

pub struct Teams {
    pub shop: TestApp,
    pub billing: Runtime,
    pub probe: Probe,
}

impl Teams {
    /// `billing` has published, and works only when told to. `shop` has [`Dial`] too.
    pub async fn start(store: Store, shop: App, billing: App) -> Self {
        let (shop, probe) = Probe::start(store, shop.only::<Dial>().namespace("shop")).await;
        let billing = probe.join(&shop, billing.namespace("billing")).await;
        billing.publish_services(false).await.unwrap();
        Self { shop, billing, probe }
    }

    pub async fn serving(store: Store, billing: App) -> Self {
        Self::start(store, App::new(), billing).await
    }

    /// Another namespace that has [`Dial`].
    pub async fn other(&self, namespace: &str) -> Runtime {
        self.probe.join(&self.shop, App::new().only::<Dial>().namespace(namespace)).await
    }

    /// Starts a run, and takes it as far as it gets without billing.
    pub async fn dial(&self, plan: Plan) -> WorkflowHandle<Dial> {
        dial(&self.shop, plan).await
    }

    pub async fn serve(&self) -> WorkerReport {
        self.billing.worker().until_idle().start().await.unwrap()
    }

    pub async fn told(&self, run: &WorkflowHandle<Dial>) -> String {
        finish(&self.shop, run).await.unwrap()
    }

    /// What a run is told with no worker of billing.
    pub async fn at_once(&self, plan: Plan) -> String {
        self.told(&self.dial(plan).await).await
    }

    /// What a run is told once billing has worked.
    pub async fn call(&self, plan: Plan) -> String {
        let run = self.dial(plan).await;
        self.serve().await;
        self.told(&run).await
    }

    /// Oldest first.
    pub async fn calls(&self) -> Vec<ServiceCall> {
        calls(&self.shop).await
    }

    pub async fn last(&self) -> ServiceCall {
        self.calls().await.pop().unwrap()
    }

    pub async fn standing(&self) -> Vec<String> {
        self.calls().await.iter().map(|it| format!("{} {}", it.status, it.outcome)).collect()
    }
}

pub async fn dial(from: &Runtime, plan: Plan) -> WorkflowHandle<Dial> {
    let run = from.start::<Dial>(plan).await.unwrap();
    from.worker().until_idle().start().await.unwrap();
    run
}

pub async fn calls(client: &Client) -> Vec<ServiceCall> {
    client.service_calls(CallFilter::new(), 10_000).await.unwrap().calls.into_iter().rev().collect()
}

pub const ACCEPTED: &str = "accepted accepted ()";

/// What [`Dial`] gives for a completed call in the catalog's mode.
pub fn completed(response: &str) -> String {
    format!("completed completed Some({response:?})")
}
