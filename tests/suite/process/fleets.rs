//! Workers that could be mistaken for one another, or that disagree about the time.

use serde_json::json;

use super::harness::{Site, until};
use crate::support::Store;

on_both_stores!(a_restart_frees_neither_its_own_jobs_nor_those_of_its_twin);

async fn completes(site: &Site, id: &str) {
    until("it completes", async || site.inspect(id).await["state"] == "completed").await;
}

async fn a_restart_frees_neither_its_own_jobs_nor_those_of_its_twin(store: Store) {
    let site = Site::migrated(store).await;
    let worker = || site.fixture("worker run --concurrency 1 --lease 1h").spawn();
    let held = json!([{ "wait": "gate" }]);
    let (_twin, first) = (worker(), site.enqueue("job.deferred", held.clone()).await);
    site.started(1).await;
    let (victim, second) = (worker(), site.enqueue("job.deferred", held).await);
    site.started(2).await;
    victim.kill().await;

    let _restarted = worker();
    completes(&site, &site.enqueue("job.deferred", json!([])).await).await;
    assert_eq!(site.starts().len(), 3);

    let newest = "(SELECT max(claimed_at) FROM blackops.leases)";
    let past = site.now(-1);
    site.sql(&format!(
        "UPDATE blackops.leases SET expires_at = {past} WHERE claimed_at = {newest}"
    ))
    .await;
    assert_eq!(site.started(4).await[3], (second, 2));
    site.open("gate");
    completes(&site, &first).await;
    assert_eq!(site.inspect(&first).await["attempts"], 1);
}

/// SQLite has no clock but its one host's.
#[cfg(target_os = "linux")]
#[tokio::test]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn clocks_ten_minutes_apart_change_no_lease_and_no_due_time() {
    // The library itself, because `faketime` would stand between us and the process.
    let ask =
        std::process::Command::new("faketime").args(["now", "printenv", "LD_PRELOAD"]).output();
    let library = String::from_utf8(ask.expect("scripts/test installs faketime").stdout).unwrap();
    let site = Site::migrated(Store::Postgres).await;
    let skewed = |offset, words| {
        let process = site.fixture(words).env("LD_PRELOAD", library.trim()).env("FAKETIME", offset);
        process.env("DONT_FAKE_MONOTONIC", "1").schedules("leap.deferred")
    };
    let enqueue = async |offset, script| {
        let run = skewed(offset, "operation run leap.report --json").value(script);
        run.run().await.ok()["operation_id"].as_str().unwrap().to_owned()
    };

    let later = enqueue("+5m", json!([])).await;
    site.sql(&format!("UPDATE blackops.ready SET due_at = {}", site.now(240))).await;
    let live = enqueue("+5m", json!([{ "wait": "first" }])).await;
    let _slow = skewed("-5m", "worker run --concurrency 1 --lease 1m").spawn();
    site.started(1).await;

    // A scheduler run recovers whatever it takes for expired before it exits.
    skewed("+5m", "schedule run").run().await.exits(0);
    let fast = skewed("+5m", "worker run --lease 1s").spawn();
    let orphan = enqueue("-5m", json!([{ "wait": "second" }])).await;
    assert_eq!(site.started(2).await, [(live.clone(), 1), (orphan.clone(), 1)]);
    // An id holds the time of the process that made it, which shows that the clocks did differ.
    assert!(orphan < live);

    fast.kill().await;
    site.open("first");
    site.open("second");
    completes(&site, &orphan).await;
    assert_eq!(site.inspect(&live).await["attempts"], 1);
    assert_eq!(site.inspect(&later).await["state"], "accepted");
}
