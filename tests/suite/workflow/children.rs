//! Child workflows and deferred operations.

use blackops::prelude::*;
use blackops::testing::{TestApp, crash};
use blackops::workflow::{join, join_all, race};
use blackops::{OperationId, State};

use super::probe::{Go, Ping, Probe, Refusal, children, finish, waiting_for};
use crate::process::harness::until;
use crate::queue::desk::{Act, Desk, Job, job, reaches, state, stored};
use crate::support::{Store, minutes, seconds};

jobs! {
    #[operation("flow.children.job")]
    #[deferred(max_attempts = 1, timeout = "10s")]
    struct Chore;
}

workflows! {
    #[workflow]
    #[operation("flow.children.double")]
    fn Double(_, flow, number: u32) -> u32 {
        flow.sleep(minutes(1)).await?;
        if number == 0 { Err(Refusal("zero".into()))? } else { Ok(number * 2) }
    }

    #[workflow]
    #[operation("flow.children.fan")]
    fn Fan(_, flow, numbers: Vec<u32>) -> Vec<u32> {
        join_all(numbers.into_iter().map(|it| flow.child::<Double>(it))).await.into_iter().collect()
    }

    #[workflow]
    #[operation("flow.children.delegate")]
    fn Delegate(_, flow, job: Job) -> u32 {
        flow.enqueue::<Chore>(job).queue("chores").await
    }

    #[workflow]
    #[operation("flow.children.detach")]
    fn Detach(_, flow, _: ()) -> OperationId {
        flow.child::<Double>(4).detach().await
    }

    #[workflow]
    #[operation("flow.children.busy")]
    fn Busy(probe, flow, _: ()) -> u32 {
        let busy = async {
            flow.signal::<Go>().await?;
            probe.held(&flow, "busy").await
        };
        join(flow.enqueue::<Chore>(Act::Hold.job(3)).queue("chores"), busy).await.0
    }

    #[workflow]
    #[operation("flow.children.abandon")]
    fn Abandon(_, flow, _: ()) -> () {
        race(flow.child::<Double>(1), flow.signal::<Ping>()).await;
        Ok(())
    }
}

on_both_stores!(
    children_start_once_and_answer_in_the_order_asked,
    the_typed_error_of_a_child_reaches_its_parent,
    a_child_runs_on_its_own_queue,
    a_detached_child_outlives_its_parent,
    a_child_that_is_left_behind_is_cancelled,
    every_end_of_a_child_wakes_its_parent,
    a_child_that_ends_just_before_the_suspension_is_not_slept_through,
);

async fn start(store: Store) -> (TestApp, Probe, Desk) {
    let (app, desk) = (only!(Chore, Double, Fan, Delegate, Detach, Busy, Abandon), Desk::default());
    let (app, probe) = Probe::start(store, app.provide(desk.clone())).await;
    (app, probe, desk)
}

async fn children_start_once_and_answer_in_the_order_asked(store: Store) {
    let (app, ..) = start(store).await;
    let run = app.start::<Fan>((1..=50).collect()).await.unwrap();
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Ok((1..=50).map(|it| it * 2).collect()));
    assert_eq!(stored(&app).await, 51);
    let child = app.inspect(children(&app, run.id()).await[0]).await.unwrap();
    assert_eq!((child.causation_id, child.correlation_id), (Some(run.id()), run.id()));
}

async fn the_typed_error_of_a_child_reaches_its_parent(store: Store) {
    let (app, ..) = start(store).await;
    let run = app.start::<Fan>(vec![1, 0]).await.unwrap();
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Err(Refusal("zero".into()).into()));
}

async fn a_child_runs_on_its_own_queue(store: Store) {
    let (app, _, desk) = start(store).await;
    let run = app.start::<Delegate>(job(7)).await.unwrap();
    app.worker().queue("default").until_idle().start().await.unwrap();
    let child = children(&app, run.id()).await[0];
    assert_eq!(waiting_for(&app, run.id()).await, format!("child `flow.children.job` ({child})"));
    assert!(desk.starts().is_empty());
    app.worker().queue("chores").until_idle().start().await.unwrap();
    assert_eq!((desk.starts(), finish(&app, &run).await), (vec![7], Ok(7)));
}

async fn a_detached_child_outlives_its_parent(store: Store) {
    let (app, ..) = start(store).await;
    let child = finish(&app, &app.start::<Detach>(()).await.unwrap()).await.unwrap();
    assert_eq!(state(&app, child).await, State::Waiting);
    app.advance(minutes(1));
    assert_eq!(finish(&app, &app.workflow::<Double>(child)).await, Ok(8));
}

async fn a_child_that_is_left_behind_is_cancelled(store: Store) {
    let (app, ..) = start(store).await;
    let run = app.start::<Abandon>(()).await.unwrap();
    app.run_worker().await.unwrap();
    app.signal(run.id(), Ping(0)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Ok(()));
    assert_eq!(state(&app, children(&app, run.id()).await[0]).await, State::Cancelled);
}

async fn every_end_of_a_child_wakes_its_parent(store: Store) {
    let (app, _, desk) = start(store).await;
    let cancelled = app.start::<Delegate>(job(0)).await.unwrap();
    app.worker().queue("default").until_idle().start().await.unwrap();
    app.cancel(children(&app, cancelled.id()).await[0]).await.unwrap();
    assert_eq!(finish(&app, &cancelled).await, Err(WorkflowError::Cancelled));

    let rejection = Rejection::new(Category::Conflict, "desk.refused");
    for (act, error, end) in [
        (Act::Fail, WorkflowError::Failed("it failed".into()), State::DeadLettered),
        (Act::FailForGood, WorkflowError::Failed("for good".into()), State::Failed),
        (Act::Reject, WorkflowError::Rejected(rejection), State::Rejected),
    ] {
        let run = app.start::<Delegate>(act.job(0)).await.unwrap();
        assert_eq!(finish(&app, &run).await, Err(error));
        assert_eq!(state(&app, children(&app, run.id()).await[0]).await, end);
    }

    let late = app.start::<Delegate>(Act::Hold.job(1)).await.unwrap();
    let mut worker = app.worker().start();
    desk.started(4).await;
    reaches(&app, late.id(), State::Waiting).await;
    app.advance(seconds(10));
    assert_eq!(late.outcome().await.unwrap(), Err(WorkflowError::TimedOut));

    let lost = app.start::<Delegate>(Act::Hold.job(2)).await.unwrap();
    reaches(&app, lost.id(), State::Waiting).await;
    // An attempt that dies in company gets one more, apart.
    for starts in 5.. {
        let ended = async || state(&app, lost.id()).await.has_ended();
        let moved = async || desk.starts().len() >= starts || ended().await;
        until("the child starts or the parent ends", moved).await;
        if ended().await {
            break;
        }
        crash(worker).await;
        app.advance(seconds(31));
        worker = app.worker().start();
    }
    assert_eq!(lost.outcome().await.unwrap(), Err(WorkflowError::Failed("lost".into())));
}

async fn a_child_that_ends_just_before_the_suspension_is_not_slept_through(store: Store) {
    let (app, probe, desk) = start(store).await;
    let run = app.start::<Busy>(()).await.unwrap();
    let _worker = app.worker().start();
    reaches(&app, run.id(), State::Waiting).await;
    app.signal(run.id(), Go).await.unwrap();
    probe.noted("busy").await;
    desk.release(3);
    reaches(&app, children(&app, run.id()).await[0], State::Completed).await;
    probe.open("busy");
    assert_eq!(run.outcome().await.unwrap(), Ok(3));
}
