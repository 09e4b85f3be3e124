//! Spellings, mistakes, help, and `schedule next`.

use serde_json::{Value, json};

use super::harness::{FIXTURE, Site, TOOL};
use crate::support::Store;

on_both_stores!(the_colon_spellings_work, a_mistake_changes_nothing, a_closed_pipe_is_no_failure);

async fn the_colon_spellings_work(store: Store) {
    let site = Site::empty(store);
    let json = async |words| site.fixture(words).run().await.ok();
    assert_eq!(json("database:migrate --json").await["applied"][0], 1);
    assert_eq!(json("--json database:status").await["pending"], json!([]));
    assert!(json("--manifest m.json build:compile --json").await["build_id"].is_string());
    assert_eq!(json("operation:list --json").await, json("operation list --json").await);

    site.make_due("leap.deferred", 1).await;
    let run = site.fixture("operation:schedule:run --json").schedules("leap.deferred");
    assert_eq!(run.run().await.ok()["accepted"], 1);
    assert_eq!(json("worker:run --until-idle --json").await["completed"], 1);
    let inspect = site.fixture("operation:inspect --json").arg(&site.starts()[0].0);
    assert_eq!(inspect.run().await.ok()["state"], "completed");
}

async fn a_mistake_changes_nothing(store: Store) {
    let site = Site::migrated(store).await;
    for (words, cause) in [
        ("schedule run --json --frobnicate", "--frobnicate"),
        ("operation:schedule:run --frobnicate --json", "--frobnicate"),
        ("schedule run extra --json", "extra"),
        ("schedule lisst --json", "'list'"),
        ("schedule run --json --lease 30", "a number and a unit"),
        ("schedule run --json --lease 0s", "from 1s to 24h"),
        ("worker run --json --concurrency 0", "concurrency must be"),
        ("new shop --json", "the `blackops` tool"),
    ] {
        site.fixture(words).run().await.misconfigured(cause);
    }
    assert_eq!(site.fixture("schedule run --frobnicate").run().await.exits(2).stdout, "");
    assert_eq!(site.sql("SELECT count(*) FROM blackops.schedule_states").await, [["0"]]);
}

async fn a_closed_pipe_is_no_failure(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 1).await;
    for words in ["--help", "schedule list", "operation list --json", "schedule run", "dev --once"]
    {
        let command = site.fixture(words).schedules("leap.inline").env("BLACKOPS_LOG", "trace");
        command.into_closed_pipe().run().await.exits(0);
    }
    assert_eq!(site.inspect(&site.starts()[0].0).await["state"], "completed");
    site.fixture("--frobnicate").into_closed_pipe().run().await.exits(2);
}

#[tokio::test]
async fn help_needs_no_database_and_offers_new_in_the_tool_only() {
    let site = Site::empty(Store::Sqlite);
    for binary in [FIXTURE, TOOL] {
        let help = site.binary(binary, "--help").run().await.exits(0).says("schedule");
        assert_eq!(help.mentions("Write a new application"), binary == TOOL);
        site.binary(binary, "--version").run().await.exits(0).says("(zone data 20");
        site.binary(binary, "").run().await.exits(2).says("Usage:");
    }
    assert!(!site.exists().await);
}

#[tokio::test]
async fn schedule_next_needs_no_application_or_database() {
    let site = Site::empty(Store::Sqlite);
    for binary in [FIXTURE, TOOL] {
        let next = |words| {
            let next = site.binary(binary, &format!("schedule next --timezone Asia/Tokyo {words}"));
            next.arg("--cron").arg("0 0 * * *").without("BLACKOPS_DATABASE_URL").env("TZ", "EST5")
        };
        for after in ["2027-01-01T15:00:00Z", "2027-01-02T00:00+09:00", "2027-01-02 09:00:00+0000"]
        {
            assert_eq!(
                next("--json --count 1").arg("--after").arg(after).run().await.exits(0).stdout,
                "{\"schemaVersion\":1,\"status\":\"ok\",\"slots\":[\"2027-01-02T15:00:00Z\"]}\n"
            );
        }
        let table = next("--after 2027-01-02T00:00:00Z").run().await.exits(0);
        assert_eq!(table.says("Sun 2027-01-03 00:00 +09:00").stdout.lines().count(), 6);
        next("--json --after 2027-01-02T00:00:00").run().await.misconfigured("an offset");
        next("--json --count 0").run().await.misconfigured("--count");
    }
}

#[tokio::test]
async fn schedule_next_explains_bad_input() {
    let site = Site::empty(Store::Sqlite);
    let next = |cron: &str| site.binary(TOOL, "schedule next --json --cron").arg(cron);
    for line in include_str!("../../data/invalid.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        next(case["cron"].as_str().unwrap()).run().await.misconfigured("help: ");
    }
    next("0 0 * * *").arg("--timezone=Asia/Tokio").run().await.misconfigured("Asia/Tokyo");
}
