//! `database migrate` and `database status`, and what the other commands make of their absence.

use serde_json::json;

use super::harness::{Site, TOOL};
use crate::support::Store;

on_both_stores!(
    only_migrating_creates_a_database,
    migrating_says_which_database_and_is_safe_twice,
    concurrent_migrations_apply_each_version_once,
    a_database_from_a_newer_binary_is_refused,
    the_tables_of_the_application_are_left_alone,
    the_application_can_migrate_second_and_again,
);

const NEED_A_DATABASE: [&str; 7] = [
    "schedule run",
    "schedule list",
    "schedule history leap.inline",
    "worker run",
    "operation run job.inline --value []",
    "operation inspect 01900000-0000-7000-8000-000000000000",
    "journal show 01900000-0000-7000-8000-000000000000",
];

async fn only_migrating_creates_a_database(store: Store) {
    for site in [Site::empty(store), Site::with_own_database(store)] {
        for words in NEED_A_DATABASE {
            site.fixture(words).arg("--json").run().await.misconfigured("database migrate");
        }
        for words in ["database status --json", "database migrate --dry-run --json"] {
            let report = site.fixture(words).run().await.ok();
            assert_eq!([&report["version"], &report["pending"][0]], [0, 1]);
            assert_eq!(report["applied"], json!([]));
        }
        site.fixture("database migrate --dry-run").run().await.exits(0).says("Would migrate");
        assert!(!site.exists().await);
    }
}

async fn migrating_says_which_database_and_is_safe_twice(store: Store) {
    let site = Site::empty(store);
    let name = site.schema.as_deref().unwrap_or("test.db");
    // The tool does this by itself, before there is an application.
    site.binary(TOOL, "database migrate").run().await.exits(0).says("Created").says(name);
    let id = site.enqueue("job.deferred", json!([])).await;
    site.fixture("database migrate").run().await.exits(0).says("up to date").says(name);

    let status = site.binary(TOOL, "database status --json").run().await.ok();
    assert_eq!((&status["version"], &status["pending"]), (&status["latest"], &json!([])));
    assert_eq!(site.inspect(&id).await["state"], "accepted");
}

async fn concurrent_migrations_apply_each_version_once(store: Store) {
    for site in [Site::empty(store), Site::with_own_database(store)] {
        let (mut applied, mut latest) = (0, 0);
        for process in [(); 8].map(|()| site.fixture("database migrate --json").spawn()) {
            let report = process.finish().await.ok();
            applied += report["applied"].as_array().unwrap().len() as u64;
            latest = report["latest"].as_u64().unwrap();
        }
        assert_eq!(applied, latest);
        site.fixture("schedule list").run().await.exits(0);
    }
}

async fn a_database_from_a_newer_binary_is_refused(store: Store) {
    let site = Site::migrated(store).await;
    site.sql("INSERT INTO blackops.migrations (version) VALUES (9999)").await;
    for words in NEED_A_DATABASE.into_iter().chain(["database migrate", "dev --once"]) {
        site.fixture(words).arg("--json").run().await.misconfigured("version 9999");
    }
    assert_eq!(site.sql("SELECT count(*) FROM blackops.schedule_states").await, [["0"]]);
}

async fn the_tables_of_the_application_are_left_alone(store: Store) {
    let site = Site::with_own_database(store);
    // Makes the database without the default schema, as an application's own set-up would.
    match store {
        Store::Sqlite => drop(site.write("test.db", "")),
        Store::Postgres => {
            site.fixture("database migrate").env("BLACKOPS_SCHEMA", "other").run().await.exits(0);
        }
    }
    let tables = ["_sqlx_migrations", "migrations", "operations"];
    for table in tables {
        site.sql(&format!("CREATE TABLE {table} (version bigint); INSERT INTO {table} VALUES (7)"))
            .await;
    }
    site.fixture("schedule list --json").run().await.misconfigured("database migrate");
    site.migrate().await;
    site.enqueue("job.deferred", json!([])).await;
    for table in tables {
        assert_eq!(site.sql(&format!("SELECT * FROM {table}")).await, [["7"]]);
    }
}

#[tokio::test]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn schemas_keep_applications_apart() {
    let site = Site::with_own_database(Store::Postgres);
    let in_schema = |schema, words| site.fixture(words).env("BLACKOPS_SCHEMA", schema);
    site.migrate().await;
    in_schema("Shop-2", "database migrate").run().await.exits(0).says("schema Shop-2");
    let id = site.enqueue("job.deferred", json!([])).await;
    in_schema("Shop-2", "operation inspect").arg(&id).run().await.exits(3);
    in_schema("blackops", "operation inspect").arg(&id).run().await.exits(0);
    in_schema("my shop", "database migrate --json").run().await.misconfigured("schema name");
}

async fn the_application_can_migrate_second_and_again(store: Store) {
    let site = Site::with_own_database(store);
    site.migrate().await;
    // It would fail if the table of sqlx's migrator had been taken.
    site.sql("CREATE TABLE _sqlx_migrations (version bigint)").await;
    for version in ["1", "2"] {
        site.sql(&format!("INSERT INTO _sqlx_migrations VALUES ({version})")).await;
        assert_eq!(site.fixture("database migrate --json").run().await.ok()["applied"], json!([]));
    }
    assert_eq!(site.sql("SELECT * FROM _sqlx_migrations ORDER BY 1").await, [["1"], ["2"]]);
}
