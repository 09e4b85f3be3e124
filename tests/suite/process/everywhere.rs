//! A marker in every private place, and a search for it in every command, log, metric and page.

use std::collections::BTreeSet;

use serde_json::json;

use super::harness::{Invocation, Site, column, until};
use super::privacy::{MARKER, discreet, loud, stays_in};
use crate::console::command::address;
use crate::console::http::request;
use crate::production::http::{get, sample};
use crate::support::Store;

on_both_stores!(no_command_log_metric_or_page_has_the_marker);

/// Each command that ends by itself, with its exit codes: as text, and then again with `--json`.
const COMMANDS: &[(&str, &str, [i32; 2])] = &[
    ("build compile", "--manifest m.json", [0, 0]),
    ("completions", "bash", [0, 0]),
    ("database migrate", "", [0, 0]),
    ("database status", "", [0, 0]),
    ("doctor", "", [1, 1]),
    ("journal show", "FAILED", [0, 0]),
    ("operation inspect", "FAILED", [0, 0]),
    ("operation list", "", [0, 0]),
    ("operation run", "job.authorized --value SCRIPT", [1, 1]),
    ("operation search", "", [0, 0]),
    ("queue list", "", [0, 0]),
    ("queue pause", "default", [0, 0]),
    ("queue limit", "default --concurrency 9", [0, 0]),
    ("queue resume", "default", [0, 0]),
    ("queue history", "default", [0, 0]),
    ("schedule create", "job.deferred:b --cron=0\t0\t1\t1\t* --replace --value SCRIPT", [0, 0]),
    ("schedule change", "job.deferred:b --value SCRIPT", [0, 0]),
    ("schedule trigger", "leap.authorized", [1, 1]),
    ("schedule backfill", "leap.authorized --from 2016-01-01 --to 2016-12-31", [1, 0]),
    ("schedule run", "", [0, 0]),
    ("schedule explain", "leap.authorized", [0, 0]),
    ("schedule history", "leap.authorized", [0, 0]),
    ("schedule list", "", [0, 0]),
    ("schedule next", "--cron=*\t*\t*\t*\t*", [0, 0]),
    ("schedule pause", "job.deferred:b", [0, 0]),
    ("schedule resume", "job.deferred:b", [0, 0]),
    ("schedule repair", "--all", [0, 0]),
    ("schedule delete", "job.deferred:b", [0, 2]),
    ("service publish", "", [0, 0]),
    ("service list", "", [0, 0]),
    ("service calls", "", [0, 0]),
    ("service inspect", "CALL", [0, 0]),
    ("service cancel", "CALL", [1, 1]),
    ("workflow start", "flow.gates --id MARKER --value []", [0, 0]),
    ("workflow find", "flow.gates MARKER", [0, 0]),
    ("workflow signal", "OPEN flow.answer --value {\"text\":\"MARKER\"}", [0, 0]),
    ("workflow history", "OPEN", [0, 0]),
    ("workflow list", "", [0, 0]),
    ("workflow replay", "", [0, 0]),
    ("workflow cancel", "OPEN", [0, 0]),
    ("operation cancel", "FAILED", [1, 1]),
    ("operation retry", "FAILED", [0, 0]),
    ("worker run", "--until-idle", [0, 0]),
    ("worker list", "", [0, 0]),
    ("service remove", "default/fixture", [0, 0]),
    ("maintenance run", "--keep-completed 0s --keep-failed 0s", [0, 0]),
];

/// `dev` shows errors, as its manual says.
const RUN_APART: [&str; 4] = ["console", "dev", "maintenance daemon", "schedule daemon"];

/// Every command that `--help` leads to.
async fn commands(site: &Site) -> BTreeSet<String> {
    let (mut leaves, mut open) = (BTreeSet::new(), vec![String::new()]);
    while let Some(words) = open.pop() {
        let help = site.fixture(&format!("{words} --help")).run().await.exits(0).stdout;
        let Some((_, list)) = help.split_once("Commands:\n") else {
            leaves.insert(words.trim().into());
            continue;
        };
        let lines = list.lines().take_while(|line| !line.is_empty());
        let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        open.extend(
            names.filter(|it| !["", "help"].contains(it)).map(|it| format!("{words} {it}")),
        );
    }
    leaves
}

