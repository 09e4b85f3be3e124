//! Mistakes that only show once the whole application is linked.

use super::harness::{FIXTURE, Site};
use crate::support::Store;

/// Asserts that the build step and every start refuse the application, and leave nothing behind.
async fn refused(binary: &str, without: &str, causes: &[&str]) {
    let site = Site::empty(Store::Sqlite);
    site.write("Cargo.toml", "[package]");
    for words in ["build compile", "operation list", "schedule run", "worker run", "dev --once"] {
        let mut run =
            site.binary(binary, words).arg("--json").env("FIXTURE_WITHOUT", without).run().await;
        for cause in causes {
            run = run.misconfigured(cause);
        }
    }
    assert!(!site.exists().await && !site.path(".blackops").exists());
}

#[tokio::test]
async fn an_empty_registry_gets_the_hint_about_linking() {
    refused(env!("CARGO_BIN_EXE_unlinked"), "", &["use handlers as _;"]).await;
    let site = Site::empty(Store::Sqlite);
    let test = site.binary(env!("CARGO_BIN_EXE_unlinked"), "as-a-test");
    test.run().await.exits(101).says("use handlers as _;");
}

#[tokio::test]
async fn a_duplicate_between_crates_names_both_places() {
    let causes = ["`shared.name` is used twice", "handlers.rs:5", "clashing.rs:6"];
    refused(env!("CARGO_BIN_EXE_clashing"), "", &causes).await;
}

#[tokio::test]
async fn a_missing_service_names_the_type_and_the_operation() {
    refused(FIXTURE, "services", &["script::Stage", "`job.inline`"]).await;
}

#[tokio::test]
async fn an_authorized_schedule_needs_a_provider() {
    refused(FIXTURE, "providers", &["`leap.authorized`", "ScheduledActorProvider"]).await;
}
