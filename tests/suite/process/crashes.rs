//! Processes that die, freeze or block.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use serde_json::json;

use super::harness::{Site, until};
use crate::support::Store;

on_both_stores!(
    a_killed_inline_handler_is_resumed_after_its_lease,
    an_occurrence_fails_after_three_deaths,
    a_killed_manual_inline_run_is_marked_failed,
    a_killed_workers_attempt_is_run_again,
    a_job_that_aborts_its_process_spares_its_neighbours,
    a_frozen_workers_late_write_changes_nothing,
    a_frozen_worker_cancels_the_attempt_that_it_has_lost,
    handlers_that_block_every_thread_keep_their_lease,
);

const OCCURRENCES: &str = "SELECT state, operation_id FROM blackops.schedule_occurrences";

async fn a_killed_inline_handler_is_resumed_after_its_lease(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 1).await;
    let run = || site.fixture("schedule run --json").schedules("leap.inline");
    // A lease that cannot run out by itself, however slow the machine is.
    let victim =
        run().arg("--lease=1h").script("leap.inline", json!([{ "wait": "never" }])).spawn();
    let (id, _) = site.started(1).await.remove(0);
    victim.kill().await;
    assert_eq!(run().run().await.ok()["accepted"], 0);

    site.sql(&format!("UPDATE blackops.leases SET expires_at = {}", site.now(-1))).await;
    site.fixture("worker run --until-idle").run().await.exits(0);
    assert_eq!(site.starts().len(), 1, "workers never run inline work");

    assert_eq!(run().run().await.ok()["accepted"], 1);
    assert_eq!(site.starts(), [(id.clone(), 1), (id.clone(), 2)]);
    assert_eq!(site.sql(OCCURRENCES).await, [["completed", &id]]);
}

async fn an_occurrence_fails_after_three_deaths(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 1).await;
    let run = || {
        let run = site.fixture("schedule run --json --lease 1s").schedules("leap.inline");
        run.script("leap.inline", json!(["abort"])).run()
    };
    for _ in 0..3 {
        assert_eq!(run().await.status.code(), None);
        site.leases_expire().await;
    }
    assert_eq!(run().await.exits(1).json()["failed"], 1);
    let id = site.starts().remove(0).0;
    assert_eq!(site.starts(), [1, 2, 3].map(|attempt| (id.clone(), attempt)));
    assert_eq!(site.sql(OCCURRENCES).await, [["failed", &id]]);
    assert_eq!(run().await.ok()["failed"], 0);
}

async fn a_killed_manual_inline_run_is_marked_failed(store: Store) {
    let site = Site::migrated(store).await;
    let run = site.fixture("operation run job.inline --lease 1s");
    let victim = run.value(json!([{ "wait": "never" }])).spawn();
    let (id, _) = site.started(1).await.remove(0);
    victim.kill().await;
    site.leases_expire().await;
    site.fixture("worker run --until-idle").run().await.exits(0);
    assert_eq!(site.inspect(&id).await["state"], "failed");
    assert_eq!(site.starts().len(), 1);
}

async fn a_killed_workers_attempt_is_run_again(store: Store) {
    let site = Site::migrated(store).await;
    let id = site.enqueue("job.deferred", json!([{ "wait": "gate" }])).await;
    let victim = site.fixture("worker run --lease 1s").spawn();
    site.started(1).await;
    victim.kill().await;
    site.open("gate");

    assert_eq!(site.fixture("worker run --until-idle --json").run().await.ok()["completed"], 1);
    assert_eq!(site.starts(), [(id.clone(), 1), (id.clone(), 2)]);
    assert_eq!(
        site.events(&id).await[2..],
        [
            "attempt.started",
            "attempt.failed",
            "attempt.retry_scheduled",
            "attempt.started",
            "attempt.succeeded",
            "operation.completed"
        ]
    );
}

