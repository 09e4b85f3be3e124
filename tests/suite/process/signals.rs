//! SIGTERM.

use serde_json::json;

use super::harness::Site;
use crate::support::Store;

on_both_stores!(
    a_worker_finishes_what_it_has_and_claims_no_more,
    a_worker_releases_the_rest_at_no_cost,
    a_scheduler_releases_its_inline_handler,
    a_second_signal_ends_the_process_at_once,
    a_worker_that_is_killed_as_it_drains_holds_its_job_for_one_lease,
);

async fn a_worker_finishes_what_it_has_and_claims_no_more(store: Store) {
    let site = Site::migrated(store).await;
    let running = site.enqueue("job.deferred", json!([{ "wait": "gate" }])).await;
    let worker = site.fixture("worker run --json --grace 1h").spawn();
    site.started(1).await;
    worker.signal("TERM");
    worker.prints("stopping").await;
    let late = site.enqueue("job.deferred", json!([])).await;
    site.open("gate");

    assert_eq!(worker.finish().await.ok()["completed"], 1);
    assert_eq!(site.inspect(&running).await["state"], "completed");
    assert_eq!(site.inspect(&late).await["state"], "accepted");
}

async fn a_worker_releases_the_rest_at_no_cost(store: Store) {
    let site = Site::migrated(store).await;
    // Between them, the blocking handlers leave the runtime no thread.
    let mut ids = Vec::new();
    let worker = site.fixture("worker run --lease 1h --grace 100ms").spawn();
    for step in ["wait", "block", "block"] {
        ids.push(site.enqueue("job.once", json!([{ step: "gate" }])).await);
        site.started(ids.len()).await;
    }
    worker.signal("TERM");
    worker.finish().await.exits(0);

    site.open("gate");
    assert_eq!(site.fixture("worker run --until-idle --json").run().await.ok()["completed"], 3);
    for id in ids {
        assert_eq!(site.inspect(&id).await["attempts"], 1);
    }
}

async fn a_scheduler_releases_its_inline_handler(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 1).await;
    let run = || site.fixture("schedule run --json --lease 1h --grace 0s").schedules("leap.inline");
    let stopped = run().script("leap.inline", json!([{ "wait": "never" }])).spawn();
    let start = site.started(1).await.remove(0);
    stopped.signal("TERM");
    assert_eq!(stopped.finish().await.exits(1).json()["accepted"], 0);

    assert_eq!(run().run().await.ok()["accepted"], 1);
    assert_eq!(site.starts(), [start.clone(), start]);
}

async fn a_second_signal_ends_the_process_at_once(store: Store) {
    let site = Site::migrated(store).await;
    let id = site.enqueue("job.deferred", json!([{ "wait": "never" }])).await;
    let worker = site.fixture("worker run --grace 1h").spawn();
    site.started(1).await;
    worker.signal("TERM");
    worker.prints("stopping").await;
    worker.signal("TERM");
    worker.finish().await.exits(130);
    assert_eq!(site.inspect(&id).await["state"], "running");
}

async fn a_worker_that_is_killed_as_it_drains_holds_its_job_for_one_lease(store: Store) {
    let site = Site::migrated(store).await;
    let id = site.enqueue("job.deferred", json!([{ "wait": "gate" }])).await;
    let worker = site.fixture("worker run --grace 1h --lease 2s").spawn();
    site.started(1).await;
    worker.signal("TERM");
    worker.prints("stopping").await;
    worker.kill().await;
    site.open("gate");
    assert_eq!(site.fixture("worker run --until-idle --json").run().await.ok()["completed"], 1);
    assert_eq!(site.starts(), [(id.clone(), 1), (id, 2)]);
}
