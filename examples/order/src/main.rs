//! An order as a workflow: reserve stock, wait for the payment, and ship. If the payment does not
//! come in time, or the order is cancelled, the stock is released.
//!
//! ```sh
//! alias order='cargo run -q -p order --'
//! order database migrate
//! order workflow start order.fulfil --id order-17 --value '{"item":"teapot","quantity":2}'
//! order worker run --until-idle    # reserves, and leaves the run waiting
//! order workflow list
//! order workflow signal ID payment.received --value '{"reference":"pay-1"}'
//! order worker run --until-idle    # ships
//! order workflow history ID --reveal
//! ```
//!
//! `ID` is what `workflow start` prints. Try `workflow cancel ID` in place of the signal.

#[cfg(test)]
mod tests;
mod warehouse;

use std::time::Duration;

use blackops::prelude::*;
use serde::{Deserialize, Serialize};

use crate::warehouse::Warehouse;

const TIME_TO_PAY: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Deserialize, Serialize)]
struct Order {
    item: String,
    quantity: u32,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Receipt {
    payment: String,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
enum OrderError {
    OutOfStock,
    Unpaid,
}

#[signal("payment.received")]
#[derive(Deserialize, Serialize)]
struct Paid {
    reference: String,
}

#[workflow]
#[operation("order.fulfil")]
struct Fulfil {
    warehouse: Warehouse,
}

#[workflow]
impl Workflow for Fulfil {
    type Value = Order;
    type Outcome = Receipt;
    type Error = OrderError;

    async fn run<'a>(
        &'a self,
        order: Order,
        flow: Flow<'a, Self>,
    ) -> Result<Receipt, WorkflowError<OrderError>> {
        // Named before the step, so that it can be released even if the step is cut short.
        let reservation = flow.operation_id();
        let paid = async {
            flow.step("reserve", move |_| async move {
                match self.warehouse.reserve(reservation, &order.item, order.quantity).await? {
                    true => Ok(()),
                    false => Err(StepError::application(OrderError::OutOfStock)),
                }
            })
            .await?;
            match flow.signal::<Paid>().timeout(TIME_TO_PAY).await {
                Err(WorkflowError::TimedOut) => Err(OrderError::Unpaid.into()),
                other => other,
            }
        };
        let paid = paid.await;

        // The money is in, or the stock must go back. A cancellation should stop neither.
        let flow = flow.uncancellable();
        match paid {
            Ok(Paid { reference }) => {
                let ship = move |_| async move { Ok(self.warehouse.ship(reservation).await?) };
                flow.step("ship", ship).await?;
                Ok(Receipt { payment: reference })
            }
            Err(error) => {
                let undo = move |_| async move { Ok(self.warehouse.release(reservation).await?) };
                flow.step("release", undo).await?;
                Err(error)
            }
        }
    }
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    blackops::run(App::new().provide(Warehouse::new(|line| eprintln!("[warehouse] {line}")))).await
}
