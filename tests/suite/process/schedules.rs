//! `schedule run`, `list`, `history` and `repair`.

use std::collections::HashSet;

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::harness::{Site, column, leap_day};
use crate::support::Store;

on_both_stores!(
    a_first_run_prints_exactly_its_counts,
    skips_are_counted_and_listed,
    failures_and_rejections_exit_with_one,
    the_journal_names_the_slot,
    the_documented_query_works,
    concurrent_runs_agree_on_one_occurrence,
    concurrent_first_runs_start_each_slot_once,
    a_running_inline_handler_is_not_started_twice,
    a_cursor_in_the_future_fails_until_it_is_repaired,
);

async fn a_first_run_prints_exactly_its_counts(store: Store) {
    let both = "minutely.inline,minutely.deferred";
    let site = Site::migrated(store).await;
    let run = site.fixture("schedule run --json").schedules(both).run().await.exits(0);
    assert_eq!(
        run.stdout,
        "{\"schemaVersion\":1,\"status\":\"ok\",\"evaluated\":2,\"accepted\":2,\
         \"skipped_misfire\":0,\"skipped_overlap\":0,\"failed\":0}\n"
    );
    assert_eq!(run.stderr, "", "cron mails whatever a job prints");
    assert_eq!(site.starts().len(), 1, "the deferred one waits for a worker");

    let site = Site::migrated(store).await;
    assert_eq!(
        site.fixture("schedule run").schedules(both).run().await.exits(0).stdout,
        "Scheduled operation run completed.\nevaluated: 2\naccepted: 2\nskipped_misfire: 0\n\
         skipped_overlap: 0\nfailed: 0\n"
    );
}

async fn skips_are_counted_and_listed(store: Store) {
    let site = Site::migrated(store).await;
    let fixture = |words| site.fixture(words).schedules("leap.deferred").run();
    site.make_due("leap.deferred", 3).await;
    let report = fixture("schedule run --json").await.ok();
    assert_eq!([&report["accepted"], &report["skipped_misfire"]], [1, 2]);
    let report = fixture("schedule run --json").await.ok();
    assert_eq!([&report["evaluated"], &report["accepted"], &report["skipped_misfire"]], [1, 0, 0]);

    // With the accepted occurrence moved into the past, the newest slot is free to come again.
    site.sql("UPDATE blackops.schedule_occurrences SET scheduled_at = '2000-02-29T00:00:00.000000Z' WHERE state = 'accepted'").await;
    site.make_due("leap.deferred", 1).await;
    let report = fixture("schedule run --json").await.ok();
    assert_eq!([&report["accepted"], &report["skipped_overlap"]], [0, 1]);

    let history = &fixture("schedule history leap.deferred --json").await.ok()["occurrences"];
    let states = ["skipped_overlap", "skipped_misfire", "skipped_misfire", "accepted"];
    assert_eq!(column(history, "state"), states);
    assert_eq!(history[0]["operation_id"], Value::Null);
    assert_eq!(history[0]["blocked_by"], history[3]["operation_id"]);
    let table = fixture("schedule history leap.deferred --limit 1").await.exits(0);
    assert_eq!(table.says("blocked by").stdout.lines().count(), 2);
    fixture("schedule history leap.defered --json").await.misconfigured("`leap.deferred`?");

    let listed = &fixture("schedule list --json").await.ok()["schedules"][0];
    assert_eq!([&listed["name"], &listed["type"]], ["leap.deferred", "leap.report"]);
    assert_eq!(listed["last"], history[0]);
    let next = listed["next_at"].as_str().unwrap();
    assert!(next.ends_with("-02-29T00:00:00.000000Z") && crate::support::time(next) > Utc::now());
    fixture("schedule list").await.exits(0).says("Asia/Tokyo").says(&next[..19]);
}

async fn failures_and_rejections_exit_with_one(store: Store) {
    let site = Site::migrated(store).await;
    for name in ["leap.inline", "leap.authorized", "leap.deferred"] {
        site.make_due(name, 1).await;
    }
    let run = site.fixture("schedule run --json").script("leap.inline", json!([{ "fail": "no" }]));
    let run = run.schedules("leap.inline,leap.authorized,leap.deferred").run().await.exits(1);
    assert_eq!(
        run.stdout,
        "{\"schemaVersion\":1,\"status\":\"failed\",\"evaluated\":3,\"accepted\":1,\
         \"skipped_misfire\":0,\"skipped_overlap\":0,\"failed\":2}\n"
    );
    let states = "SELECT state FROM blackops.schedule_occurrences ORDER BY schedule_name";
    assert_eq!(site.sql(states).await, [["rejected"], ["accepted"], ["failed"]]);
    assert_eq!(site.starts().len(), 1, "a schedule without an actor never runs");
}

