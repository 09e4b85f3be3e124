//! Steps.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use blackops::State;
use blackops::prelude::*;
use blackops::testing::crash;
use blackops::workflow::join_all;
use serde::{Deserialize, Serialize};
use sqlx::{Postgres, Sqlite};

use super::probe::{Go, Probe, Refusal, finish, records, waiting_for};
use crate::queue::desk::{Address, count, execute, state};
use crate::support::{Store, minutes, seconds};

#[derive(Serialize, Deserialize)]
struct Lossy {
    kept: u32,
    #[serde(skip)]
    lost: u32,
}

workflows! {
    #[workflow]
    #[operation("flow.steps.three")]
    fn Three(probe, flow, _: ()) -> String {
        let first = probe.step(&flow, "a").await? + &probe.held(&flow, "b").await?;
        Ok(first + &probe.step(&flow, "c").await?)
    }

    #[workflow]
    #[operation("flow.steps.flaky")]
    fn Flaky(probe, flow, failures: u32) -> u32 {
        let call = flow.step("call", move |step| async move {
            probe.note(step.attempt());
            match step.attempt() {
                attempt if attempt > failures => Ok(attempt),
                1 => panic!("a fault in the step"),
                _ => Err("the line is busy")?,
            }
        });
        call.max_attempts(3).backoff(minutes(10)).max_backoff(minutes(10)).await
    }

    #[workflow]
    #[operation("flow.steps.stuck")]
    fn Stuck(probe, flow, _: ()) -> String {
        probe.held(&flow, "stuck").timeout(seconds(5)).max_attempts(1).await
    }

    #[workflow]
    #[operation("flow.steps.failing")]
    fn Failing(probe, flow, how: u32) -> () {
        let failed = flow.step("fail", move |_| async move {
            probe.note("fail");
            match how {
                0 => Err(StepError::application(Refusal("no stock".into()))),
                1 => Err(StepError::permanent("for good")),
                _ => Err(Rejection::new(Category::Conflict, "flow.refused"))?,
            }
        }).await;
        probe.note(format!("{failed:?}"));
        flow.signal::<Go>().await?;
        failed
    }

    #[workflow]
    #[operation("flow.steps.keyed")]
    fn Keyed(probe, flow, again: bool) -> () {
        for _ in 0..2 {
            flow.step("charge", move |step| async move {
                probe.note(step.idempotency_key());
                probe.pass("charge").await;
                if step.attempt() == 1 { Err("once")? } else { Ok(()) }
            }).backoff(seconds(0)).await?;
        }
        if again { flow.continue_as_new(false).await } else { Ok(()) }
    }

    #[workflow]
    #[operation("flow.steps.stored")]
    fn Stored(_, flow, _: ()) -> (u32, u32) {
        let result = flow.step("make", |_| async { Ok(Lossy { kept: 1, lost: 2 }) }).await?;
        Ok((result.kept, result.lost))
    }

    #[workflow]
    #[operation("flow.steps.wide")]
    fn Wide(_, flow, value: (u64, u64, u128)) -> ((u64, u64, u128), bool) {
        let recorded = flow.step("echo", move |_| async move { Ok(value) }).await?;
        let nan = flow.step("nan", |_| async { Ok(Some(f64::NAN)) }).await;
        flow.signal::<Go>().await?;
        Ok((recorded, nan.is_err()))
    }
}

/// Three steps side by side each write a row, and then fail once.
#[workflow]
#[operation("flow.steps.writing")]
struct Writing {
    probe: Probe,
    address: Arc<OnceLock<Address>>,
}

#[workflow]
impl Workflow for Writing {
    type Value = ();
    type Outcome = ();
    type Error = ();

    async fn run<'a>(&'a self, (): (), flow: Flow<'a, Self>) -> Result<(), WorkflowError<()>> {
        let write = |_| {
            flow.step("write", move |step| async move {
                let address = self.address.get().unwrap();
                let insert = address.sql("INSERT INTO blackops.effects VALUES (1)");
                if address.schema.is_some() {
                    let mut tx = step.transaction::<Postgres>().await?;
                    sqlx::query(insert).execute(&mut *tx).await?;
                } else {
                    let mut tx = step.transaction::<Sqlite>().await?;
                    sqlx::query(insert).execute(&mut *tx).await?;
                }
                self.probe.pass("written").await;
                if step.attempt() == 1 { Err("once")? } else { Ok(()) }
            })
            .backoff(seconds(0))
        };
        join_all((0..3).map(write)).await.into_iter().collect()
    }
}

on_both_stores!(
    steps_run_in_order_and_are_recorded,
    only_an_unrecorded_step_runs_again_after_a_crash,
    a_worker_that_lost_its_lease_records_nothing,
    a_step_is_retried_by_its_own_policy,
    a_step_times_out,
    a_final_error_is_recorded_once_and_replayed_unchanged,
    a_key_is_stable_and_belongs_to_one_step,
    the_first_run_gets_the_stored_form,
    writes_commit_with_the_record,
    wide_numbers_are_exact_on_a_replay_and_nan_is_refused,
);

async fn steps_run_in_order_and_are_recorded(store: Store) {
    let (app, probe) = Probe::start(store, only!(Three)).await;
    probe.open("b");
    let run = app.start::<Three>(()).await.unwrap();
    assert_eq!(finish(&app, &run).await.unwrap(), "abc");
    assert_eq!(probe.notes(), ["a", "b", "c"]);
    assert_eq!(records(&app, run.id()).await, ["a completed", "b completed", "c completed"]);
}

