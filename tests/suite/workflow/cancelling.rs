//! Cancellation and compensation.

use blackops::prelude::*;
use blackops::testing::crash;
use blackops::workflow::join;
use blackops::{Event, State};

use super::probe::{Go, Probe, children, finish, records};
use crate::process::harness::until;
use crate::queue::desk::state;
use crate::support::{Store, minutes, seconds};

workflows! {
    #[workflow(max_attempts = 1)]
    #[operation("flow.cancel.booking")]
    fn Booking(probe, flow, _: ()) -> () {
        probe.held(&flow, "book").await?;
        let waited = flow.signal::<Go>().await;
        if flow.is_cancelled() {
            assert_eq!(probe.step(&flow, "too late").await, Err(WorkflowError::Cancelled));
            let flow = flow.uncancellable();
            probe.step(&flow, "release").await?;
            flow.sleep(minutes(1)).await?;
            probe.step(&flow, "refund").await?;
        }
        waited.map(drop)
    }

    #[workflow(backoff = "1m", max_attempts = 2)]
    #[operation("flow.cancel.trip")]
    fn Trip(probe, flow, _: ()) -> () {
        match probe.release() {
            0 => {}
            1 => drop(probe.step(&flow, "added").await?),
            _ => panic!("a fault in the body"),
        }
        let (booked, _) = join(flow.child::<Booking>(()), flow.child::<Booking>(()).detach()).await;
        probe.step(&flow.uncancellable(), "report").await?;
        booked
    }

    #[workflow]
    #[operation("flow.cancel.poller")]
    fn Poller(_, flow, _: ()) -> () {
        flow.sleep(minutes(1)).await?;
        flow.continue_as_new(()).await
    }
}

on_both_stores!(
    a_cancelled_run_compensates,
    a_step_under_way_ends_before_the_compensation,
    a_run_that_has_not_begun_ends_at_once,
    cancellation_reaches_children_but_not_detached_ones,
    cancelling_a_parked_run_reaches_its_children,
    cancelling_a_dead_letter_reaches_its_children,
    a_cancellation_survives_a_crash,
    a_cancellation_survives_a_rollover,
);

async fn a_cancelled_run_compensates(store: Store) {
    let (app, probe) = Probe::start(store, only!(Booking)).await;
    probe.open("book");
    let run = app.start::<Booking>(()).await.unwrap();
    for _ in 0..2 {
        app.run_worker().await.unwrap();
        assert!(!app.cancel(run.id()).await.unwrap().has_ended());
    }
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Err(WorkflowError::Cancelled));
    assert_eq!(probe.notes(), ["book", "release", "refund"]);
    let inspection = app.inspect(run.id()).await.unwrap();
    let requests =
        inspection.events().into_iter().filter(|it| *it == Event::WorkflowCancelRequested);
    assert_eq!((inspection.state, requests.count()), (State::Cancelled, 1));
}

async fn a_step_under_way_ends_before_the_compensation(store: Store) {
    let (app, probe) = Probe::start(store, only!(Booking)).await;
    let run = app.start::<Booking>(()).await.unwrap();
    let worker = app.worker().until_idle().start();
    probe.noted("book").await;
    app.cancel(run.id()).await.unwrap();
    let seen = async || records(&app, run.id()).await == ["cancel cancelled"];
    until("the run sees the cancellation", seen).await;
    probe.open("book");
    worker.await.unwrap();
    app.advance(minutes(1));
    assert_eq!(finish(&app, &run).await, Err(WorkflowError::Cancelled));
    assert_eq!(probe.notes(), ["book", "release", "refund"]);
}

async fn a_run_that_has_not_begun_ends_at_once(store: Store) {
    let (app, probe) = Probe::start(store, only!(Booking)).await;
    let run = app.start::<Booking>(()).await.unwrap();
    assert_eq!(app.cancel(run.id()).await.unwrap(), State::Cancelled);
    assert_eq!((finish(&app, &run).await, probe.notes()), (Err(WorkflowError::Cancelled), vec![]));
}

async fn cancellation_reaches_children_but_not_detached_ones(store: Store) {
    let (app, probe) = Probe::start(store, only!(Trip, Booking)).await;
    probe.open("book");
    let run = app.start::<Trip>(()).await.unwrap();
    app.run_worker().await.unwrap();
    app.cancel(run.id()).await.unwrap();
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Err(WorkflowError::Cancelled));
    assert_eq!(probe.notes(), ["book", "book", "release", "refund", "report"]);
}

async fn cancelling_a_parked_run_reaches_its_children(store: Store) {
    let (app, probe) = Probe::start(store, only!(Trip, Booking)).await;
    probe.open("book");
    let run = app.start::<Trip>(()).await.unwrap();
    app.run_worker().await.unwrap();
    probe.deploy(1);
    app.signal(run.id(), Go).await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().parked, 1);
    assert_eq!(app.cancel(run.id()).await.unwrap(), State::Cancelled);
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(state(&app, children(&app, run.id()).await[0]).await, State::Cancelled);
    assert_eq!(probe.notes(), ["book", "book", "release", "refund"]);
}

async fn cancelling_a_dead_letter_reaches_its_children(store: Store) {
    let (app, probe) = Probe::start(store, only!(Trip, Booking)).await;
    probe.open("book");
    let run = app.start::<Trip>(()).await.unwrap();
    app.run_worker().await.unwrap();
    probe.deploy(2);
    app.signal(run.id(), Go).await.unwrap();
    app.run_for(minutes(5)).await.unwrap();
    assert_eq!(app.cancel(run.id()).await.unwrap(), State::DeadLettered);
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(state(&app, children(&app, run.id()).await[0]).await, State::Cancelled);
}

async fn a_cancellation_survives_a_crash(store: Store) {
    let (app, probe) = Probe::start(store, only!(Booking)).await;
    let run = app.start::<Booking>(()).max_attempts(2).await.unwrap();
    let worker = app.worker().start();
    probe.noted("book").await;
    crash(worker).await;
    app.cancel(run.id()).await.unwrap();
    probe.open("book");
    app.advance(seconds(31));
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Err(WorkflowError::Cancelled));
    assert_eq!(probe.count("refund"), 1);
}

async fn a_cancellation_survives_a_rollover(store: Store) {
    let (app, _) = Probe::start(store, only!(Poller)).await;
    let run = app.start::<Poller>(()).await.unwrap();
    app.run_worker().await.unwrap();
    // The end of the sleep and the cancellation are recorded together, in that order.
    app.advance(minutes(2));
    app.cancel(run.id()).await.unwrap();
    assert_eq!(finish(&app, &run).await, Err(WorkflowError::Cancelled));
}
