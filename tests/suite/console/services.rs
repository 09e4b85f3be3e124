//! The catalog and the calls, from each side.

use std::time::Duration;

use blackops::console::Console;
use blackops::prelude::*;
use blackops::service::{CallFilter, CallStatus};
use blackops::workflow::join_all;
use blackops_core::operator::View;

use super::http::Mounted;
use super::shop::{SECRET, Shop};
use crate::queue::desk::count;
use crate::support::{Store, seconds};

on_both_stores!(
    each_side_sees_the_call_and_only_its_own_operations,
    an_open_call_is_cancelled,
    a_search_for_calls_that_stops_early_misses_nothing,
    looking_at_an_overdue_call_does_not_end_it,
);

#[blackops::contract(
    namespace = "bank",
    endpoint = "bank",
    service = "accounts",
    operation = "balance",
    request = (),
    response = String
)]
struct Balance;

#[deferred]
#[operation("console.balance")]
#[blackops::serves(Balance, allow = ["default"], timeout = "1h")]
struct Teller;

impl Handler for Teller {
    type Value = ();
    type Outcome = String;

    async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<String> {
        Ok(SECRET.into())
    }
}

/// Calls the bank, and then so many addresses that do not exist.
#[workflow]
#[operation("console.audit")]
struct Audit;

#[workflow]
impl Workflow for Audit {
    type Value = usize;
    type Outcome = ();
    type Error = ();

    async fn run<'a>(
        &'a self,
        strays: usize,
        flow: Flow<'a, Self>,
    ) -> Result<(), WorkflowError<()>> {
        let _ = flow.call::<Balance>(()).await;
        let stray = |_| flow.call_by_name::<(), ()>("bank/bank/vault/open", 0).into_future();
        join_all((0..strays).map(stray)).await;
        Ok(())
    }
}

fn bank() -> App {
    App::new().namespace("bank").only::<Teller>()
}

async fn each_side_sees_the_call_and_only_its_own_operations(store: Store) {
    let app = store.start(App::new().only::<Audit>()).await;
    let bank = app.join(bank()).await.unwrap();
    let outsider = app.join(App::new().namespace("outsider").only::<Audit>()).await.unwrap();
    let run = app.start::<Audit>(1).await.unwrap().id();
    app.run_worker().await.unwrap();
    let calls =
        app.service_calls(CallFilter::new().status(CallStatus::Completed), 9).await.unwrap();
    let call = calls.calls[0].service_call_id;

    let ours = Mounted::new(Console::new(&app)).await;
    ours.get("services")
        .says("bank/bank/accounts/balance – sync")
        .says("failed rejected not found");
    ours.get("services?status=completed").lacks("vault");
    let tree = ours.get(&format!("operations/{run}")).says("call bank/bank/accounts/balance");
    tree.says("call bank/bank/vault/open").lacks("console.balance");
    assert_eq!(
        ours.get(&format!("operations/{call}")).header("location"),
        format!("/ops/services/{call}")
    );
    ours.get(&format!("services/{call}")).says("workflow console.audit").says("timeout 3600s");
    ours.get(&format!("services/{call}?reveal=1")).says("hunter2");

    let theirs = Mounted::new(Console::new(&bank)).await;
    theirs.get(&format!("operations/{call}")).says("from default").says("job console.balance");
    theirs.get(&format!("operations/{run}")).is(404);
    for (console, hidden) in [(&ours, "console.balance"), (&theirs, "console.audit")] {
        for (link, page) in Shop::crawl(console, |_| true) {
            let page = page.lacks(hidden).lacks("<script>");
            assert!(link.contains("reveal=1") || !page.body.contains("hunter2"), "{link}");
        }
    }
    let others = Mounted::new(Console::new(&outsider)).await;
    others.get(&format!("services/{call}")).is(404);
    others.post(&format!("services/{call}/cancel"), "").is(404);
    others.get("services").lacks("bank/");
}

async fn an_open_call_is_cancelled(store: Store) {
    let app = store.start(App::new().only::<Audit>()).await;
    app.join(bank()).await.unwrap();
    app.start::<Audit>(0).await.unwrap();
    app.worker().until_idle().start().await.unwrap();
    let call = app.service_calls(CallFilter::new(), 1).await.unwrap().calls[0].service_call_id;

    let console = Mounted::new(Console::new(&app)).await;
    console.get("services?status=accepted").says("balance …");
    console.submit(&format!("services/{call}/cancel"), "back=services").says("Cancelled.");
    assert_eq!(app.service_call(call).await.unwrap().status, CallStatus::Cancelled);
}

async fn a_search_for_calls_that_stops_early_misses_nothing(store: Store) {
    let app = store.start(App::new().only::<Audit>()).await;
    app.join(bank()).await.unwrap();
    for strays in [0, 0, 2600, 0] {
        app.start::<Audit>(strays).await.unwrap();
        app.run_worker().await.unwrap();
    }
    let filter = CallFilter::new().status(CallStatus::Completed);
    let first = View::of(&app).browse_calls(filter, 50, Duration::ZERO).await.unwrap();
    assert!(first.items.len() == 1 && first.stopped_at.is_some());
    let rest = filter
        .before(first.next.unwrap().to_string().parse::<blackops::service::CallId>().unwrap());
    let rest = View::of(&app).browse_calls(rest, 50, Duration::ZERO).await.unwrap();
    assert_eq!((rest.items.len(), rest.next), (3, None));
    assert_eq!(
        View::of(&app).browse_calls(filter, 50, Duration::MAX).await.unwrap().items.len(),
        4
    );
}

async fn looking_at_an_overdue_call_does_not_end_it(store: Store) {
    let app = store.start(App::new().only::<Audit>()).await;
    app.join(bank()).await.unwrap();
    let run = app.start::<Audit>(0).await.unwrap().id();
    app.worker().until_idle().start().await.unwrap();
    let call = app.service_calls(CallFilter::new(), 1).await.unwrap().calls.remove(0);
    let id = call.service_call_id;
    app.set_time(call.call_deadline_at.unwrap() + seconds(1));

    let console = Mounted::new(Console::new(&app).read_only()).await;
    console.get("services").says("past its deadline");
    console.get(&format!("services/{id}")).says("past its deadline");
    console.get(&format!("operations/{run}")).is(200);
    console.get(&format!("operations/{id}")).is(303);
    assert_eq!(count(&app, "blackops.open_calls").await, 1);
    assert!(app.service_call(id).await.unwrap().status.has_ended());
}