async fn only_an_unrecorded_step_runs_again_after_a_crash(store: Store) {
    let (app, probe) = Probe::start(store, only!(Three)).await;
    let run = app.start::<Three>(()).await.unwrap();
    let worker = app.worker().start();
    probe.noted("b").await;
    assert_eq!(records(&app, run.id()).await, ["a completed"], "before the next step began");
    crash(worker).await;
    app.advance(seconds(31));
    let other = Probe::default();
    other.open("b");
    assert_eq!(finish(&other.join(&app, only!(Three)).await, &run).await.unwrap(), "abc");
    assert_eq!(other.notes(), ["b", "c"]);
}

async fn a_worker_that_lost_its_lease_records_nothing(store: Store) {
    let (app, probe) = Probe::start(store, only!(Three)).await;
    let run = app.start::<Three>(()).await.unwrap();
    let slow = app.worker().concurrency(1).start();
    probe.noted("b").await;
    app.advance(seconds(31));
    let other = Probe::default();
    other.open("b");
    assert_eq!(finish(&other.join(&app, only!(Three)).await, &run).await.unwrap(), "abc");
    probe.open("b");
    assert_eq!(slow.shutdown().await.unwrap().completed, 0);
    assert_eq!((probe.count("c"), records(&app, run.id()).await.len()), (0, 3));
}

async fn a_step_is_retried_by_its_own_policy(store: Store) {
    let (app, probe) = Probe::start(store, only!(Flaky)).await;
    let run = app.start::<Flaky>(2).await.unwrap();
    app.run_for(minutes(4)).await.unwrap();
    assert_eq!(probe.notes(), ["1"]);
    assert!(waiting_for(&app, run.id()).await.starts_with("attempt 2 of step `call` at 2030"));
    app.run_for(minutes(30)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Ok(3));
    assert_eq!(records(&app, run.id()).await, ["call retrying", "call retrying", "call completed"]);

    let run = app.start::<Flaky>(3).await.unwrap();
    app.run_for(minutes(60)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Err(WorkflowError::Failed("the line is busy".into())));
    assert_eq!(probe.notes(), ["1", "2", "3", "1", "2", "3"]);
}

async fn a_step_times_out(store: Store) {
    let (app, probe) = Probe::start(store, only!(Stuck)).await;
    let run = app.start::<Stuck>(()).await.unwrap();
    let _worker = app.worker().start();
    probe.noted("stuck").await;
    app.advance(seconds(5));
    assert_eq!(run.outcome().await.unwrap(), Err(WorkflowError::TimedOut));
    assert_eq!(records(&app, run.id()).await, ["stuck timed_out"]);
}

async fn a_final_error_is_recorded_once_and_replayed_unchanged(store: Store) {
    let (app, probe) = Probe::start(store, only!(Failing)).await;
    let rejection = Rejection::new(Category::Conflict, "flow.refused");
    for (how, error, end) in [
        (0, WorkflowError::Application(Refusal("no stock".into())), State::Failed),
        (1, WorkflowError::Failed("for good".into()), State::Failed),
        (2, WorkflowError::Rejected(rejection), State::Rejected),
    ] {
        let run = app.start::<Failing>(how).await.unwrap();
        app.run_worker().await.unwrap();
        app.signal(run.id(), Go).await.unwrap();
        let failed = finish(&app, &run).await;
        assert_eq!(probe.count(&format!("{failed:?}")), 2, "on the first run and the replay");
        assert_eq!((failed, state(&app, run.id()).await), (Err(error), end));
    }
    assert_eq!(probe.count("fail"), 3);
}

async fn a_key_is_stable_and_belongs_to_one_step(store: Store) {
    let (app, probe) = Probe::start(store, only!(Keyed)).await;
    let run = app.start::<Keyed>(true).await.unwrap();
    let worker = app.worker().start();
    probe.noted("charge").await;
    crash(worker).await;
    app.advance(seconds(31));
    app.start::<Keyed>(false).delay(minutes(1)).await.unwrap();
    let other = Probe::default();
    other.open("charge");
    let successor = other.join(&app, only!(Keyed)).await;
    finish(&successor, &run).await.unwrap();
    app.advance(minutes(1));
    successor.worker().until_idle().start().await.unwrap();

    let keys: Vec<_> = other.notes().into_iter().filter(|it| it != "charge").collect();
    assert_eq!((keys.len(), &keys[0]), (12, &probe.notes()[0]));
    assert!(keys.chunks(2).all(|attempts| attempts[0] == attempts[1]), "{keys:?}");
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 6);
}

async fn the_first_run_gets_the_stored_form(store: Store) {
    let (app, _) = Probe::start(store, only!(Stored)).await;
    assert_eq!(finish(&app, &app.start::<Stored>(()).await.unwrap()).await, Ok((1, 0)));
}

async fn writes_commit_with_the_record(store: Store) {
    let address = Arc::<OnceLock<Address>>::default();
    let (app, probe) = Probe::start(store, only!(Writing).provide(address.clone())).await;
    address.get_or_init(|| Address::of(&app));
    execute(&app, "CREATE TABLE blackops.effects (id bigint)").await;
    let run = app.start::<Writing>(()).await.unwrap();
    let worker = app.worker().start();
    probe.noted("written").await;
    crash(worker).await;
    assert_eq!(count(&app, "blackops.effects").await, 0);

    probe.open("written");
    app.advance(seconds(31));
    assert_eq!(finish(&app, &run).await, Ok(()));
    assert_eq!(count(&app, "blackops.effects").await, 3);
}

async fn wide_numbers_are_exact_on_a_replay_and_nan_is_refused(store: Store) {
    let (app, _) = Probe::start(store, only!(Wide)).await;
    let wide = ((1 << 53) + 1, u64::MAX, u128::MAX);
    let run = app.start::<Wide>(wide).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(state(&app, run.id()).await, State::Waiting);
    app.signal(run.id(), Go).await.unwrap();
    assert_eq!(finish(&app, &run).await, Ok((wide, true)));
}
