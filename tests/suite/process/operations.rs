//! `operation list`, `run` and `inspect`, and the report of `worker run`.

use serde_json::{Value, json};

use super::harness::{Site, column};
use crate::support::Store;

on_both_stores!(
    a_manual_run_reports_how_it_ended,
    a_manual_run_of_a_schedule_makes_no_occurrence,
    manual_runs_are_authorized,
    a_worker_reports_what_it_did,
    look_ups_tell_their_failures_apart,
    a_bad_value_stores_nothing,
    a_value_is_read_however_it_was_saved,
    wide_numbers_are_typed_and_shown_exactly,
);

#[tokio::test]
async fn the_list_is_sorted_and_needs_no_database() {
    let site = Site::empty(Store::Sqlite);
    let list = |words| site.fixture(words).without("BLACKOPS_DATABASE_URL").run();
    let report = list("operation list --json").await.ok();
    let types = column(&report["operations"], "type");
    assert!(types.is_sorted() && types.contains(&"leap.report"), "{types:?}");
    list("operation list").await.exits(0).says("inline, ephemeral").says("operations.rs:");
}

async fn a_manual_run_reports_how_it_ended(store: Store) {
    let site = Site::migrated(store).await;
    for (script, exit, status, category) in [
        (json!([]), 0, "completed", Value::Null),
        (json!([{ "fail": "no" }]), 1, "failed", json!("error")),
        (json!([{ "panic": "no\u{0}" }]), 1, "failed", json!("panic")),
        (json!(["reject"]), 1, "rejected", json!("conflict")),
    ] {
        let run = site.fixture("operation run job.inline --json").value(script).run().await;
        let (id, report) = (run.operation_id(), run.exits(exit).json());
        assert_eq!((&report["status"], &report["category"]), (&json!(status), &category));
        assert_eq!(&id[14..15], "7", "{id} is a UUIDv7");
        assert_eq!(site.inspect(&id).await["state"], status);
        let events = site.events(&id).await;
        assert_eq!(events[..2], ["operation.received", "attempt.started"]);
        assert_eq!(events.last(), Some(&format!("operation.{status}")));
        site.fixture("operation inspect").arg(&id).run().await.exits(0).says(&events[1]);
    }
    assert_eq!(site.starts().len(), 4, "an inline operation gets one attempt");
    let text = site.fixture("operation run job.inline").value(json!(["reject"])).run().await;
    text.exits(1).says("status: rejected\ncategory: conflict\ncode: fixture.refused\n");
}

async fn a_manual_run_of_a_schedule_makes_no_occurrence(store: Store) {
    let site = Site::migrated(store).await;
    let run = site.fixture("operation run leap.report --json").run().await;
    let inspection = site.inspect(&run.operation_id()).await;
    assert_eq!([&run.ok()["status"], &inspection["state"]], ["accepted"; 2]);
    assert_eq!(inspection["operation"].get("schedule"), None);
    assert_eq!(site.sql("SELECT count(*) FROM blackops.schedule_occurrences").await, [["0"]]);
}

async fn manual_runs_are_authorized(store: Store) {
    let site = Site::migrated(store).await;
    let run = || site.fixture("operation run job.authorized --json --value []");
    assert_eq!(run().run().await.exits(1).json()["category"], "unauthorized");
    let banned = run().env("FIXTURE_ACTOR", "banned").run().await.exits(1).json();
    assert_eq!([&banned["category"], &banned["code"]], ["forbidden", "fixture.banned"]);
    assert_eq!(site.starts(), []);
    assert_eq!(run().env("FIXTURE_ACTOR", "ada").run().await.ok()["status"], "completed");
}

