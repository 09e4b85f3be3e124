use std::sync::mpsc::{Receiver, channel};

use blackops::testing::TestApp;
use blackops::workflow::WorkflowHandle;
use blackops::{RuntimeError, State};

use super::*;

type Test = Result<(), RuntimeError>;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

struct Shop {
    app: TestApp,
    order: WorkflowHandle<Fulfil>,
    reports: Receiver<String>,
}

impl Shop {
    async fn with_order_of(quantity: u32) -> Result<Self, RuntimeError> {
        let (sender, reports) = channel();
        let warehouse = Warehouse::new(move |line| drop(sender.send(line)));
        let app = TestApp::start(App::new().provide(warehouse)).await?;
        let order = app.start::<Fulfil>(Order { item: "teapot".into(), quantity }).await?;
        Ok(Self { app, order, reports })
    }

    async fn pay(&self) -> Test {
        self.app.signal(self.order.id(), Paid { reference: "pay-1".into() }).await
    }

    /// The first word of each report.
    fn actions(&self) -> Vec<String> {
        self.reports.try_iter().filter_map(|line| Some(line.split_once(' ')?.0.into())).collect()
    }
}

#[tokio::test]
async fn a_payment_on_the_last_day_ships() -> Test {
    let shop = Shop::with_order_of(2).await?;
    shop.app.run_for(TIME_TO_PAY - DAY).await?;
    assert_eq!(shop.app.inspect(shop.order.id()).await?.state, State::Waiting);

    shop.pay().await?;
    shop.app.run_worker().await?;
    assert_eq!(shop.order.outcome().await?, Ok(Receipt { payment: "pay-1".into() }));
    assert_eq!(shop.actions(), ["reserved", "shipped"]);
    Ok(())
}

#[tokio::test]
async fn an_unpaid_order_is_released_and_a_late_payer_is_told() -> Test {
    let shop = Shop::with_order_of(2).await?;
    shop.app.run_for(TIME_TO_PAY).await?;
    assert_eq!(shop.order.outcome().await?, Err(OrderError::Unpaid.into()));
    assert_eq!(shop.actions(), ["reserved", "released"]);
    assert!(matches!(shop.pay().await, Err(RuntimeError::Ended { .. })));
    Ok(())
}

#[tokio::test]
async fn a_cancelled_order_is_released() -> Test {
    let shop = Shop::with_order_of(2).await?;
    shop.app.run_for(DAY).await?;
    shop.app.cancel(shop.order.id()).await?;
    shop.app.run_worker().await?;
    assert_eq!(shop.order.outcome().await?, Err(WorkflowError::Cancelled));
    assert_eq!(shop.actions(), ["reserved", "released"]);
    Ok(())
}

#[tokio::test]
async fn too_large_an_order_fails_without_waiting() -> Test {
    let shop = Shop::with_order_of(1000).await?;
    shop.app.run_worker().await?;
    assert_eq!(shop.order.outcome().await?, Err(OrderError::OutOfStock.into()));
    Ok(())
}
