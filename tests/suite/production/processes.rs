//! `doctor`, `--metrics`, JSON logs, completions and progress bars, with real processes.

use serde_json::{Value, json};

use super::http::{get, sample};
use crate::process::harness::{FIXTURE, Site, TOOL, column, until};
use crate::support::Store;

on_both_stores!(
    doctor_exits_with_one_only_if_something_would_break,
    doctor_explains_a_database_of_another_version,
    a_worker_answers_while_handlers_block_every_thread,
    json_logs_leave_no_other_line,
    the_daemon_serves_its_ticks,
    doctor_checks_what_it_can_before_a_migration,
    each_loop_of_a_wide_worker_has_its_own_health,
);

async fn doctor_exits_with_one_only_if_something_would_break(store: Store) {
    let site = Site::migrated(store).await;
    site.fixture("workflow start flow.gates").value(json!(["a"])).run().await.exits(0);
    site.open("a");
    site.fixture("worker run --until-idle").run().await.exits(0);
    let id = site.enqueue("job.deferred", json!([])).await;
    let report = site.fixture("doctor --json").run().await.ok();
    assert_eq!((&report["status"], &report["skipped"]), (&json!("ok"), &json!([])));
    assert!(column(&report["findings"], "severity").iter().all(|it| *it == "warning"));
    site.fixture("doctor").run().await.exits(0).says("ok       values\n").says("problems: 0\n");

    site.sql(&format!("UPDATE blackops.operations SET value = '{{}}' WHERE id = '{id}'")).await;
    let rows = "SELECT * FROM blackops.ready ORDER BY id";
    let before = site.sql(rows).await;
    let doctor = |words| site.fixture(words).env("FIXTURE_RENAMED", "1").run();
    let report = doctor("doctor --json").await.exits(1).json();
    assert_eq!(report["status"], "failed");
    assert_eq!(column(&report["findings"], "subject")[..2], ["job.deferred", "flow.gates"]);
    assert_eq!(report["findings"][0]["operations"], json!([id]));
    doctor("doctor")
        .await
        .exits(1)
        .says("problem  values: ")
        .says("remedy: ")
        .says("problems: 2\n");
    assert_eq!(site.sql(rows).await, before);

    site.sql("DROP TABLE blackops.workers").await;
    site.fixture("doctor --json").run().await.fails(1, "runtime_error");
}

async fn doctor_explains_a_database_of_another_version(store: Store) {
    let site = Site::empty(store);
    site.fixture("doctor").run().await.exits(1).says("database migrate").says("skipped  values");
    assert!(!site.exists().await);
    site.migrate().await;
    site.sql("INSERT INTO blackops.migrations (version) VALUES (999)").await;
    let report = site.fixture("doctor --json").run().await.exits(1).json();
    assert!(column(&report["findings"], "message")[0].contains("999"), "{report}");
    assert_eq!(report["checked"], json!(["migrations", "zone_data"]));
}

async fn a_worker_answers_while_handlers_block_every_thread(store: Store) {
    let site = Site::migrated(store).await;
    let worker = site.fixture("worker run --metrics 0").spawn();
    let address = worker.monitor().await;
    assert!(address.ip().is_loopback());
    for started in 1..=2 {
        site.enqueue("job.deferred", json!([{ "block": "gate" }])).await;
        site.started(started).await;
    }
    let shows = async |series: &str| sample(&get(address, "/metrics").await.1, series) == Some(2.0);
    until("both run", async || shows("queue_operations{queue='default',state='running'}").await)
        .await;
    // Each of its loops must have had a good turn, and the second may be slower than the first.
    until("it is healthy", async || get(address, "/health").await.0 == 200).await;
    site.open("gate");
    until("both end", async || {
        shows("attempts_total{type='job.deferred',state='completed'}").await
    })
    .await;

    let second = site.fixture(&format!("worker run --json --metrics {address}"));
    second.run().await.misconfigured("in use");
    site.fixture("worker run --json --metrics :9464").run().await.misconfigured("0.0.0.0:9464");
    worker.signal("TERM");
    worker.finish().await.exits(0);
}

async fn the_daemon_serves_its_ticks(store: Store) {
    let site = Site::migrated(store).await;
    site.make_due("leap.inline", 3).await;
    let daemon =
        site.fixture("schedule daemon --metrics localhost:0").schedules("leap.inline").spawn();
    let address = daemon.monitor().await;
    until("it is healthy", async || get(address, "/health").await.0 == 200).await;
    let metrics = get(address, "/metrics").await.1;
    let misfires = "schedule_skips_total{schedule='leap.inline',reason='misfire'}";
    assert_eq!(sample(&metrics, misfires), Some(2.0), "{metrics}");
    assert_eq!(sample(&metrics, "schedule_lateness_seconds_count"), Some(1.0));
}

