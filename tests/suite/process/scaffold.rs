//! `blackops new`.

use std::process::Command;

use serde_json::Value;

use super::harness::{Site, TOOL, column};
use crate::support::Store;

#[tokio::test]
async fn it_writes_an_application_that_runs() {
    let site = Site::empty(Store::Sqlite);
    assert_eq!(site.binary(TOOL, "new my-shop --json").run().await.ok()["name"], "my-shop");
    let project = site.path("my-shop");

    let mut metadata = Command::new(env!("CARGO"));
    metadata.args(["metadata", "--no-deps", "--offline", "--format-version=1", "--manifest-path"]);
    let metadata = metadata.arg(project.join("Cargo.toml")).output().unwrap();
    assert!(metadata.status.success(), "{}", String::from_utf8_lossy(&metadata.stderr));
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let dependencies = &metadata["packages"][0]["dependencies"];
    assert_eq!(column(dependencies, "name"), ["blackops", "serde", "tokio"]);
    let checkout = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    assert_eq!(dependencies[0]["path"], checkout.to_str().unwrap());

    // The suite has built this very source as `template`.
    let source = std::fs::read_to_string(project.join("src/main.rs")).unwrap();
    assert_eq!(source, include_str!("../../../blackops-cli/template/main.rs"));
    let run = |binary, words| {
        site.binary(binary, words).within(&project).without("BLACKOPS_DATABASE_URL").run()
    };
    run(TOOL, "database migrate").await.exits(0);
    run(env!("CARGO_BIN_EXE_template"), "build compile").await.exits(0);
    run(TOOL, "schedule run").await.exits(0).says("Hello from hello.minutely").says("accepted: 1");
}

#[tokio::test]
async fn it_never_overwrites() {
    let site = Site::empty(Store::Sqlite);
    let manifest = site.write("shop/Cargo.toml", "mine");
    site.binary(TOOL, "new shop --json").run().await.misconfigured("already exists");
    assert_eq!(std::fs::read_to_string(manifest).unwrap(), "mine");
}

#[tokio::test]
async fn it_refuses_a_name_that_would_not_build() {
    let site = Site::empty(Store::Sqlite);
    for name in ["9lives", "my shop", "a.b", "blackops", "blackops-core", "build"] {
        let new = site.binary(TOOL, "new --json").arg(name);
        new.run().await.misconfigured("cannot name a package");
        assert!(!site.path(name).exists());
    }
}
