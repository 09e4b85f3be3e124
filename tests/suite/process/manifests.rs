//! `build compile`, the manifest, and how the tool hands over to the application.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::harness::{FIXTURE, Site, TOOL};
use crate::support::Store;

const MANIFEST: &str = ".blackops/manifest.json";

on_both_stores!(the_tool_becomes_the_application, an_unusable_manifest_runs_nothing);

async fn project(store: Store) -> Site {
    let site = Site::migrated(store).await;
    site.write("Cargo.toml", "[package]");
    site.fixture("build compile").run().await.exits(0);
    site
}

#[tokio::test]
async fn the_manifest_depends_on_the_registry_alone() {
    let site = Site::empty(Store::Sqlite);
    site.write("Cargo.toml", "[package]");
    let compile = async |schedules| {
        // Without its folder the fixture's lazy service cannot be built.
        let compile = site.fixture("build compile --json").without("FIXTURE_FOLDER");
        let report = compile.schedules(schedules).run().await.ok();
        (report, std::fs::read(site.path(MANIFEST)).unwrap())
    };
    let (report, bytes) = compile("leap.inline,nightly.gap").await;
    assert_eq!(compile("nightly.gap,leap.inline").await.1, bytes);
    assert_eq!(serde_json::from_slice::<Value>(&bytes).unwrap()["build_id"], report["build_id"]);
    assert!(report["notes"][0].as_str().unwrap().contains("`nightly.gap` will not run"));

    let (other, _) = compile("leap.inline").await;
    assert_ne!(other["build_id"], report["build_id"]);
    assert_eq!(other["notes"], json!([]));
    assert!(!site.exists().await);
}

async fn the_tool_becomes_the_application(store: Store) {
    let site = project(store).await;
    let run = site.binary(TOOL, "operation run job.inline --json");
    let process = run.value(json!(["return_process"])).spawn();
    let process_id = process.id().to_string();
    let id = process.finish().await.exits(0).operation_id();
    assert_eq!(site.inspect(&id).await["outcome"], process_id);

    let unknown = site.binary(TOOL, "operation:inspect 01900000-0000-7000-8000-000000000000");
    unknown.run().await.exits(3);

    // As cron runs it: from another folder.
    let elsewhere = Site::empty(Store::Sqlite);
    let run = || site.binary(TOOL, "schedule run --json").within(elsewhere.path(""));
    run().run().await.misconfigured("--manifest");
    assert_eq!(run().arg("--manifest").arg(site.path(MANIFEST)).run().await.ok()["status"], "ok");
}

async fn an_unusable_manifest_runs_nothing(store: Store) {
    let site = project(store).await;
    let run = || site.binary(TOOL, "schedule run --json");
    let refused = async |cause| {
        run().run().await.misconfigured(cause).says("blackops build compile");
        site.binary(TOOL, "database status").run().await.exits(0);
    };
    run().schedules("minutely.inline").run().await.misconfigured("is stale");

    let good = std::fs::read_to_string(site.path(MANIFEST)).unwrap();
    for damaged in ["", "{}", &good[..good.len() / 2], &good.replace("29 2", "28 2")] {
        site.write(MANIFEST, damaged);
        refused("is damaged").await;
    }
    let mut orphan: Value = serde_json::from_str(&good).unwrap();
    orphan["binary"] = json!("../target/debug/gone");
    site.write(MANIFEST, orphan.to_string());
    refused("which is missing").await;
    std::fs::remove_file(site.path(MANIFEST)).unwrap();
    refused("is missing").await;

    assert_eq!(site.sql("SELECT count(*) FROM blackops.schedule_states").await, [["0"]]);
    // Run directly, the application does not look at the file.
    site.write(MANIFEST, "{");
    site.fixture("schedule run").run().await.exits(0);
}

#[tokio::test]
async fn the_tool_builds_with_cargo_and_asks_the_binary_for_its_manifest() {
    let site = Site::empty(Store::Sqlite);
    site.write("Cargo.toml", "[package]");
    // A real build would take minutes. This prints what Cargo prints at the end of one.
    let cargo =
        site.write("cargo", "#!/bin/sh\necho \"$*\" >&2\nprintf '%s\\n' \"$BUILT\"\nexit $CODE");
    std::fs::set_permissions(&cargo, std::fs::Permissions::from_mode(0o755)).unwrap();
    let compile = |binaries: &[&str], code| {
        let artifacts = binaries.iter().map(|it| format!("{}\n", json!({ "executable": it })));
        let built = format!("{{\"executable\":null}}\n{}", artifacts.collect::<String>());
        let compile = site.binary(TOOL, "build compile --json --release -p shop --bin jobs");
        compile.env("CARGO", &cargo).env("BUILT", built).env("CODE", code).run()
    };
    compile(&[FIXTURE], "101").await.misconfigured("did not build");
    compile(&[], "0").await.misconfigured("no binary");
    compile(&[FIXTURE, TOOL], "0").await.misconfigured("(fixture, tool)");
    compile(&[env!("CARGO_BIN_EXE_embedding")], "0").await.misconfigured("does not call");
    assert!(!site.path(MANIFEST).exists() && !site.path("ran").exists());

    compile(&[FIXTURE], "0").await.says("--release --package=shop --bin=jobs").ok();
    site.binary(TOOL, "operation list").run().await.exits(0).says("job.inline");
}

#[tokio::test]
async fn advice_names_the_program_that_was_started() {
    let site = Site::empty(Store::Sqlite);
    site.write("Cargo.toml", "[package]");
    site.fixture("build compile").run().await.exits(0);
    for (binary, name) in [(FIXTURE, "fixture"), (TOOL, "blackops")] {
        for words in ["worker run", "database status", "doctor"] {
            site.binary(binary, words).run().await.says(&format!("`{name} database migrate`"));
        }
    }
}
