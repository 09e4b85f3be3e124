//! Code that changes under open runs, and code that cannot be replayed.

use blackops::State;
use blackops::prelude::*;
use blackops::workflow::join;

use super::probe::{Go, Probe, finish, records, waiting_for};
use crate::process::harness::until;
use crate::queue::desk::{count, execute, reaches, state};
use crate::support::{Store, minutes};

workflows! {
    #[workflow]
    #[operation("flow.deploys.versioned")]
    fn Versioned(probe, flow, _: ()) -> String {
        flow.signal::<Go>().await?;
        let version = match probe.release() {
            0 => 0,
            newest => flow.version("carrier", newest),
        };
        let carrier = probe.step(&flow, ["post", "courier", "drone"][version as usize]).await?;
        flow.signal::<Go>().await?;
        Ok(carrier)
    }

    #[workflow(max_attempts = 1)]
    #[operation("flow.deploys.changed")]
    fn Changed(probe, flow, _: ()) -> () {
        probe.step(&flow, "reserve").await?;
        match probe.release() {
            0 => drop(probe.step(&flow, "charge").await?),
            1 => drop(probe.step(&flow, "refund").await?),
            2 => flow.sleep(minutes(1)).await?,
            3 => drop(flow.step("charge", |_| async { Ok(vec![0]) }).await?),
            _ => return Ok(()),
        }
        flow.signal::<Go>().await.map(drop)
    }

    #[workflow]
    #[operation("flow.deploys.careless")]
    fn Careless(probe, flow, beside_a_step: bool) -> () {
        probe.step(&flow, "first").await?;
        match (probe.release(), beside_a_step) {
            (0, false) => nap().await,
            (0, true) => drop(join(probe.step(&flow, "second"), nap()).await),
            _ => drop(probe.step(&flow, "second").await?),
        }
        Ok(())
    }

    #[workflow]
    #[operation("flow.deploys.nested")]
    fn Nested(probe, flow, awaits: bool) -> () {
        let inner = flow.clone();
        flow.step("outer", move |_| async move {
            match (probe.release(), awaits) {
                (0, false) => probe.note(inner.uuid()),
                (0, true) => drop(probe.step(&inner, "inner").await),
                _ => {}
            }
            Ok(())
        }).await?;
        flow.sleep(minutes(1)).await
    }

    #[workflow(backoff = "1m")]
    #[operation("flow.deploys.panicking")]
    fn Panicking(probe, flow, _: ()) -> String {
        let result = probe.step(&flow, "first").await;
        assert!(probe.release() > 0, "a fault in the body");
        result
    }
}

/// Out of the attribute's sight.
async fn nap() {
    tokio::time::sleep(minutes(60)).await;
}

on_both_stores!(
    a_run_keeps_the_version_that_it_passed_with,
    a_version_from_newer_code_parks_the_run,
    a_disagreement_parks_the_run_until_the_code_is_fixed,
    a_worker_that_starts_in_an_outage_still_wakes_parked_runs,
    a_replay_check_finds_the_same_and_changes_nothing,
    an_await_that_is_not_durable_is_named,
    a_tokio_timer_in_a_race_is_named,
    a_step_that_uses_the_flow_is_named,
    a_panic_in_the_body_is_retried_from_history,
);

async fn a_run_keeps_the_version_that_it_passed_with(store: Store) {
    let (app, probe) = Probe::start(store, only!(Versioned)).await;
    let mut runs = Vec::new();
    for _ in 0..3 {
        runs.push(app.start::<Versioned>(()).await.unwrap());
    }
    app.run_worker().await.unwrap();
    for (release, run) in (0..).zip(&runs) {
        probe.deploy(release);
        app.signal(run.id(), Go).await.unwrap();
        app.run_worker().await.unwrap();
    }
    for (run, carrier) in runs.iter().zip(["post", "courier", "drone"]) {
        app.signal(run.id(), Go).await.unwrap();
        assert_eq!(finish(&app, run).await.unwrap(), carrier);
    }
    assert_eq!(probe.notes(), ["post", "courier", "drone"]);
}

async fn a_version_from_newer_code_parks_the_run(store: Store) {
    let (app, probe) = Probe::start(store, only!(Versioned)).await;
    let run = app.start::<Versioned>(()).await.unwrap();
    for release in [2, 1] {
        probe.deploy(release);
        app.signal(run.id(), Go).await.unwrap();
        app.run_worker().await.unwrap();
    }
    let message = "history has version 2 of `carrier`, but the code knows only up to 1";
    assert_eq!(waiting_for(&app, run.id()).await, message);
}

const DISAGREEMENTS: [&str; 4] = [
    "at position 2, history has step `charge`, but the code asked for step `refund`",
    "at position 2, history has step `charge`, but the code asked for `sleep`",
    "at position 2, the recorded result of step `charge` does not fit its type in the code",
    "at position 2, history has step `charge`, but the code has ended",
];

