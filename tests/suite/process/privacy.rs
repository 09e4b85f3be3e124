//! What must not reach a terminal or a log.

use std::net::TcpListener;

use serde_json::json;

use super::harness::{FIXTURE, Finished, Invocation, Site, TOOL};
use crate::support::Store;

pub const MARKER: &str = "hunter2marker";

on_both_stores!(
    data_is_shown_only_on_request,
    a_refused_value_is_not_echoed,
    an_ephemeral_outcome_is_never_stored
);

/// As loud as a command can be. The driver's targets are named, so that no shorter one hides them.
pub fn loud(command: Invocation) -> Invocation {
    let filter = "trace,sqlx::query=trace,sqlx_postgres::options=trace";
    command.env("BLACKOPS_LOG", filter).env("RUST_BACKTRACE", "1")
}

pub async fn discreet(command: Invocation) -> Finished {
    stays_in(loud(command).run().await)
}

#[track_caller]
pub fn stays_in(run: Finished) -> Finished {
    for secret in [MARKER, "SELECT ", "INSERT "] {
        assert!(!run.mentions(secret), "{run:#?}");
    }
    run
}

async fn data_is_shown_only_on_request(store: Store) {
    let mut site = Site::migrated(store).await;
    site.make_due("leap.authorized", 1).await;
    if store == Store::Postgres && site.url.matches(':').count() == 2 {
        // The test server trusts its clients, so any password works.
        site.url = site.url.replacen('@', &format!(":{MARKER}@"), 1);
    }
    let fixture = |words: &str| site.fixture(words).env("FIXTURE_ACTOR", MARKER);

    let mut ids = Vec::new();
    for operation_type in ["job.authorized", "job.once"] {
        for step in ["return", "fail", "fail_for_good", "panic"] {
            let run = fixture("operation run --json").arg(operation_type);
            let run = discreet(run.value(json!([{ step: MARKER }]))).await;
            ids.push((run.operation_id(), step));
        }
    }
    let worker = discreet(fixture("worker run --until-idle")).await.exits(0);
    worker.says(&format!("operation inspect {} --reveal", ids[7].0));
    let run = fixture("schedule run").script("leap.authorized", json!([{ "panic": MARKER }]));
    discreet(run.schedules("leap.authorized")).await.exits(1).says("--reveal");
    let banned = fixture("operation run job.authorized --value []");
    discreet(banned.env("FIXTURE_ACTOR", format!("banned-{MARKER}"))).await.exits(1);

    for format in ["", "--json"] {
        for words in [
            "schedule list",
            "schedule history leap.authorized",
            "database status",
            "database migrate",
        ] {
            discreet(fixture(&format!("{words} {format}"))).await.exits(0);
        }
        for (id, _) in &ids {
            discreet(fixture(&format!("operation inspect {id} {format}"))).await.exits(0);
        }
    }
    for (id, step) in &ids {
        discreet(fixture("journal show").arg(id)).await.exits(0);
        let revealed = site.inspect(id).await;
        assert_eq!(revealed["value"], json!([{ *step: MARKER }]));
        let result =
            if *step == "return" { &revealed["outcome"] } else { &revealed["errors"][0]["text"] };
        assert!(result.as_str().unwrap().contains(MARKER), "{revealed}");
        let text = fixture("operation inspect --reveal").arg(id).run().await.exits(0).stdout;
        assert_eq!(text.matches(MARKER).count(), 2, "{text}");
    }
}

async fn a_refused_value_is_not_echoed(store: Store) {
    let site = Site::migrated(store).await;
    for value in
        [r#""?""#, r#"["?"]"#, r#"[{"?":1}]"#, r#"[{"reject":"?"}]"#, "[?", r#"["x, expected ?"]"#]
    {
        let value = value.replace('?', MARKER);
        discreet(site.fixture("operation run job.inline --value").arg(&value)).await.exits(2);
    }
    // The option's name was forgotten.
    for value in [json!([{ "return": MARKER }]), json!(MARKER)] {
        discreet(site.fixture("operation run job.inline").arg(value.to_string())).await.exits(2);
    }
}

async fn an_ephemeral_outcome_is_never_stored(store: Store) {
    let site = Site::migrated(store).await;
    let run = site.fixture("operation run job.ephemeral --json").value(json!(["return_process"]));
    let inspection = site.inspect(&run.run().await.exits(0).operation_id()).await;
    assert_eq!((&inspection["state"], &inspection["outcome"]), (&json!("completed"), &json!(null)));
    assert_eq!(site.sql("SELECT detail FROM blackops.attempts").await, [["NULL"]]);
}

#[tokio::test]
async fn a_password_is_in_no_help_or_error() {
    let site = Site::empty(Store::Sqlite);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = server.local_addr().unwrap();
    std::thread::spawn(move || server.incoming().for_each(drop));

    let url = format!("postgres://app:{MARKER}@{host}/app");
    for binary in [FIXTURE, TOOL] {
        for words in ["--help", "schedule run --help", "database migrate -h"] {
            let help = site.binary(binary, words).env("BLACKOPS_DATABASE_URL", &url);
            discreet(help.env("DATABASE_URL", &url)).await.exits(0);
        }
        for words in ["", "database migrate", "database migrate --database"] {
            discreet(site.binary(binary, words).arg(&url)).await.exits(2);
        }
        discreet(site.binary(binary, "database migrate").arg(format!("--url={url}")))
            .await
            .exits(2);
    }
    for (url, exit) in [
        (url, 1),
        (format!("postgres://app@{host}/app?password={MARKER}"), 1),
        (format!("postgres://app@{host}/app?pasword={MARKER}"), 1),
        (format!("postgres://app.invalid:12/{MARKER}@{host}/app"), 2),
        (format!("postgres://app.invalid:12#{MARKER}@{host}/app"), 2),
        (format!("postgres://app:{MARKER}@db.invalid:port/app"), 2),
        (format!("mysql://app:{MARKER}@{host}/app"), 2),
        (format!("host=db.invalid password={MARKER}"), 2),
    ] {
        discreet(site.fixture("schedule run --database-url").arg(url)).await.exits(exit);
    }
    let remote = format!("postgres://app:{MARKER}@db.invalid/app");
    discreet(site.fixture("dev").env("BLACKOPS_DATABASE_URL", remote)).await.exits(2);
}
