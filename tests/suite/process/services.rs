//! The `service` commands, and the two applications of `examples/billing`.

use serde_json::{Value, json};

use super::harness::{Invocation, Site, column, until};
use crate::support::Store;

on_both_stores!(
    each_side_is_killed_at_each_stage,
    the_example_has_an_accepted_call_a_typed_error_and_a_deadline,
    operators_publish_inspect_cancel_and_remove,
    the_maintenance_daemon_counts_the_calls_that_it_purges,
);

const CREATE: &str = "billing/billing/invoices/create";

pub fn billing(site: &Site, words: &str) -> Invocation {
    site.binary(env!("CARGO_BIN_EXE_example-billing"), words)
}

pub fn shop(site: &Site, words: &str) -> Invocation {
    site.binary(env!("CARGO_BIN_EXE_example-shop"), words)
}

async fn published(site: Site) -> Site {
    billing(&site, "database migrate").run().await.exits(0);
    billing(&site, "service publish").run().await.exits(0).says(CREATE).says("added");
    site
}

async fn start(site: &Site, workflow: &str, value: Value) -> String {
    shop(site, "workflow start --json")
        .arg(workflow)
        .value(value)
        .run()
        .await
        .exits(0)
        .operation_id()
}

async fn calls(site: &Site) -> Value {
    shop(site, "service calls --json").run().await.ok()["calls"].take()
}

async fn run_of(site: &Site, id: &str) -> Value {
    shop(site, "operation inspect --json --reveal").arg(id).run().await.ok()
}

async fn each_side_is_killed_at_each_stage(store: Store) {
    const WORK: &str = "worker run --lease 2s";
    // The example makes its table in the default schema.
    let site = published(Site::with_own_database(store)).await;
    let id = start(&site, "invoice.checkout", json!({ "invoice_id": 7 })).await;
    let kill_at = async |side: Invocation, stage: &str| {
        let worker = side.env("PAUSE_AT", stage).spawn();
        worker.prints(&format!("paused at {stage}")).await;
        worker.kill().await;
    };
    let kill_when = async |side: Invocation, status: &str| {
        let worker = side.spawn();
        until(status, async || column(&calls(&site).await, "status") == [status]).await;
        worker.kill().await;
    };

    kill_at(shop(&site, WORK), "reserve").await;
    assert_eq!(calls(&site).await, json!([]));
    kill_when(shop(&site, WORK), "accepted").await;
    shop(&site, "worker run --until-idle").run().await.exits(0);
    assert_eq!(run_of(&site, &id).await["state"], "waiting");
    kill_at(billing(&site, WORK), "invoice").await;
    assert_eq!(column(&calls(&site).await, "status"), ["started"]);
    kill_when(billing(&site, WORK), "completed").await;
    kill_at(shop(&site, WORK), "ship").await;

    let again = start(&site, "invoice.checkout", json!({ "invoice_id": 7 })).await;
    billing(&site, "worker run --until-idle").run().await.exits(0);
    shop(&site, "worker run --until-idle").run().await.exits(0);
    for run in [&id, &again] {
        assert_eq!(run_of(&site, run).await["outcome"], "INV-00007");
    }
    assert_eq!(column(&calls(&site).await, "outcome"), ["completed"]);
    assert_eq!(site.sql("SELECT number FROM invoices").await, [["INV-00007"]]);
}

async fn the_example_has_an_accepted_call_a_typed_error_and_a_deadline(store: Store) {
    let site = published(Site::empty(store)).await;
    let chase = start(&site, "invoice.chase", json!({ "invoice_id": 7 })).await;
    let terms = start(&site, "payment.terms", json!("ada")).await;
    let closed = start(&site, "invoice.checkout", json!({ "invoice_id": 3 })).await;
    let _shop = shop(&site, "worker run").spawn();
    until("the deadline passes", async || run_of(&site, &terms).await["outcome"] == "in advance")
        .await;
    assert_eq!(run_of(&site, &chase).await["state"], "completed");

    billing(&site, "worker run --until-idle").run().await.exits(0).says("reminding");
    until("the refusal arrives", async || run_of(&site, &closed).await["state"] == "failed").await;
    assert_eq!(run_of(&site, &closed).await["errors"][0]["text"], r#"{"BooksClosed":{"last":5}}"#);
    let calls = calls(&site).await;
    let mut outcomes = column(&calls, "outcome");
    outcomes.sort();
    assert_eq!(outcomes, ["completed", "handler_failed", "timed_out"]);

    let failed =
        shop(&site, &format!("service calls --json --correlation-id {closed}")).run().await.ok();
    let inspect = format!("service inspect {}", column(&failed["calls"], "service_call_id")[0]);
    assert!(
        !shop(&site, &inspect).run().await.says("failure    application").mentions("BooksClosed")
    );
    let revealed = billing(&site, &format!("{inspect} --reveal --json")).run().await.ok();
    assert_eq!(revealed["error"], json!({ "BooksClosed": { "last": 5 } }));
}

async fn operators_publish_inspect_cancel_and_remove(store: Store) {
    let site = published(Site::empty(store)).await;
    billing(&site, "service publish").run().await.exits(0).says("unchanged");
    shop(&site, "service publish --json").run().await.misconfigured("serves no contract");
    shop(&site, "service list").run().await.exits(0).says("rate 100/1s").says("timeout 3s");
    billing(&site, "build compile --manifest manifest.json").run().await.exits(0);
    let manifest: Value =
        serde_json::from_slice(&std::fs::read(site.path("manifest.json")).unwrap()).unwrap();
    assert_eq!(
        (&manifest["catalog"][1]["address"], &manifest["catalog"][1]["policy"]["allow"]),
        (&json!(CREATE), &json!(["shop"]))
    );

    let run = start(&site, "invoice.checkout", json!({ "invoice_id": 7 })).await;
    shop(&site, "worker run --until-idle").run().await.exits(0);
    let id = column(&calls(&site).await, "service_call_id")[0].to_owned();
    shop(&site, "service calls --status Accepted").run().await.exits(0).says(&id);
    shop(&site, "service calls --status open").run().await.exits(2).says("write one of");
    shop(&site, &format!("service inspect --json {run}")).run().await.fails(3, "not_found");
    shop(&site, "service cancel --json 7").run().await.misconfigured("not a call's id");
    site.fixture(&format!("service cancel --json {id}")).run().await.fails(3, "not_found");
    billing(&site, &format!("service cancel {id}")).run().await.exits(0).says("is cancelled");
    shop(&site, "worker run --until-idle").run().await.exits(0);
    shop(&site, &format!("workflow history {run}")).run().await.says(&id).says("cancelled");

    billing(&site, "service remove billing/billing/invoices").run().await.exits(0).says(CREATE);
    billing(&site, "worker run --until-idle").run().await.exits(0).says("the catalog is newer");
    let list = shop(&site, "service list --json").run().await.ok();
    assert_eq!(column(&list["operations"], "address"), ["billing/billing/credit/check"]);
}

async fn the_maintenance_daemon_counts_the_calls_that_it_purges(store: Store) {
    let site = Site::migrated(store).await;
    site.fixture("workflow start flow.call").value(json!(["key", []])).run().await.exits(0);
    site.fixture("worker run --until-idle").run().await.exits(0);
    let daemon = "maintenance daemon --json --keep-completed 0s --keep-failed 0s --keep-keys 0s";
    let daemon = site.fixture(daemon).spawn();
    daemon.prints("purged").await;
    daemon.signal("TERM");
    assert_eq!(daemon.finish().await.ok()["calls"], 1);
}
