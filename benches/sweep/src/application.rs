//! An application with one of everything, and values of uneven size and shape.

use std::collections::BTreeMap;
use std::time::Duration;

use blackops::prelude::*;
use blackops::{Error, Retention};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Order {
    customer: u32,
    note: String,
    lines: BTreeMap<String, Vec<f64>>,
}

impl Order {
    /// The same for each index, from tens of bytes to a few kilobytes.
    pub fn new(index: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(index as u64);
        let (customer, note) = (random.u32(..97), "注文 \"é\"\n".repeat(1 << random.u32(..8)));
        let lines =
            (0..random.usize(..6)).map(|line| (format!("sku-{line}"), vec![random.f64(); line]));
        Self { customer, note, lines: lines.collect() }
    }
}

macro_rules! handlers {
    ($($(#[$($attribute:tt)*])+ $name:ident => $result:expr;)+) => {$(
        $(#[$($attribute)*])+
        pub struct $name;

        impl Handler for $name {
            type Value = Order;
            type Outcome = ();

            async fn handle(&self, _: Order, _: &ExecutionContext) -> blackops::Result<()> {
                $result
            }
        }
    )+};
}

handlers! {
    #[operation("sweep.job")]
    #[deferred]
    #[schedulable]
    Job => Ok(());

    #[operation("sweep.inline")]
    Inline => Ok(());

    #[operation("sweep.doomed")]
    #[deferred(queue = "doomed", max_attempts = 1)]
    Doomed => Err(Error::retryable("the printer is on fire"));

    #[operation("sweep.ordered")]
    #[deferred(queue = "ordered")]
    #[limit(key = customer, ordered)]
    Ordered => Ok(());

    #[scheduled_by(name = "sweep.minutely", cron = "* * * * *", timezone = "Asia/Kathmandu")]
    Minutely => Ok(());

    #[operation("sweep.bill")]
    #[deferred(queue = "billing")]
    #[serves(Bill, allow = ["default"], concurrency = 1000000, circuit_failures = 5, timeout = "1h")]
    Billing => Ok(());
}

#[contract(namespace = "default", endpoint = "sweep", service = "orders", operation = "bill", request = Order)]
pub struct Bill;

#[signal("sweep.shipped")]
#[derive(Deserialize, Serialize)]
pub struct Shipped;

/// A step, a keyed call and a wait for a signal.
#[workflow(queue = "flows")]
#[operation("sweep.checkout")]
pub struct Checkout;

#[workflow]
impl Workflow for Checkout {
    type Value = Order;
    type Outcome = ();
    type Error = ();

    async fn run<'a>(
        &'a self,
        order: Order,
        flow: Flow<'a, Self>,
    ) -> Result<(), WorkflowError<()>> {
        flow.step("reserve", |_| async { Ok(()) }).await?;
        flow.call::<Bill>(order).idempotency_key(flow.operation_id().to_string()).await?;
        flow.signal::<Shipped>().await.map(drop)
    }
}

pub fn retention() -> Retention {
    Retention::new().completed(Duration::ZERO).failed(Duration::ZERO).keys(Duration::ZERO)
}

pub fn app() -> App {
    App::new().retention(retention())
}
