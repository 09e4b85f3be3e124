//! Databases that earlier releases left, which `scripts/save-databases` made. Never edit them.

use std::path::Path;

use serde_json::{Value, json};

use super::harness::{Site, column};
use super::services::{billing, shop};
use crate::support::Store;

on_both_stores!(every_saved_database_migrates_and_finishes_its_work);

/// The first schema version with service calls.
const CALLS: u64 = 4;

async fn every_saved_database_migrates_and_finishes_its_work(store: Store) {
    let suffix = if store == Store::Sqlite { ".sqlite.sql" } else { ".postgres.sql" };
    let fresh = Site::migrated(store).await;
    let mut versions = Vec::new();
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("data/stored").read_dir().unwrap() {
        let (name, path) = file.map(|it| (it.file_name(), it.path())).unwrap();
        let Some(version) = name.to_str().unwrap().strip_suffix(suffix) else { continue };
        let (version, site) = (version.parse().unwrap(), Site::empty(store));
        if store == Store::Sqlite {
            site.write("test.db", "");
        }
        let dump = std::fs::read_to_string(path).unwrap();
        let schema = site.schema.as_deref().unwrap_or_default();
        site.exact_sql(&dump.replace("stored_schema", schema)).await.unwrap();

        let migrated = site.fixture("database migrate --json").run().await.ok();
        let later: Vec<_> = (version + 1..=migrated["latest"].as_u64().unwrap()).collect();
        assert_eq!(migrated["applied"], json!(later));
        assert_eq!(
            layout(&site).await,
            layout(&fresh).await,
            "a released migration has been edited"
        );
        finish_operations(&site).await;
        if version >= CALLS {
            finish_calls(&site).await;
        }
        versions.push(version);
    }
    assert!(versions.contains(&1) && versions.iter().any(|it| *it >= CALLS), "{versions:?}");
}

/// Every column and index.
async fn layout(site: &Site) -> Vec<Vec<String>> {
    let query = match &site.schema {
        None => "SELECT m.name, c.name, c.type FROM sqlite_schema m LEFT JOIN pragma_table_info(m.name) c".into(),
        Some(schema) => format!(
            "SELECT relname::text, attname::text, atttypid::regtype::text FROM pg_class JOIN pg_attribute ON attrelid = oid
             WHERE relnamespace = '{schema}'::regnamespace AND attnum > 0 AND NOT attisdropped"
        ),
    };
    site.exact_sql(&format!("{query} ORDER BY 1, 2")).await.unwrap()
}

async fn search(site: &Site, state: &str) -> Vec<String> {
    let found = site.fixture("operation search --json --state").arg(state).run().await.ok();
    column(&found["operations"], "id").into_iter().map(String::from).collect()
}

async fn finish_operations(site: &Site) {
    let mut counts = Vec::new();
    for state in ["accepted", "retry_scheduled", "waiting", "dead_lettered", "completed"] {
        counts.push(search(site, state).await.len());
    }
    assert_eq!(counts, [1, 2, 2, 1, 2]);
    let history = site.fixture("schedule history minutely.deferred --json").run().await.ok();
    assert_eq!(column(&history["occurrences"], "state"), ["completed"]);
    assert_eq!(site.fixture("workflow replay --json").run().await.ok()["checked"], 3);

    let again = site.fixture("workflow start flow.gates --json --id asleep").value(json!(["open"]));
    let asleep = again.run().await.exits(0).operation_id();
    assert!(search(site, "waiting").await.contains(&asleep));
    let work = async || site.fixture("worker run --until-idle --json").run().await.ok();
    assert_eq!(work().await["completed"], 0, "the queue is paused");
    site.fixture("queue resume default").run().await.exits(0);
    site.open("later");
    work().await;
    for run in search(site, "waiting").await {
        let signal = site.fixture(&format!("workflow signal {run} flow.answer"));
        signal.value(json!({ "text": "late" })).run().await.exits(0);
    }
    site.fixture("operation retry --all").run().await.exits(0);
    assert_eq!(work().await["dead_lettered"], 1);

    let mut outcomes = Vec::new();
    for id in search(site, "completed").await {
        outcomes.push(site.inspect(&id).await["outcome"].take());
    }
    outcomes.sort_by_key(Value::to_string);
    let expected = json!([
        "",
        "finished é",
        "queued",
        "retried",
        ["open", "late"],
        ["open", "later", "late"],
        ["open", "open", "early"],
    ]);
    assert_eq!(json!(outcomes), expected);
    assert!(!site.starts().iter().any(|(name, _)| name == "open"), "a recorded step ran again");
}

async fn finish_calls(site: &Site) {
    let outcomes = async || {
        let calls = shop(site, "service calls --json").run().await.ok();
        let mut outcomes: Vec<_> =
            column(&calls["calls"], "outcome").into_iter().map(String::from).collect();
        outcomes.sort();
        outcomes
    };
    assert_eq!(outcomes().await, ["accepted", "accepted", "handler_failed"]);
    // Its key attaches it to the saved call.
    shop(site, "workflow start invoice.checkout")
        .value(json!({ "invoice_id": 4 }))
        .run()
        .await
        .exits(0);
    billing(site, "worker run --until-idle").run().await.exits(0);
    assert_eq!(shop(site, "worker run --until-idle --json").run().await.ok()["failed"], 2);
    assert_eq!(outcomes().await, ["completed", "handler_failed", "handler_failed"]);
    site.fixture("schedule list").run().await.exits(0).says("job.deferred:daily");
}