async fn no_command_log_metric_or_page_has_the_marker(store: Store) {
    let mut site = Site::migrated(store).await;
    let listed = COMMANDS.iter().map(|(command, ..)| *command).chain(RUN_APART).map(String::from);
    assert_eq!(commands(&site).await, listed.collect(), "add the new command to `COMMANDS`");
    if store == Store::Postgres && site.url.matches(':').count() == 2 {
        // The test server trusts its clients, so any password works.
        site.url = site.url.replacen('@', &format!(":{MARKER}@"), 1);
    }
    let panics = json!([{ "panic": MARKER }]);
    let fixture = |words: &str| {
        site.fixture(words).env("FIXTURE_ACTOR", MARKER).script("leap.authorized", panics.clone())
    };
    let as_json = |command: Invocation| command.env("BLACKOPS_LOG_FORMAT", "json");

    let started = discreet(fixture("workflow start flow.gates --json --value []")).await;
    let mut ids = vec![started.operation_id()];
    discreet(fixture("operation run job.authorized").value(json!([{ "return": MARKER }]))).await;
    discreet(fixture("dev --once").schedules("leap.deferred")).await.exits(0);
    let steps = ["panic", "fail", "fail_for_good", "return"].map(|step| json!({ step: MARKER }));
    let texts =
        ["refused", "fatal", "unfit"].map(|it| json!({ "return": format!("{it} {MARKER}") }));
    for (index, step) in steps.iter().chain(&texts).enumerate() {
        ids.push(site.enqueue("job.once", json!([step])).await);
        let value = json!([format!("{MARKER}{index}"), [step]]);
        ids.push(
            discreet(fixture("workflow start flow.call --json").value(value)).await.operation_id(),
        );
    }
    let create = fixture("schedule create job.deferred:a --cron").arg("0 0 1 1 *");
    discreet(create.value(panics.clone())).await.exits(0);
    site.make_due("leap.authorized", 1).await;

    let worker = as_json(loud(fixture("worker run --metrics 0"))).spawn();
    let daemon = loud(fixture("schedule daemon --metrics 0").schedules("leap.authorized")).spawn();
    let purger = loud(fixture("maintenance daemon --keep-keys 1d")).spawn();
    for (process, series, count) in [
        (&worker, "attempts_total{type='flow.call',state='completed'}", 1.0),
        (&worker, "attempt_failures_total{type='flow.call',category='panic'}", 1.0),
        (&worker, "queue_operations{queue='default',state='due'}", 0.0),
        (&daemon, "attempt_failures_total{type='leap.authorized',category='panic'}", 1.0),
    ] {
        let monitor = process.monitor().await;
        until(series, async || sample(&get(monitor, "/metrics").await.1, series) == Some(count))
            .await;
        for path in ["/metrics", "/health", "/health/live"] {
            assert!(!get(monitor, path).await.1.contains(MARKER), "{path}");
        }
    }
    purger.prints("purged").await;
    for process in [worker, daemon, purger] {
        process.signal("TERM");
        stays_in(process.finish().await).exits(0);
    }
    discreet(fixture("worker run --until-idle")).await.exits(0);

    // For `doctor` to find, and to word without the data.
    let unfit = site.enqueue("job.deferred", json!([])).await;
    let damage =
        format!("UPDATE blackops.operations SET value = '[\"{MARKER}\"]' WHERE id = '{unfit}'");
    site.sql(&damage).await;
    let calls = fixture("service calls --json").run().await.ok();
    let calls = column(&calls["calls"], "service_call_id");
    for id in &calls {
        discreet(fixture("service inspect").arg(id)).await.exits(0);
    }
    for id in ids.iter().step_by(2) {
        discreet(fixture("workflow history").arg(id)).await.exits(0);
        discreet(fixture("operation inspect").arg(id)).await.exits(0);
    }
    read_every_page(fixture("console --port 0"), &ids).await;

    let (script, call) = (panics.to_string(), calls[0]);
    let fill = [
        ("FAILED", &*ids[1]),
        ("OPEN", &ids[0]),
        ("CALL", call),
        ("SCRIPT", &script),
        ("MARKER", MARKER),
    ];
    for (command, arguments, [as_text, with_json]) in COMMANDS {
        let arguments = fill.iter().fold(arguments.to_string(), |it, (a, b)| it.replace(a, b));
        let run = || arguments.split_terminator(' ').fold(fixture(command), Invocation::arg);
        discreet(run()).await.exits(*as_text);
        discreet(as_json(run().arg("--json"))).await.exits(*with_json);
    }
}

/// Follows every link but those that reveal, which must show the marker.
async fn read_every_page(console: Invocation, ids: &[String]) {
    let console = loud(console).spawn();
    let (origin, token) = address(&console).await;
    let bearer = format!("Bearer {token}");
    let page =
        |path: &str| request("GET", &format!("{origin}{path}"), &[("authorization", &bearer)], "");

    let (mut seen, mut open) = (BTreeSet::new(), vec!["/".to_owned()]);
    while let Some(path) = open.pop() {
        let links = page(&path).lacks(MARKER).attributes("href");
        // They are relative to the console's root.
        let links = links.iter().filter_map(|it| it.trim_start_matches('/').split('#').next());
        let links = links.filter(|it| !it.contains("reveal")).map(|it| format!("/{it}"));
        // Of a list's many filters and pages, a few will do.
        let few = |link: &String| {
            let Some((list, _)) = link.split_once('?') else { return true };
            seen.iter().filter(|it: &&String| it.starts_with(&format!("{list}?"))).count() < 4
        };
        let new: BTreeSet<_> = links.filter(|link| !seen.contains(link)).filter(few).collect();
        seen.extend(new.iter().cloned());
        open.extend(new);
    }
    for id in ids {
        assert!(seen.contains(&format!("/operations/{id}")), "{id} is not among {seen:#?}");
    }
    page(&format!("/operations/{}?reveal=1", ids[1])).says(MARKER);
    console.signal("TERM");
    stays_in(console.finish().await).exits(0);
}
