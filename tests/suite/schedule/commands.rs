//! The `schedule` commands of operators, as real processes.

use blackops::prelude::*;
use blackops::{Client, Database};
use serde_json::json;
use sqlx::Connection;

use crate::process::harness::{Site, column, leap_day, until};
use crate::support::Store;

scripted! {
    #[operation("commands.made")]
    #[schedulable]
    struct Made;
}

on_both_stores!(
    the_daemon_runs_until_it_is_told_to_stop,
    a_daemon_that_was_suspended_past_its_lease_goes_on,
    a_schedule_is_paused_triggered_and_backfilled,
    a_run_time_schedule_is_created_changed_and_deleted,
    an_unreadable_schedule_stops_no_other,
    slots_purged_before_the_second_migration_do_not_run_again,
    edits_follow_the_callers_transaction,
);

const STATES: &str = "SELECT state FROM blackops.schedule_occurrences ORDER BY scheduled_at";

async fn the_daemon_runs_until_it_is_told_to_stop(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 1).await;
    let daemons =
        [(); 2].map(|()| site.fixture("schedule daemon --json").schedules("leap.inline").spawn());
    until("the slot has run", async || site.sql(STATES).await == [["completed"]]).await;
    for daemon in daemons {
        daemon.prints("evaluating schedules").await;
        daemon.signal("TERM");
        assert_eq!(daemon.finish().await.ok()["status"], "ok");
    }
    assert_eq!(site.starts().len(), 1);
}

async fn a_daemon_that_was_suspended_past_its_lease_goes_on(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 1).await;
    // So long a lease is not renewed during the test, so the process is not frozen holding a lock.
    let daemon = site.fixture("schedule daemon --lease 1h").schedules("leap.inline");
    let daemon = daemon.script("leap.inline", json!([{ "wait": "gate" }])).spawn();
    site.started(1).await;
    daemon.signal("STOP");
    site.sql(&format!("UPDATE blackops.leases SET expires_at = {}", site.now(-1))).await;
    assert_eq!(
        site.fixture("schedule run --json").schedules("leap.inline").run().await.ok()["accepted"],
        1
    );
    site.open("gate");
    daemon.signal("CONT");
    daemon.prints("lost the lease").await;
    daemon.signal("TERM");
    daemon.finish().await.exits(0);
    assert_eq!(site.sql(STATES).await, [["completed"]]);
}

async fn a_schedule_is_paused_triggered_and_backfilled(store: Store) {
    let site = Site::migrated(store).await;
    let fixture = |words: &str| site.fixture(words).schedules("leap.inline,nightly.gap").run();
    site.make_due("leap.inline", 2).await;
    assert_eq!(fixture("schedule pause leap.inline --json").await.ok()["changed"], true);
    fixture("schedule list").await.exits(0).says("paused").says("at 00:00 on day 29 of February");
    assert_eq!(fixture("schedule run --json").await.ok()["accepted"], 0);
    fixture("schedule resume leap.inline").await.exits(0).says("Resumed");
    fixture("schedule explain leap.inline").await.exits(0).says("before the schedule was paused");

    let (from, to) = (leap_day(2).date_naive(), leap_day(0).date_naive());
    let backfill = format!("schedule backfill leap.inline --from {from} --to {to}");
    fixture(&format!("{backfill} --dry-run"))
        .await
        .exits(0)
        .says("Would backfill")
        .says("backfilled: 3");
    let done = fixture(&format!("{backfill} --json")).await.ok();
    assert_eq!([&done["backfilled"], &done["taken_over"]], [3, 2]);
    fixture(&backfill).await.exits(0).says("No slot in that range is left");
    fixture("schedule history leap.inline").await.exits(0).says("(backfill, was skipped_misfire)");
    site.fixture("journal show")
        .arg(&site.starts()[2].0)
        .run()
        .await
        .exits(0)
        .says("schedule.backfilled");

    assert_eq!(fixture("schedule trigger leap.inline --json").await.ok()["reason"], "ran");
    let failing = site
        .fixture("schedule trigger leap.inline")
        .script("leap.inline", json!([{ "fail": "secret" }]));
    assert!(!failing.run().await.exits(1).says("which failed").mentions("secret"));

    let gap = fixture("schedule explain nightly.gap --at 2027-03-14T02:30 --json").await.ok();
    assert_eq!(gap["reason"], "clock_change");
    fixture("schedule explain nightly.gap --at soon --json").await.misconfigured("invalid time");
    fixture("schedule pause leap.inlin --json").await.misconfigured("`leap.inline`?");
    assert_eq!(fixture("schedule repair --all --json").await.ok()["repaired"], false);
}

fn create(site: &Site, name: &str) -> crate::process::harness::Invocation {
    site.fixture("schedule create --json --cron").arg("0 9 29 2 *").arg(name).value(json!([]))
}

async fn a_run_time_schedule_is_created_changed_and_deleted(store: Store) {
    const NAME: &str = "job.deferred:acme";
    let site = Site::migrated(store).await;
    assert_eq!(create(&site, NAME).run().await.ok()["changed"], true);
    let change = site.fixture("schedule change --timezone Asia/Tokyo --json").arg(NAME);
    let changed = change.value(json!([{ "fail": "secret" }])).run().await.ok();
    assert!(changed["next_at"].as_str().unwrap().ends_with("-02-29T00:00:00.000000Z"));
    create(&site, NAME).run().await.misconfigured("exists already");
    create(&site, "job.inline:acme").run().await.misconfigured("add `#[schedulable]`");
    create(&site, "acme").run().await.misconfigured("`job.deferred:customer-42`");

    let list = site.fixture("schedule list --limit 1 --json").run().await;
    assert!(!list.mentions("secret"));
    assert_eq!(column(&list.ok()["schedules"], "name"), [NAME]);
    let triggered = site.fixture("schedule trigger --json").arg(NAME).run().await.ok();
    let id = triggered["occurrence"]["operation_id"].as_str().unwrap();
    assert_eq!(site.inspect(id).await["value"], json!([{ "fail": "secret" }]));

    site.fixture("schedule delete").arg(NAME).run().await.exits(0);
    site.fixture("schedule delete --json").arg(NAME).run().await.misconfigured("no schedule");
    site.fixture("schedule delete leap.inline --json").run().await.misconfigured("is declared at");
}

