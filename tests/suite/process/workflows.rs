//! The `workflow` commands.

use serde_json::json;

use super::harness::{Finished, Site, column};
use crate::support::Store;

on_both_stores!(
    a_run_is_started_signalled_and_shown_without_its_data,
    mistakes_are_refused,
    a_long_result_is_revealed_whole,
    killed_workers_repeat_only_the_step_under_way,
    changed_code_is_found_before_and_after_a_deploy,
    the_environment_chooses_the_namespace,
);

async fn start(site: &Site, gates: &[&str]) -> String {
    let start = site.fixture("workflow start flow.gates --json").value(json!(gates));
    start.run().await.exits(0).operation_id()
}

async fn run(site: &Site, words: &str) -> Finished {
    site.fixture(words).run().await
}

async fn answer(site: &Site, id: &str) -> Finished {
    let signal = site.fixture(&format!("workflow signal {id} flow.answer --json"));
    signal.value(json!({ "text": "secret-answer" })).run().await
}

async fn a_run_is_started_signalled_and_shown_without_its_data(store: Store) {
    let site = Site::migrated(store).await;
    site.open("secret-gate");
    site.enqueue("job.deferred", json!([])).await;
    let keyed = "workflow start flow.gates --json --id secret-key --value [\"secret-gate\"]";
    let id = run(&site, keyed).await.exits(0).operation_id();
    assert_eq!(run(&site, keyed).await.exits(0).operation_id(), id);
    assert_eq!(
        run(&site, "workflow find flow.gates secret-key --json").await.ok()["operation_id"],
        *id
    );
    assert!(!run(&site, "workflow find flow.call secret-key").await.exits(3).mentions("secret"));
    let mut shown = vec![run(&site, "worker run --until-idle").await.exits(0)];

    let list = run(&site, "workflow list --json").await.ok();
    assert_eq!(column(&list["workflows"], "id"), [&id]);
    shown.push(run(&site, "workflow list --state waiting").await.says("signal `flow.answer`"));
    let inspect = format!("operation inspect {id}");
    shown.push(run(&site, &inspect).await.says("waits for  signal `flow.answer`"));
    shown.push(answer(&site, &id).await.exits(0));
    shown.push(run(&site, "worker run --until-idle").await.exits(0));
    assert_eq!(site.inspect(&id).await["outcome"], json!(["secret-gate", "secret-answer"]));

    let history = format!("workflow history {id}");
    let events = run(&site, &format!("{history} --json")).await.ok();
    assert_eq!(column(&events["history"], "event"), ["completed", "waiting", "completed"]);
    for words in [&history, &inspect, "workflow list", "workflow replay"] {
        shown.push(run(&site, words).await.exits(0));
        shown.push(run(&site, &format!("{words} --json")).await.exits(0));
    }
    shown.iter().for_each(|output| assert!(!output.mentions("secret"), "{output:#?}"));
    run(&site, &format!("{history} --reveal")).await.says("secret-gate").says("secret-answer");
}

async fn a_long_result_is_revealed_whole(store: Store) {
    let site = Site::migrated(store).await;
    let (id, text) = (start(&site, &[]).await, "x".repeat(70_000));
    let signal = site.fixture(&format!("workflow signal {id} flow.answer"));
    signal.value(json!({ "text": text })).run().await.exits(0);
    run(&site, "worker run --until-idle").await.exits(0);
    run(&site, &format!("workflow history {id} --reveal")).await.exits(0).says(&text);
}

async fn mistakes_are_refused(store: Store) {
    let site = Site::migrated(store).await;
    let (id, job) = (start(&site, &[]).await, site.enqueue("job.deferred", json!([])).await);
    run(&site, "workflow start flow.gates --id k --value []").await.exits(0);
    for (words, text) in [
        ("workflow start job.deferred --value []".into(), "is not a workflow"),
        ("workflow start flow.gate".into(), "flow.gates"),
        ("workflow start flow.gates --value \"secret\"".into(), "does not fit"),
        ("workflow start flow.gates --id k --value [\"secret\"]".into(), "another value"),
        (format!("workflow signal {id} flow.answe"), "flow.answer"),
        (format!("workflow signal {id} flow.answer --value \"secret\""), "does not fit"),
        (format!("workflow history {job}"), "is not a workflow"),
        (format!("workflow cancel {job}"), "is not a workflow"),
        ("workflow find flow.gate k".into(), "flow.gates"),
    ] {
        let refused = run(&site, &words).await.says(text);
        assert!(!refused.status.success() && !refused.mentions("secret"), "{refused:#?}");
    }

    run(&site, "worker run --until-idle").await.exits(0);
    run(&site, &format!("workflow cancel {id}")).await.exits(0);
    assert_eq!(run(&site, "worker run --until-idle --json").await.ok()["cancelled"], 1);
    assert!(!answer(&site, &id).await.says("ended as cancelled").status.success());
}

async fn killed_workers_repeat_only_the_step_under_way(store: Store) {
    let site = Site::migrated(store).await;
    let id = start(&site, &["a", "b", "c"]).await;
    answer(&site, &id).await.exits(0);
    for (gate, starts) in [("a", 2), ("b", 4)] {
        site.open(gate);
        let worker = site.fixture("worker run --lease 1s").spawn();
        site.started(starts).await;
        worker.kill().await;
    }
    site.open("c");
    assert_eq!(run(&site, "worker run --until-idle --json").await.ok()["completed"], 1);
    let starts: Vec<_> = site.starts().into_iter().map(|(gate, _)| gate).collect();
    assert_eq!(starts, ["a", "b", "b", "c", "c"]);
    assert_eq!(site.inspect(&id).await["outcome"], json!(["a", "b", "c", "secret-answer"]));
}

async fn changed_code_is_found_before_and_after_a_deploy(store: Store) {
    const MESSAGE: &str = "history has step `pass`, but the code asked for step `renamed`";
    let site = Site::migrated(store).await;
    site.open("a");
    let id = start(&site, &["a"]).await;
    run(&site, "worker run --until-idle").await.exits(0);
    assert_eq!(run(&site, "workflow replay --json").await.ok()["checked"], 1);
    let changed = |words| site.fixture(words).env("FIXTURE_RENAMED", "yes").run();
    changed("workflow replay").await.exits(1).says(&id).says(MESSAGE);

    answer(&site, &id).await.exits(0);
    assert_eq!(changed("worker run --until-idle --json").await.json()["parked"], 1);
    run(&site, "workflow list --state parked").await.says(MESSAGE);
    assert_eq!(run(&site, "worker run --until-idle --json").await.ok()["completed"], 1);
}

async fn the_environment_chooses_the_namespace(store: Store) {
    let site = Site::migrated(store).await;
    let id = start(&site, &[]).await;
    for (namespace, ids) in [("other", vec![]), ("default", vec![&*id])] {
        let list = site.fixture("workflow list --json").env("BLACKOPS_NAMESPACE", namespace);
        assert_eq!(column(&list.run().await.ok()["workflows"], "id"), ids);
    }
}