async fn a_disagreement_parks_the_run_until_the_code_is_fixed(store: Store) {
    let (app, probe) = Probe::start(store, only!(Changed)).await;
    let run = app.start::<Changed>(()).await.unwrap();
    app.run_worker().await.unwrap();
    let before = records(&app, run.id()).await;
    app.signal(run.id(), Go).await.unwrap();
    for (release, message) in (1..).zip(DISAGREEMENTS) {
        probe.deploy(release);
        app.run_for(minutes(25)).await.unwrap();
        assert_eq!(state(&app, run.id()).await, State::Parked);
        assert_eq!(waiting_for(&app, run.id()).await, message);
        assert_eq!(records(&app, run.id()).await, before);
    }
    probe.deploy(0);
    assert_eq!(finish(&app, &run).await, Ok(()));
    assert_eq!(probe.notes(), ["reserve", "charge"]);
}

async fn a_worker_that_starts_in_an_outage_still_wakes_parked_runs(store: Store) {
    let (app, probe) = Probe::start(store, only!(Changed)).await;
    let run = app.start::<Changed>(()).await.unwrap();
    app.run_worker().await.unwrap();
    app.signal(run.id(), Go).await.unwrap();
    probe.deploy(1);
    app.run_worker().await.unwrap();
    assert_eq!(state(&app, run.id()).await, State::Parked);

    probe.deploy(0);
    let prefix = if store == Store::Sqlite { "blackops_" } else { "" };
    execute(&app, &format!("ALTER TABLE blackops.ready RENAME TO {prefix}away")).await;
    let _worker = app.worker().start();
    until("it has tried", async || count(&app, "blackops.workers").await == 1).await;
    execute(&app, &format!("ALTER TABLE blackops.away RENAME TO {prefix}ready")).await;
    reaches(&app, run.id(), State::Completed).await;
}

async fn a_replay_check_finds_the_same_and_changes_nothing(store: Store) {
    let (app, probe) = Probe::start(store, only!(Changed, Versioned)).await;
    let run = app.start::<Changed>(()).await.unwrap();
    app.start::<Versioned>(()).await.unwrap();
    app.run_worker().await.unwrap();
    app.start::<Changed>(()).await.unwrap();
    let footprint =
        async || (count(&app, "blackops.history").await, count(&app, "blackops.attempts").await);
    let before = footprint().await;

    let other = probe.join(&app, only!(Changed)).await;
    let report = other.replay_workflows().await.unwrap();
    assert_eq!((report.checked, report.problems.len(), report.unknown), (2, 0, 1));
    for (release, message) in (1..).zip(DISAGREEMENTS) {
        probe.deploy(release);
        let problems = other.replay_workflows().await.unwrap().problems;
        let problems: Vec<_> = problems.iter().map(|it| (it.id, &*it.message)).collect();
        assert_eq!(problems, [(run.id(), message)]);
    }
    assert_eq!((footprint().await, probe.notes().len()), (before, 2));
}

async fn an_await_that_is_not_durable_is_named(store: Store) {
    let (app, probe) = Probe::start(store, only!(Careless)).await;
    let alone = app.start::<Careless>(false).await.unwrap();
    let beside = app.start::<Careless>(true).await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().parked, 2);
    for (run, place) in [(&alone, "1, step `first`"), (&beside, "2, step `second`")] {
        let message = waiting_for(&app, run.id()).await;
        let start =
            format!("after position {place}, the code awaited something that is not durable");
        assert!(message.starts_with(&start), "{message}");
    }
    probe.deploy(1);
    assert_eq!((finish(&app, &alone).await, finish(&app, &beside).await), (Ok(()), Ok(())));
    assert_eq!((probe.count("first"), probe.count("second")), (2, 2));
}

#[workflow]
#[operation("flow.deploys.impatient")]
struct Impatient;

#[workflow]
impl Workflow for Impatient {
    type Value = ();
    type Outcome = ();
    type Error = ();

    async fn run<'a>(&'a self, (): (), flow: Flow<'a, Self>) -> Result<(), WorkflowError<()>> {
        blackops::workflow::race(flow.signal::<Go>(), nap()).await;
        Ok(())
    }
}

async fn a_tokio_timer_in_a_race_is_named(store: Store) {
    let app = store.start(only!(Impatient)).await;
    let run = app.start::<Impatient>(()).await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().parked, 1);
    let message = waiting_for(&app, run.id()).await;
    assert!(message.contains("awaited something that is not durable"), "{message}");
}

async fn a_step_that_uses_the_flow_is_named(store: Store) {
    let (app, probe) = Probe::start(store, only!(Nested)).await;
    let value = app.start::<Nested>(false).await.unwrap();
    let step = app.start::<Nested>(true).await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().parked, 2);
    assert!(waiting_for(&app, value.id()).await.contains("asked for `uuid` inside a step"));
    assert!(waiting_for(&app, step.id()).await.contains("asked for step `inner` inside a step"));
    probe.deploy(1);
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!((finish(&app, &value).await, finish(&app, &step).await), (Ok(()), Ok(())));
}

async fn a_panic_in_the_body_is_retried_from_history(store: Store) {
    let (app, probe) = Probe::start(store, only!(Panicking)).await;
    let run = app.start::<Panicking>(()).await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().retry_scheduled, 1);
    probe.deploy(1);
    app.advance(minutes(2));
    assert_eq!((finish(&app, &run).await.unwrap(), probe.count("first")), ("first".into(), 1));
}
