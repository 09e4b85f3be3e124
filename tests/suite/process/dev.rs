//! `dev`.

use serde_json::json;

use super::harness::Site;
use crate::support::Store;

on_both_stores!(
    once_migrates_runs_everything_and_shows_it,
    errors_are_shown_directly,
    it_works_until_it_is_interrupted,
);

async fn once_migrates_runs_everything_and_shows_it(store: Store) {
    let site = Site::empty(store);
    let dev = site.fixture("dev --once").schedules("minutely.inline,minutely.deferred");
    let shown = dev.run().await.exits(0).says("Created").stdout;
    assert_eq!(site.starts().len(), 2);
    for (id, _) in site.starts() {
        assert!(shown.lines().any(|it| it.contains(&id) && it.contains("completed")), "{shown}");
    }
}

async fn errors_are_shown_directly(store: Store) {
    let site = Site::empty(store);
    let dev = site.fixture("dev --once --json").schedules("minutely.inline");
    let dev = dev.script("minutely.inline", json!([{ "fail": "out of paper" }]));
    let report = dev.run().await.exits(1).says("out of paper").json();
    assert_eq!((&report["status"], &report["scheduler"]["failed"]), (&json!("failed"), &json!(1)));
}

async fn it_works_until_it_is_interrupted(store: Store) {
    let site = Site::empty(store);
    let dev = site.fixture("dev").schedules("leap.deferred").spawn();
    dev.prints("Running.").await;
    let id = site.enqueue("leap.report", json!([])).await;
    dev.prints(&id).await;
    dev.signal("INT");
    dev.finish().await.exits(0).says("Stopped.");
    assert_eq!(site.inspect(&id).await["state"], "completed");
}

#[tokio::test]
async fn another_host_is_never_taken_from_the_environment() {
    let site = Site::empty(Store::Sqlite);
    for (name, url) in [
        ("BLACKOPS_DATABASE_URL", "postgres://app@db.invalid/app"),
        ("DATABASE_URL", "postgres://app@db.invalid/app"),
        ("DATABASE_URL", "postgres://app@localhost.invalid/app"),
        ("DATABASE_URL", "postgres:///app?host=db.invalid"),
        ("DATABASE_URL", "postgres:///app"),
    ] {
        let dev = site.fixture("dev --once --json").without("BLACKOPS_DATABASE_URL");
        // An attempt to connect would have been a runtime error.
        dev.env(name, url).env("PGHOST", "db.invalid").run().await.misconfigured("--database-url");
    }
}
