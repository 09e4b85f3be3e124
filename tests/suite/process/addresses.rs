//! Which database a command means, and what it does when that does not answer.

use std::net::TcpListener;
use std::time::Instant;

use super::harness::{Invocation, Site};
use crate::support::{Store, seconds};

async fn chosen(command: Invocation) -> String {
    command.run().await.ok()["database"].as_str().unwrap().into()
}

#[tokio::test]
async fn the_option_comes_first_then_the_variables_then_the_project() {
    let site = Site::empty(Store::Sqlite);
    site.write("Cargo.toml", "[package]");
    let status = |ours: &str, common: &str| {
        let status = site.fixture("database status --json");
        status.env("BLACKOPS_DATABASE_URL", ours).env("DATABASE_URL", common)
    };
    for (command, file) in [
        (status("sqlite:b.db", "sqlite:c.db").arg("--database-url=sqlite:a.db"), "/a.db"),
        (status("sqlite:b.db", "sqlite:c.db"), "/b.db"),
        (status("", "sqlite://c.db?mode=rwc"), "/c.db"),
        (status("", ""), "/blackops.db"),
    ] {
        let database = chosen(command).await;
        assert!(database.ends_with(file), "{database} should be {file}");
    }
}

#[tokio::test]
async fn the_default_is_at_the_root_of_the_workspace() {
    let site = Site::empty(Store::Sqlite);
    site.write("shop/Cargo.toml", "[workspace]\nmembers = [\"app\"]");
    site.write("shop/app/Cargo.toml", "[package]");
    site.write("shop/app/src/main.rs", "");
    let migrate = site.fixture("database migrate").without("BLACKOPS_DATABASE_URL");
    migrate.within(site.path("shop/app/src")).run().await.exits(0).says("shop/blackops.db");
    assert!(site.path("shop/blackops.db").exists());
}

#[tokio::test]
async fn a_named_manifest_chooses_its_own_project() {
    let site = Site::empty(Store::Sqlite);
    site.write("here/Cargo.toml", "[workspace]");
    site.write("there/Cargo.toml", "[package]");
    site.fixture("build compile").within(site.path("there")).run().await.exits(0);
    let status = site.fixture("database status --json --manifest ../there/.blackops/manifest.json");
    let database = chosen(status.without("BLACKOPS_DATABASE_URL").within(site.path("here"))).await;
    assert!(database.ends_with("/there/blackops.db"), "{database}");
}

#[tokio::test]
async fn a_deployed_binary_has_no_default() {
    let site = Site::empty(Store::Sqlite);
    for words in ["database migrate", "schedule run", "worker run", "dev --once"] {
        let command = site.fixture(words).arg("--json").without("BLACKOPS_DATABASE_URL");
        command.run().await.misconfigured("BLACKOPS_DATABASE_URL");
    }
    assert_eq!(site.path("").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn an_unusable_address_is_a_configuration_error() {
    let site = Site::empty(Store::Sqlite);
    for (url, cause) in [
        ("app.db", "must start with"),
        ("", "must start with"),
        ("mysql://db.invalid/app", "must start with"),
        ("sqlite::memory:", "must be a file"),
        ("postgres://db.invalid:port/app", "could not be read"),
    ] {
        let migrate = site.fixture("database migrate --json --database-url").arg(url);
        migrate.run().await.misconfigured(cause);
    }
}

/// Runs a schedule and a look-up against a server that is no database.
async fn gives_up_in_time(server: &TcpListener) {
    let site = Site::empty(Store::Sqlite);
    let url = format!("postgres://app@{}/app", server.local_addr().unwrap());
    let start = Instant::now();
    let [run, inspect] = ["schedule run", "operation inspect 01900000-0000-7000-8000-000000000000"]
        .map(|words| site.fixture(words).arg("--json").env("BLACKOPS_DATABASE_URL", &url).spawn());
    run.finish().await.fails(1, "runtime_error").says("could not be reached");
    inspect.finish().await.fails(4, "storage_error");
    assert!(start.elapsed() < seconds(10), "{:?}", start.elapsed());
}

#[tokio::test]
async fn a_silent_database_fails_within_ten_seconds() {
    gives_up_in_time(&TcpListener::bind("127.0.0.1:0").unwrap()).await;
}

#[tokio::test]
async fn a_database_that_hangs_up_fails_within_ten_seconds() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let accepting = server.try_clone().unwrap();
    std::thread::spawn(move || accepting.incoming().for_each(drop));
    gives_up_in_time(&server).await;
}