async fn make_due(site: &Site, names: [&str; 2]) {
    for name in names {
        create(site, name).run().await.ok();
    }
    let due = leap_day(0).format("%FT%T%.6fZ");
    site.sql(&format!(
        "UPDATE blackops.schedule_states SET cursor_at = '{due}', next_at = '{due}'"
    ))
    .await;
}

async fn an_unreadable_schedule_stops_no_other(store: Store) {
    let site = Site::migrated(store).await;
    make_due(&site, ["job.deferred:bad", "job.deferred:good"]).await;
    site.sql("UPDATE blackops.schedule_states SET timezone = 'Mars/Olympus' WHERE schedule_name LIKE '%bad'").await;
    let run = site.fixture("schedule run --json").schedules("job.deferred").run().await;
    let report = run.exits(1).says("`job.deferred:bad` cannot run").json();
    assert_eq!([&report["accepted"], &report["failed"]], [1, 1]);
    site.fixture("schedule list").run().await.exits(0).says("job.deferred:bad cannot run");

    site.sql("UPDATE blackops.schedule_states SET cursor_at = '8000-01-01T00:00:00.000000Z'").await;
    for repaired in [true, false] {
        let repair = site.fixture("schedule repair --all --json").run().await.ok();
        assert_eq!(repair["repaired"], repaired);
    }
}

#[tokio::test]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_schedule_that_is_locked_at_its_slot_holds_up_no_other_and_then_runs() {
    let site = Site::with_own_database(Store::Postgres);
    site.migrate().await;
    make_due(&site, ["job.deferred:locked", "job.deferred:free"]).await;
    let mut connection = sqlx::PgConnection::connect(&site.url).await.unwrap();
    let mut tx = connection.begin().await.unwrap();
    let lock =
        "SELECT 1 FROM blackops.schedule_states WHERE schedule_name LIKE '%locked' FOR UPDATE";
    sqlx::query(lock).execute(&mut *tx).await.unwrap();

    let run = site.fixture("schedule run --json").schedules("job.deferred").spawn();
    until("the other is claimed", async || !site.sql(STATES).await.is_empty()).await;
    tx.commit().await.unwrap();
    assert_eq!(run.finish().await.ok()["accepted"], 2);
}

async fn edits_follow_the_callers_transaction(store: Store) {
    let site = Site::with_own_database(store);
    site.migrate().await;
    let client = Client::connect(Database::from_url(&site.url).unwrap()).await.unwrap();
    let stored =
        async || site.sql("SELECT schedule_name, cron FROM blackops.schedule_states").await;
    macro_rules! on {
        ($connection:ty) => {{
            let mut connection = <$connection>::connect(&site.url).await.unwrap();
            for commit in [false, true] {
                let mut tx = connection.begin().await.unwrap();
                for key in ["a", "b"] {
                    client
                        .create_schedule::<Made>(key, "0 9 * * *", ())
                        .within(&mut tx)
                        .await
                        .unwrap();
                }
                client
                    .change_schedule::<Made>("c")
                    .cron("0 8 * * *")
                    .within(&mut tx)
                    .await
                    .unwrap_err();
                client
                    .change_schedule::<Made>("a")
                    .cron("0 8 * * *")
                    .within(&mut tx)
                    .await
                    .unwrap();
                client.delete_schedule::<Made>("b").within(&mut tx).await.unwrap();
                assert!(stored().await.is_empty());
                if commit { tx.commit().await } else { tx.rollback().await }.unwrap();
            }
        }};
    }
    match store {
        Store::Sqlite => on!(sqlx::SqliteConnection),
        Store::Postgres => on!(sqlx::PgConnection),
    }
    assert_eq!(stored().await, [["commands.made:a", "0 8 * * *"]]);
    client.close().await;
}

async fn slots_purged_before_the_second_migration_do_not_run_again(store: Store) {
    let site = Site::empty(store);
    let dump = match store {
        Store::Sqlite => {
            site.write("test.db", "");
            include_str!("../../data/stored/1.sqlite.sql")
        }
        Store::Postgres => include_str!("../../data/stored/1.postgres.sql"),
    };
    let schema = site.schema.as_deref().unwrap_or_default();
    site.exact_sql(&dump.replace("stored_schema", schema)).await.unwrap();
    site.sql("DELETE FROM blackops.schedule_occurrences").await;
    site.sql(
        "UPDATE blackops.schedule_states SET first_evaluated_at = '2020-01-01T00:01:30.000000Z',
                                             cursor_at = '2020-01-01T00:03:00.000000Z'",
    )
    .await;
    site.migrate().await;

    let backfill = "schedule backfill minutely.deferred --dry-run --json";
    let backfill = format!("{backfill} --from 2020-01-01T00:00Z --to 2020-01-01T00:04Z");
    let done = site.fixture(&backfill).schedules("minutely.deferred").run().await.ok();
    assert_eq!([&done["purged"], &done["backfilled"]], [3, 2]);
}