async fn doctor_checks_what_it_can_before_a_migration(store: Store) {
    let site = Site::migrated(store).await;
    let id = site.enqueue("job.deferred", json!([])).await;
    site.sql(&format!(
        "UPDATE blackops.operations SET value = '7' WHERE id = '{id}';
         DELETE FROM blackops.migrations WHERE version > 1;
         ALTER TABLE blackops.schedule_states DROP COLUMN paused_at"
    ))
    .await;
    let report = site.fixture("doctor --json").run().await.exits(1).json();
    assert_eq!(column(&report["findings"], "check")[..2], ["migrations", "values"]);
    assert!(column(&report["findings"], "message")[0].contains("at version 1 of"));
    assert_eq!(report["skipped"], json!(["schedules"]));
    assert_eq!(site.sql("SELECT count(*) FROM blackops.migrations").await, [["1"]]);
}

fn log_lines(stderr: &str) -> Vec<Value> {
    stderr
        .lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}")))
        .collect()
}

async fn json_logs_leave_no_other_line(store: Store) {
    let site = Site::migrated(store).await;
    let id = site.enqueue("job.once", json!([{ "fail": "no" }])).await;
    let worker = site.fixture("--log-format json worker:run --until-idle").run().await.exits(0);
    let lines = log_lines(&worker.stderr);
    let failure = lines.iter().find(|line| line["level"] == "WARN").unwrap();
    assert_eq!([&failure["id"], &failure["operation_type"]], [&*id, "job.once"]);
    assert!(failure["timestamp"].is_string() && failure["message"].is_string());

    for (words, exit, level) in [("maintenance run", 0, "INFO"), ("queue pause A", 2, "ERROR")] {
        let run = site.fixture(words).env("BLACKOPS_LOG_FORMAT", "JSON").env("BLACKOPS_LOG", "off");
        assert_eq!(log_lines(&run.run().await.exits(exit).stderr)[0]["level"], level);
    }
    let unknown = site.fixture("queue list --json").env("BLACKOPS_LOG_FORMAT", "logfmt");
    unknown.run().await.misconfigured("`text` or `json`");
}

#[tokio::test]
async fn bash_completes_the_name_that_was_called() {
    let site = Site::empty(Store::Sqlite);
    for (binary, name) in [(FIXTURE, "fixture"), (TOOL, "tool")] {
        let script = site.binary(binary, "completions bash").run().await.exits(0).stdout;
        site.write("script", script);
        let complete = format!(
            ". ./script; COMP_WORDS=({name} worker run --me); COMP_CWORD=3; _{name} {name} --me run; \
             echo $COMPREPLY; complete -p {name}"
        );
        site.binary("bash", "-c").arg(complete).run().await.exits(0).says("--metrics\n");
        for shell in ["zsh", "fish", "PowerShell", "elvish"] {
            site.binary(binary, "completions").arg(shell).run().await.exits(0).says("doctor");
        }
        site.binary(binary, "completions zsh").into_closed_pipe().run().await.exits(0);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn long_commands_draw_a_bar_on_a_terminal_only() {
    let site = Site::migrated(Store::Sqlite).await;
    for (words, verb) in [
        ("operation retry --all", "Retrying ["),
        ("maintenance run --keep-failed 0s", "Purging ["),
        ("schedule backfill leap.inline --from 2016-01-01 --to 2021-01-01", "Backfilling ["),
    ] {
        for on_terminal in [true, false] {
            site.enqueue("job.once", json!([{ "fail": "no" }])).await;
            site.fixture("worker run --until-idle").run().await.exits(0);
            let command = match on_terminal {
                true => site
                    .binary("script", "-qec")
                    .arg(format!("'{FIXTURE}' {words}"))
                    .arg("/dev/null"),
                false => site.fixture(words),
            };
            let run = command.env("TERM", "xterm").run().await.exits(0);
            assert_eq!(run.mentions(verb), on_terminal, "{run:#?}");
        }
    }
}

async fn each_loop_of_a_wide_worker_has_its_own_health(store: Store) {
    let site = Site::migrated(store).await;
    let worker = site.fixture("worker run --concurrency 64 --metrics 0").spawn();
    let address = worker.monitor().await;
    until("it is healthy", async || get(address, "/health").await.0 == 200).await;
    let loops = get(address, "/health").await.1.matches(r#""kind":"worker""#).count();
    assert_eq!(loops, if store == Store::Postgres { 2 } else { 1 });
}