async fn a_job_that_aborts_its_process_spares_its_neighbours(store: Store) {
    let site = Site::migrated(store).await;
    // The neighbours have one attempt each, so charging them for a single death would show.
    let healthy =
        || stream::iter(0..100).map(|_| site.enqueue("job.once", json!([{ "wait": "after" }])));
    healthy().buffer_unordered(4).count().await;
    let poison = site.enqueue("job.deferred", json!([{ "wait": "fuse" }, "abort"])).await;
    healthy().buffer_unordered(4).count().await;

    let worker = || site.fixture("worker run --until-idle --lease 1s --concurrency 256");
    let first = worker().spawn();
    site.started(201).await;
    site.open("fuse");
    assert_eq!(first.finish().await.status.code(), None);
    site.open("after");

    let mut deaths = 1;
    while !worker().run().await.status.success() {
        deaths += 1;
        assert!(deaths <= 3, "the job has three attempts");
    }
    assert_eq!((deaths, &site.inspect(&poison).await["state"]), (3, &json!("dead_lettered")));
    let completed = "SELECT operation_id FROM blackops.attempts WHERE state = 'completed'";
    let completed = site.sql(completed).await;
    assert_eq!((completed.len(), completed.iter().collect::<HashSet<_>>().len()), (200, 200));
}

async fn a_frozen_workers_late_write_changes_nothing(store: Store) {
    let site = Site::migrated(store).await;
    let id = site.enqueue("job.deferred", json!([{ "wait": "gate" }, "return_process"])).await;
    // So long a lease is not renewed during the test. Frozen in the middle of a renewal, the
    // process would hold a lock, which is another case.
    let frozen = site.fixture("worker run --json --lease 1h").spawn();
    site.started(1).await;
    frozen.signal("STOP");
    site.sql(&format!("UPDATE blackops.leases SET expires_at = {}", site.now(-1))).await;

    let successor = site.fixture("worker run --until-idle").spawn();
    let successor_id = successor.id().to_string();
    site.started(2).await;
    site.open("gate");
    successor.finish().await.exits(0);
    let settled = site.inspect(&id).await;
    assert_eq!(settled["outcome"], successor_id);

    // Its handler finishes at once, and it tries to record that before it exits.
    frozen.signal("CONT");
    frozen.signal("TERM");
    assert_eq!(frozen.finish().await.ok()["completed"], 0);
    assert_eq!(site.inspect(&id).await, settled);
}

async fn a_frozen_worker_cancels_the_attempt_that_it_has_lost(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.deferred", 1).await;
    site.fixture("schedule run").schedules("leap.deferred").run().await.exits(0);
    let frozen = site.fixture("worker run --until-idle --json --lease 1s");
    let frozen = frozen.script("leap.deferred", json!([{ "wait": "never" }])).spawn();
    let (id, _) = site.started(1).await.remove(0);

    let lock = match &site.schema {
        Some(schema) => format!("SELECT 1 FROM {schema}.leases FOR UPDATE NOWAIT"),
        None => "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE; ROLLBACK".into(),
    };
    until("the worker is frozen between two renewals", async || {
        frozen.signal("STOP");
        site.leases_expire().await;
        let free = site.exact_sql(&lock).await.is_ok();
        if !free {
            frozen.signal("CONT");
        }
        free
    })
    .await;
    assert_eq!(site.fixture("worker run --until-idle --json").run().await.ok()["completed"], 1);
    let settled = site.inspect(&id).await;

    // Its handler never ends, so it can only become idle by cancelling it.
    frozen.signal("CONT");
    assert_eq!(frozen.finish().await.ok()["completed"], 0);
    assert_eq!(site.inspect(&id).await, settled);
}

async fn handlers_that_block_every_thread_keep_their_lease(store: Store) {
    let site = Site::migrated(store).await;
    let mut ids = Vec::new();
    for _ in 0..2 {
        ids.push(site.enqueue("job.deferred", json!([{ "block": "gate" }])).await);
    }
    // Two seconds, because a loaded machine can hold up a whole process for most of one.
    let blocked = site.fixture("worker run --until-idle --json --lease 2s").spawn();
    site.started(2).await;
    // This one is claimed, and then has no thread to start on.
    ids.push(site.enqueue("job.deferred", json!([])).await);
    until("it is claimed", async || site.inspect(&ids[2]).await["state"] == "running").await;
    let rival = site.fixture("worker run --until-idle --json").spawn();

    let young = format!("SELECT 1 FROM blackops.leases WHERE claimed_at > {}", site.now(-6));
    let outlived = async || site.starts().len() > 2 || site.sql(&young).await.is_empty();
    until("the lease has lasted three times its length", outlived).await;
    site.open("gate");
    assert_eq!(blocked.finish().await.ok()["completed"], 3);
    assert_eq!(rival.finish().await.ok()["completed"], 0);
    assert_eq!(site.starts().len(), 3);
    for id in ids {
        assert_eq!(site.inspect(&id).await["attempts"], 1);
    }
}
