//! `operation search`, `cancel` and `retry`, `queue`, `worker list` and `maintenance`.

use serde_json::{Value, json};

use super::harness::{Site, column, until};
use crate::support::Store;

on_both_stores!(
    a_search_is_paged,
    a_running_operation_is_cancelled_from_another_process,
    dead_letters_are_retried,
    queues_are_paused_limited_and_chosen,
    maintenance_needs_a_policy_and_starts_no_schedule,
    the_maintenance_daemon_purges_until_it_is_stopped,
);

const UNKNOWN: &str = "01900000-0000-7000-8000-000000000000";

async fn report(site: &Site, words: &str) -> Value {
    site.fixture(words).arg("--json").run().await.ok()
}

async fn a_search_is_paged(store: Store) {
    let site = Site::migrated(store).await;
    let dead = site.enqueue("job.once", json!([{ "fail": "no" }])).await;
    report(&site, "worker run --until-idle").await;
    let waiting = site.enqueue("job.deferred", json!([])).await;

    let first = report(&site, "operation search --limit 1 --since 1h").await;
    assert_eq!(
        (column(&first["operations"], "id"), &first["next"]),
        (vec![&*waiting], &json!(waiting))
    );
    for words in
        [&format!("--before {waiting}"), "--state dead-lettered", "--type job.once --queue default"]
    {
        let page = report(&site, &format!("operation search {words}")).await;
        assert_eq!(
            (column(&page["operations"], "id"), &page["next"]),
            (vec![&*dead], &Value::Null)
        );
    }
    assert_eq!(report(&site, "operation search --until 1h").await["operations"], json!([]));
    site.fixture("operation search --limit 1").run().await.exits(0).says("add --before");
    site.fixture("operation search --state dead --json").run().await.misconfigured("unknown state");
}

async fn a_running_operation_is_cancelled_from_another_process(store: Store) {
    let site = Site::migrated(store).await;
    let waiting = site.enqueue("job.deferred", json!([])).await;
    assert_eq!(report(&site, &format!("operation cancel {waiting}")).await["state"], "cancelled");
    let running = site.enqueue("job.deferred", json!([{ "wait": "never" }])).await;
    let worker = site.fixture("worker run --until-idle --json").spawn();
    site.started(1).await;
    let workers = async || report(&site, "worker list").await["workers"].clone();
    until("the worker is listed", async || workers().await[0]["pid"] == worker.id()).await;
    assert_eq!(workers().await[0]["running"], 1);
    site.fixture("worker list").run().await.exits(0).says("1/100");

    assert_eq!(report(&site, &format!("operation cancel {running}")).await["state"], "running");
    assert_eq!(worker.finish().await.ok()["cancelled"], 1);
    assert_eq!(site.events(&running).await.last().unwrap(), "operation.cancelled");

    let done = site.enqueue("job.inline", json!([])).await;
    site.fixture("operation cancel").arg(done).run().await.exits(1).says("already ended");
    site.fixture("operation cancel --json").arg(UNKNOWN).run().await.fails(3, "not_found");
}

async fn dead_letters_are_retried(store: Store) {
    let site = Site::migrated(store).await;
    let first = site.enqueue("job.once", json!([{ "fail": "no" }])).await;
    site.enqueue("job.once", json!([{ "fail": "no" }])).await;
    site.enqueue("job.deferred", json!([{ "fail": "no" }])).await;
    report(&site, "worker run --until-idle").await;

    let new = site.fixture("operation retry --json").arg(&first).run().await.operation_id();
    assert_eq!(site.inspect(&new).await["causation_id"], first);
    assert_eq!(site.events(&first).await.last().unwrap(), "operation.retried");
    for (words, retried) in [("--dry-run", 2), ("--type job.once", 1), ("", 1), ("", 0)] {
        let all = report(&site, &format!("operation retry --all {words}")).await;
        assert_eq!(all["retried"], retried, "{words}");
    }
    site.fixture("operation retry --json").arg(&new).run().await.misconfigured("has not failed");
    site.fixture("operation retry --json").arg(UNKNOWN).run().await.fails(3, "not_found");
    for words in ["", "--dry-run", &format!("{first} --dry-run"), &format!("{first} --type a")] {
        site.fixture(&format!("operation retry {words}")).run().await.exits(2);
    }
}

async fn queues_are_paused_limited_and_chosen(store: Store) {
    let site = Site::migrated(store).await;
    for _ in 0..2 {
        site.enqueue("job.deferred", json!([])).await;
    }
    let work = async |queues| {
        report(&site, &format!("worker run --until-idle --queue {queues}")).await["completed"]
            .clone()
    };
    assert_eq!(work("mail").await, 0);
    assert_eq!(report(&site, "queue pause default").await["changed"], true);
    site.fixture("queue pause default").run().await.exits(0).says("was already paused");
    assert_eq!(work("default").await, 0);
    let list = report(&site, "queue list").await;
    assert_eq!(
        (&list["queues"][0]["paused"], &list["queues"][0]["due"]),
        (&json!(true), &json!(2))
    );

    report(&site, "queue limit default --concurrency 2 --rate 1/h").await;
    report(&site, "queue resume default").await;
    site.fixture("queue list").run().await.exits(0).says("concurrency 2, rate 1/1h");
    assert_eq!(work("mail,default").await, 1);
    report(&site, "queue limit default --none").await;
    assert_eq!(work("default").await, 1);
    let history = report(&site, "queue history default").await;
    let expected = ["queue.limited", "queue.resumed", "queue.limited", "queue.paused"];
    assert_eq!(column(&history["events"], "event"), expected);

    site.fixture("queue pause defualt").run().await.exits(0).says("did you mean `default`?");
    site.fixture("queue limit default").run().await.exits(2);
    site.fixture("queue limit default --none --ordered").run().await.exits(2);
}

async fn maintenance_needs_a_policy_and_starts_no_schedule(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 1).await;
    let id = site.enqueue("job.inline", json!([])).await;
    site.fixture("maintenance run").run().await.exits(0).says("no retention policy");
    assert_eq!(report(&site, "maintenance run --keep-completed 1d").await["operations"], 0);
    assert_eq!(
        report(&site, "maintenance run --keep-completed 0s --dry-run").await["operations"],
        1
    );
    assert_eq!(site.inspect(&id).await["state"], "completed");
    assert_eq!(report(&site, "scheduler:run --keep-completed 0s").await["operations"], 1);
    site.fixture("operation inspect --json").arg(id).run().await.fails(3, "not_found");
    assert_eq!(site.starts().len(), 1);
}

async fn the_maintenance_daemon_purges_until_it_is_stopped(store: Store) {
    let site = Site::migrated(store).await;
    let daemon = site.fixture("scheduler:daemon --keep-completed 0s --interval 1s --json").spawn();
    daemon.prints("purged").await;
    site.enqueue("job.inline", json!([])).await;
    daemon.prints("operations=1").await;
    daemon.signal("TERM");
    assert_eq!(daemon.finish().await.ok()["operations"], 1);
    assert_eq!(site.starts().len(), 1);
}
