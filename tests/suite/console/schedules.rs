//! The schedules' timelines, and what can be done to them.

use std::pin::pin;
use std::time::Duration;

use blackops::console::Console;
use blackops::prelude::*;
use blackops::{Filter, State};
use tokio::sync::watch;

use super::http::Mounted;
use super::shop::{CloseBooks, Shop};
use crate::support::{Store, minutes};

on_both_stores!(
    each_slot_has_its_colour_and_its_reason,
    a_schedule_is_paused_resumed_and_triggered,
    run_time_schedules_are_paged_and_found,
    the_overview_judges_schedules_as_doctor_does,
    closing_the_runtime_waits_for_a_triggered_handler,
);

const PAGE: &str = "schedules/console.hourly";

async fn each_slot_has_its_colour_and_its_reason(store: Store) {
    let Shop { console, app, run, .. } = &Shop::open(store).await;
    app.advance(minutes(120));
    app.run_schedules().await.unwrap();
    console.shows("overview", "console.hourly is blocked by an operation").await;
    app.advance(minutes(65));
    console.shows("overview", "console.hourly is overdue: no scheduler has come for 7m.").await;

    for path in ["schedules", PAGE] {
        let body = console.get(path).is(200).says("overdue").body;
        let strip = body.split_once("class=\"strip\"").unwrap().1.split("<a class=\"").skip(1);
        let colours: Vec<_> = strip.take(5).map(|cell| cell.split('"').next().unwrap()).collect();
        assert_eq!(colours, ["busy", "warn", "warn", "warn hollow", "idle hollow"]);
    }
    let page = console.get(PAGE).says("because it misfired").says("it would have overlapped");
    assert!(page.attributes("href").contains(&format!("operations/{run}")));
    console.get(&format!("{PAGE}?at=2030-01-01+00:30")).is(200).says("does not match 0 * * * *");
    console.get(&format!("{PAGE}?at=noon")).says("invalid time").says("Timeline");
    console.get("schedules/console.huorly").is(404).says("did you mean");
    console.get("schedules/%00%3Cb%3E").is(404).lacks("<b>");
}

async fn a_schedule_is_paused_resumed_and_triggered(store: Store) {
    let Shop { console, app, run, .. } = &Shop::open(store).await;
    let change = |verb| console.submit(&format!("{PAGE}/{verb}"), "back=schedules");
    change("trigger").says("The trigger at").says("it would have overlapped");
    app.cancel(*run).await.unwrap();

    change("pause").says("Paused.").says("Resume");
    console.shows("overview", "The schedule console.hourly is paused.").await;
    app.run_for(minutes(60)).await.unwrap();
    change("resume").says("Resumed.");
    console.get(PAGE).says("did not run, because the schedule was paused");

    change("trigger").says("The trigger at 2030-01-01 01:02");
    let started = app.search(Filter::new().workflows().state(State::Accepted), 9).await.unwrap();
    assert_eq!(started.operations.len(), 1);
}

#[operation("console.digest")]
#[schedulable]
struct Digest;

impl Handler for Digest {
    type Value = String;
    type Outcome = ();

    async fn handle(&self, _: String, _: &ExecutionContext) -> blackops::Result<()> {
        Err("out of ink")?
    }
}

async fn run_time_schedules_are_paged_and_found(store: Store) {
    let app = store.start(App::new().only::<Digest>()).await;
    for key in 10..35 {
        app.create_schedule::<Digest>(format!("Shop-{key}"), "5 * * * *", "hunter2".into())
            .await
            .unwrap();
    }
    app.run_for(minutes(5)).await.unwrap();
    let console = Mounted::new(Console::new(&app)).await;

    let first = console.get("schedules").says("digest:Shop-29").lacks("Shop-30").lacks("hunter2");
    let next = first.attributes("href").into_iter().find(|link| link.contains("after=")).unwrap();
    console.get(&next).says("digest:Shop-30").says("digest:Shop-34");
    console.get("find?q=console.digest:Shop-3").says("Shop-34").lacks("Shop-29");
    let found = console.get("find?q=console.digest:Shop-12").is(303);
    assert_eq!(found.header("location"), "/ops/schedules/console.digest:Shop-12");
    console.get("schedules/console.digest:Shop-12").says("failed").lacks("hunter2").lacks("of ink");
    console.shows("overview", "Shop-10 ended as failed on its last run").await.says("19 more");
}

async fn the_overview_judges_schedules_as_doctor_does(store: Store) {
    let app = store.start(App::new().only::<CloseBooks>().only::<Digest>()).await;
    app.create_schedule::<Digest>("own", "5 * * * *", String::new()).await.unwrap();
    app.pause_schedule("console.digest:own").await.unwrap();
    let console = Mounted::new(Console::new(&app)).await;
    let never = "The schedule console.hourly has never been evaluated.";
    console.shows("overview", never).await.lacks("console.digest:own");
}

#[scheduled_by(name = "console.gated", cron = "0 0 29 2 *")]
struct Gated {
    is_open: watch::Receiver<bool>,
}

impl Handler for Gated {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<()> {
        self.is_open.clone().wait_for(|is_open| *is_open).await?;
        Ok(())
    }
}

async fn closing_the_runtime_waits_for_a_triggered_handler(store: Store) {
    let (gate, is_open) = watch::channel(false);
    let app = store.start(App::new().only::<Gated>().provide(is_open)).await;
    let console = Mounted::new(Console::new(&app)).await;
    // Twice, because a runtime that has been closed can be used again.
    for runs in 1..=2 {
        gate.send_replace(false);
        console.post("schedules/console.gated/trigger", "").is(303);
        let mut closing = pin!(app.close());
        assert!(tokio::time::timeout(Duration::from_millis(200), &mut closing).await.is_err());
        gate.send_replace(true);
        closing.await;
        let completed = app.search(Filter::new().state(State::Completed), 9).await.unwrap();
        assert_eq!(completed.operations.len(), runs);
        app.advance(minutes(1));
    }
}
