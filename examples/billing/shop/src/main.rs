//! The shop team's application. It calls billing, whose code it does not link.

use billing_contract::{CheckCredit, CreateInvoice, NewInvoice, Refusal, SendReminder};
use blackops::prelude::*;
use blackops::service::{CallErrorKind, CallId};
use serde::Deserialize;
use serde::Serialize;

#[derive(Deserialize, Serialize)]
struct Order {
    invoice_id: u32,
}

/// Stands for real work. `PAUSE_AT` holds it up, so that the worker can be killed there.
async fn work<E>(name: &str) -> Result<(), StepError<E>> {
    if std::env::var("PAUSE_AT").as_deref() == Ok(name) {
        println!("paused at {name}");
        std::future::pending::<()>().await;
    }
    Ok(())
}

#[workflow]
#[operation("invoice.checkout")]
struct Checkout;

#[workflow]
impl Workflow for Checkout {
    type Value = Order;
    type Outcome = String;
    type Error = Refusal;

    async fn run<'a>(
        &'a self,
        Order { invoice_id }: Order,
        flow: Flow<'a, Self>,
    ) -> Result<String, WorkflowError<Refusal>> {
        flow.step("reserve", |_| work("reserve")).await?;
        // With the key, a second checkout of this order gets the first one's invoice. `?` passes
        // on billing's `Refusal` as this workflow's own error.
        let call = flow.call::<CreateInvoice>(NewInvoice { invoice_id });
        let reply = call.idempotency_key(format!("invoice-{invoice_id}")).completed().await?;
        flow.step("ship", |_| work("ship")).await?;
        Ok(reply.response.number)
    }
}

/// An accepted-only call: the run ends whether or not billing has a worker.
#[workflow]
#[operation("invoice.chase")]
struct Chase;

#[workflow]
impl Workflow for Chase {
    type Value = Order;
    type Outcome = CallId;
    type Error = ();

    async fn run<'a>(
        &'a self,
        order: Order,
        flow: Flow<'a, Self>,
    ) -> Result<CallId, WorkflowError<()>> {
        Ok(flow.call::<SendReminder>(order.invoice_id).accepted().await?.service_call_id)
    }
}

/// A call with a deadline, which billing's catalog sets.
#[workflow]
#[operation("payment.terms")]
struct Terms;

#[workflow]
impl Workflow for Terms {
    type Value = String;
    type Outcome = String;
    type Error = ();

    async fn run<'a>(
        &'a self,
        customer: String,
        flow: Flow<'a, Self>,
    ) -> Result<String, WorkflowError<()>> {
        let trusted = match flow.call::<CheckCredit>(customer).completed().await {
            Ok(reply) => reply.response,
            Err(error) if error.kind == CallErrorKind::TimedOut => false,
            Err(error) => return Err(error.into()),
        };
        Ok(if trusted { "on account" } else { "in advance" }.into())
    }
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    blackops::run(App::new().namespace("shop")).await
}