async fn a_worker_reports_what_it_did(store: Store) {
    let site = Site::migrated(store).await;
    let mut ids = Vec::new();
    for step in [
        json!({"return": "x"}),
        json!("reject"),
        json!({"fail_for_good": "x"}),
        json!({"panic": "x"}),
    ] {
        ids.push(site.enqueue("job.deferred", json!([step])).await);
    }
    let stranger = site.fixture("worker run --until-idle").schedules("leap.deferred").run().await;
    stranger.exits(0).says("Worker stopped.\ncompleted: 0\n");
    assert_eq!(site.starts(), [], "a worker leaves types that it does not know");

    assert_eq!(
        site.fixture("worker run --until-idle --json").run().await.ok(),
        json!({
            "schemaVersion": 1, "status": "ok",
            "completed": 1, "retry_scheduled": 2, "rejected": 1, "failed": 1, "dead_lettered": 1,
            "cancelled": 0, "waiting": 0, "parked": 0,
        })
    );
    for (id, state) in ids.iter().zip(["completed", "rejected", "failed", "dead_lettered"]) {
        assert_eq!(site.inspect(id).await["state"], state);
    }
}

async fn look_ups_tell_their_failures_apart(store: Store) {
    let site = Site::migrated(store).await;
    let id = site.enqueue("job.deferred", json!([])).await;
    let commands = ["operation inspect --json", "journal show --json"];
    for words in commands {
        site.fixture(words).arg("42").run().await.misconfigured("id");
        let unknown = site.fixture(words).arg("01900000-0000-7000-8000-000000000000");
        unknown.run().await.fails(3, "not_found");
        site.fixture(words).arg(id.to_uppercase()).run().await.exits(0).says(&id);
    }
    site.sql("DROP TABLE blackops.attempts").await;
    for words in commands {
        let broken = site.fixture(words).arg(&id).run().await.fails(4, "storage_error");
        assert!(!broken.mentions("SELECT"), "{broken:#?}");
    }
}

async fn a_bad_value_stores_nothing(store: Store) {
    let site = Site::migrated(store).await;
    site.write("huge.json", format!("[{{\"return\":\"x{}\"}}]", "é".repeat(5 << 20)));
    site.write("huge-odd.json", format!("[{{\"return\":\"{}\"}}]", "é".repeat(5 << 20)));
    site.write("latin1.json", b"[{\"return\":\"caf\xe9\"}]");
    for (words, cause) in [
        ("job.inlin --value []", "did you mean `job.inline`?"),
        ("job.inline", "needs a value"),
        ("job.inline --value [", "is not JSON"),
        ("job.inline --value 7", "does not fit `job.inline`"),
        ("job.inline --value @absent.json", "absent.json"),
        ("job.inline --value @latin1.json", "UTF-8"),
        ("job.inline --value @huge.json", "8 MiB"),
        ("job.inline --value @huge-odd.json", "8 MiB"),
    ] {
        site.fixture(&format!("operation run --json {words}")).run().await.misconfigured(cause);
    }
    assert_eq!(site.sql("SELECT count(*) FROM blackops.operations").await, [["0"]]);
}

async fn a_value_is_read_however_it_was_saved(store: Store) {
    let site = Site::migrated(store).await;
    let plain = "[\r\n  {\"return\": \"café 🦀\"}\r\n]\r\n";
    let marked = format!("\u{feff}{plain}");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    let files: [Vec<u8>; 4] =
        [plain.into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    for bytes in files {
        let file = std::fs::File::open(site.write("my value.json", bytes)).unwrap();
        let run = || site.fixture("operation run job.inline --json --value");
        for run in [run().arg("@my value.json"), run().arg("-").stdin(file)] {
            let id = run.run().await.exits(0).operation_id();
            assert_eq!(site.inspect(&id).await["outcome"], "café 🦀");
        }
    }
}

async fn wide_numbers_are_typed_and_shown_exactly(store: Store) {
    let site = Site::migrated(store).await;
    let run = |numbers: &str| {
        let value = format!(r#"[{{"return_numbers":{numbers}}}]"#);
        site.fixture("operation run job.inline --json --value").arg(value).run()
    };
    let wide = format!("{:?}", [(1 << 53) + 1, u64::MAX.into(), u128::MAX]);
    let id = run(&wide).await.exits(0).operation_id();
    assert_eq!(site.inspect(&id).await["outcome"], wide);
    for words in ["operation inspect --reveal", "operation inspect --reveal --json"] {
        site.fixture(words).arg(&id).run().await.exits(0).says(&wide.replace(' ', ""));
    }
    run("[NaN]").await.misconfigured("is not JSON");
}