async fn the_journal_names_the_slot(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.deferred", 1).await;
    site.fixture("schedule run").schedules("leap.deferred").run().await.exits(0);
    assert_eq!(site.fixture("worker run --until-idle --json").run().await.ok()["completed"], 1);

    let id = &site.starts()[0].0;
    let slot = leap_day(0).format("%FT%T%.6fZ");
    let operation = format!(
        r#"{{"id":"{id}","type":"leap.report","strategy":"deferred","schedule":{{"name":"leap.deferred","scheduled_at":"{slot}","timezone":"Asia/Tokyo"}}}}"#
    );
    let events = [
        "operation.received",
        "operation.accepted",
        "attempt.started",
        "attempt.succeeded",
        "operation.completed",
    ];
    let journal = site.fixture("journal show").arg(id).run().await.exits(0).stdout;
    assert_eq!(journal.lines().count(), events.len());
    for ((line, event), sequence) in journal.lines().zip(events).zip(1..) {
        let start = format!(r#"{{"operation":{operation},"event":"{event}","#);
        assert!(line.starts_with(&start), "{line}");
        let line: Value = serde_json::from_str(line).unwrap();
        assert_eq!(line["sequence"], sequence);
        assert!(crate::support::time(line["occurred_at"].as_str().unwrap()) > leap_day(0));
    }
}

async fn the_documented_query_works(store: Store) {
    let site = Site::with_own_database(store);
    site.migrate().await;
    site.make_due("leap.inline", 2).await;
    site.fixture("schedule run").schedules("leap.inline").run().await.exits(0);

    let manual = include_str!("../../../docs/databases.md");
    let mut queries = manual.split("```sql\n").skip(1).map(|it| it.split("```").next().unwrap());
    let query = queries.nth(usize::from(store == Store::Sqlite)).unwrap();
    let rows = site.exact_sql(&query.replace("reports.daily", "leap.inline")).await.unwrap();
    assert_eq!(rows.len(), 2);
    assert_eq!(rows[0][3..6], ["completed", "NULL", &site.starts()[0].0]);
    assert_ne!(rows[0][6], "NULL");
    assert_eq!(rows[1][3..], ["skipped_misfire", "misfire", "NULL", "NULL"]);
}

async fn concurrent_runs_agree_on_one_occurrence(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 3).await;
    site.make_due("leap.deferred", 3).await;
    let run = || site.fixture("schedule run --json").schedules("leap.inline,leap.deferred").spawn();
    let mut reports = Vec::new();
    for process in [(); 8].map(|()| run()) {
        reports.push(process.finish().await.ok());
    }
    let total = |key| reports.iter().map(|it| it[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!(["accepted", "skipped_misfire", "skipped_overlap"].map(total), [2, 4, 0]);
    assert_eq!(site.starts().len(), 1);
    assert_eq!(site.sql("SELECT count(*) FROM blackops.operations").await, [["2"]]);
}

async fn concurrent_first_runs_start_each_slot_once(store: Store) {
    let site = Site::migrated(store).await;
    let run = || site.fixture("schedule run").schedules("minutely.inline").spawn();
    for process in [(); 8].map(|()| run()) {
        process.finish().await.exits(0);
    }
    // A minute may have passed meanwhile, so there may be more than one slot.
    let completed =
        "SELECT operation_id FROM blackops.schedule_occurrences WHERE state = 'completed'";
    let completed: HashSet<_> = site.sql(completed).await.concat().into_iter().collect();
    assert!(!completed.is_empty());
    assert_eq!(site.starts().len(), completed.len());
    assert!(site.starts().iter().all(|(id, _)| completed.contains(id)));
}

async fn a_running_inline_handler_is_not_started_twice(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 1).await;
    site.make_due("leap.deferred", 1).await;
    let run = || site.fixture("schedule run --json").schedules("leap.inline,leap.deferred");
    let slow = run().script("leap.inline", json!([{ "wait": "gate" }])).spawn();
    site.started(1).await;
    let queued = async || !site.sql("SELECT 1 FROM blackops.ready").await.is_empty();
    super::harness::until("the slow schedule's neighbour is accepted", queued).await;

    assert_eq!(run().run().await.ok()["accepted"], 0);
    site.open("gate");
    assert_eq!(slow.finish().await.ok()["accepted"], 2);
    assert_eq!(site.starts().len(), 1);
}

async fn a_cursor_in_the_future_fails_until_it_is_repaired(store: Store) {
    let site = Site::migrated(store).await;
    let fixture = |words| site.fixture(words).schedules("leap.inline").run();
    site.set_cursor("leap.inline", Utc::now() + TimeDelta::days(3650)).await;
    fixture("schedule run").await.exits(1).says("fixture schedule repair leap.inline");
    assert_eq!(fixture("schedule repair leap.inline --json").await.ok()["repaired"], true);
    assert_eq!(fixture("schedule repair leap.inline --json").await.ok()["repaired"], false);
    fixture("schedule run").await.exits(0);
}
