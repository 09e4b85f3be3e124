//! Signals.

use blackops::prelude::*;
use blackops::workflow::{Either, join_all, race};
use blackops::{RuntimeError, State};
use futures_util::future::try_join_all;

use super::probe::{Go, Ping, Probe, finish, waiting_for};
use crate::queue::desk::{Desk, assert_refused, job, reaches};
use crate::support::{Store, bounded, minutes};

jobs! {
    #[operation("flow.signals.job")]
    #[deferred]
    struct Plain;
}

workflows! {
    #[workflow]
    #[operation("flow.signals.collect")]
    fn Collect(_, flow, count: u32) -> Vec<u32> {
        let mut pings = Vec::new();
        for _ in 0..count {
            pings.push(flow.signal::<Ping>().timeout(minutes(10)).await?.0);
        }
        Ok(pings)
    }

    #[workflow]
    #[operation("flow.signals.busy")]
    fn Busy(probe, flow, _: ()) -> u32 {
        flow.signal::<Go>().await?;
        probe.held(&flow, "busy").await?;
        Ok(flow.signal::<Ping>().await?.0)
    }

    #[workflow]
    #[operation("flow.signals.impatient")]
    fn Impatient(_, flow, _: ()) -> (bool, u32) {
        let first = race(flow.signal::<Ping>(), flow.sleep(minutes(1))).await;
        Ok((matches!(first, Either::First(_)), flow.signal::<Ping>().await?.0))
    }
}

on_both_stores!(
    early_signals_are_kept_in_order_and_by_type,
    a_wait_times_out_and_a_late_sender_is_told,
    the_time_of_sending_decides_however_late_the_worker,
    a_wait_that_loses_a_race_leaves_the_signal,
    only_a_workflow_takes_signals,
    a_signal_commits_with_the_caller,
    a_signal_just_before_the_suspension_is_not_slept_through,
    no_wake_is_lost_among_many,
    a_replay_misses_no_run_that_wakes_meanwhile,
    signals_sent_together_each_get_their_own_answer,
);

async fn early_signals_are_kept_in_order_and_by_type(store: Store) {
    let (app, _) = Probe::start(store, only!(Collect)).await;
    let run = app.start::<Collect>(3).await.unwrap();
    app.signal(run.id(), Go).await.unwrap();
    for number in [7, 5] {
        app.signal(run.id(), Ping(number)).await.unwrap();
    }
    app.run_worker().await.unwrap();
    assert!(waiting_for(&app, run.id()).await.starts_with("signal `flow.ping` until"));
    app.signal(run.id(), Ping(6)).await.unwrap();
    assert_eq!(finish(&app, &run).await.unwrap(), [7, 5, 6]);
}

async fn a_wait_times_out_and_a_late_sender_is_told(store: Store) {
    let (app, _) = Probe::start(store, only!(Collect)).await;
    let run = app.start::<Collect>(1).await.unwrap();
    app.run_for(minutes(9)).await.unwrap();
    // A wake for another reason must not move the deadline.
    app.signal(run.id(), Go).await.unwrap();
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Err(WorkflowError::TimedOut));
    let late = app.signal(run.id(), Ping(1)).await;
    assert!(matches!(late, Err(RuntimeError::Ended { state: State::Failed, .. })), "{late:?}");
}

async fn the_time_of_sending_decides_however_late_the_worker(store: Store) {
    let (app, _) = Probe::start(store, only!(Collect)).await;
    let runs = [app.start::<Collect>(1).await.unwrap(), app.start::<Collect>(1).await.unwrap()];
    app.run_worker().await.unwrap();
    for run in &runs {
        app.advance(minutes(6));
        app.signal(run.id(), Ping(1)).await.unwrap();
    }
    assert_eq!(finish(&app, &runs[0]).await.unwrap(), [1]);
    assert_eq!(finish(&app, &runs[1]).await, Err(WorkflowError::TimedOut));
}

async fn a_wait_that_loses_a_race_leaves_the_signal(store: Store) {
    let (app, _) = Probe::start(store, only!(Impatient)).await;
    let run = app.start::<Impatient>(()).await.unwrap();
    app.run_worker().await.unwrap();
    app.advance(minutes(2));
    app.signal(run.id(), Ping(4)).await.unwrap();
    assert_eq!(finish(&app, &run).await, Ok((false, 4)));
}

async fn only_a_workflow_takes_signals(store: Store) {
    let (app, _) = Desk::start(store, only!(Plain)).await;
    let id = app.enqueue::<Plain>(job(1)).await.unwrap().id();
    assert_refused(app.signal(id, Go).await, "is not a workflow");
    let unknown = "0192f0c1-0000-7000-8000-000000000000".parse().unwrap();
    assert!(matches!(app.signal(unknown, Go).await, Err(RuntimeError::NotFound(_))));
}

async fn a_signal_commits_with_the_caller(store: Store) {
    let (app, _) = Probe::start(store, only!(Collect)).await;
    let run = app.start::<Collect>(1).await.unwrap();
    app.run_worker().await.unwrap();
    with_pool!(&app, 1, |pool| {
        let mut tx = pool.begin().await.unwrap();
        app.signal(run.id(), Ping(1)).within(&mut tx).await.unwrap();
        let undone = app.start::<Collect>(1).within(&mut tx).await.unwrap();
        tx.rollback().await.unwrap();
        assert!(matches!(app.inspect(undone.id()).await, Err(RuntimeError::NotFound(_))));
        assert_eq!(app.run_worker().await.unwrap(), Default::default());

        let mut tx = pool.begin().await.unwrap();
        assert!(app.signal(undone.id(), Go).within(&mut tx).await.is_err());
        let fresh = app.start::<Collect>(1).id("fresh").within(&mut tx).await.unwrap();
        app.signal(fresh.id(), Ping(3)).within(&mut tx).await.unwrap();
        app.signal(run.id(), Ping(2)).within(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(finish(&app, &fresh).await.unwrap(), [3]);
    });
    assert_eq!(finish(&app, &run).await.unwrap(), [2]);
}

async fn a_signal_just_before_the_suspension_is_not_slept_through(store: Store) {
    let (app, probe) = Probe::start(store, only!(Busy)).await;
    let run = app.start::<Busy>(()).await.unwrap();
    app.run_worker().await.unwrap();
    app.signal(run.id(), Go).await.unwrap();
    let _worker = app.worker().start();
    // The run has read its letters by now, and is not suspended, so nothing wakes it.
    probe.noted("busy").await;
    app.signal(run.id(), Ping(1)).await.unwrap();
    probe.open("busy");
    assert_eq!(run.outcome().await.unwrap(), Ok(1));
}

/// On SQLite the sender's transaction holds the write lock, so the run cannot suspend meanwhile.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_signal_that_commits_after_the_suspension_is_not_slept_through() {
    bounded(async {
        let (app, probe) = Probe::start(Store::Postgres, only!(Busy)).await;
        let run = app.start::<Busy>(()).await.unwrap();
        app.signal(run.id(), Go).await.unwrap();
        let _worker = app.worker().start();
        probe.noted("busy").await;
        with_pool!(&app, 1, |pool| {
            let mut tx = pool.begin().await.unwrap();
            app.signal(run.id(), Ping(1)).within(&mut tx).await.unwrap();
            probe.open("busy");
            reaches(&app, run.id(), State::Waiting).await;
            // The open transaction holds up neither another sender nor the worker that it wakes.
            app.signal(run.id(), Go).await.unwrap();
            app.worker().until_idle().start().await.unwrap();
            tx.commit().await.unwrap();
        });
        assert_eq!(run.outcome().await.unwrap(), Ok(1));
    })
    .await;
}

async fn no_wake_is_lost_among_many(store: Store) {
    let (app, probe) = Probe::start(store, only!(Collect)).await;
    let other = probe.join(&app, only!(Collect)).await;
    let _workers = [app.worker().start(), other.worker().start()];
    let converse = async |_| {
        let run = app.start::<Collect>(10).await?;
        for number in 0..10 {
            app.signal(run.id(), Ping(number)).await?;
        }
        run.outcome().await
    };
    for pings in try_join_all((0..12).map(converse)).await.unwrap() {
        assert_eq!(pings, Ok((0..10).collect()));
    }
}

async fn a_replay_misses_no_run_that_wakes_meanwhile(store: Store) {
    let (app, _) = Probe::start(store, only!(Collect)).await;
    let runs = try_join_all((0..300).map(|_| app.start::<Collect>(1).into_future())).await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().waiting, 300);
    // A wake moves a run from the back of its lane to the front.
    for some in runs.rchunks(60) {
        let wake = async {
            for run in some.iter().rev() {
                app.signal(run.id(), Ping(0)).await.unwrap();
            }
        };
        let (report, ()) = tokio::join!(app.replay_workflows(), wake);
        assert_eq!(report.unwrap().checked, 300);
    }
}

async fn signals_sent_together_each_get_their_own_answer(store: Store) {
    let (app, _) = Probe::start(store, only!(Collect)).await;
    let (open, ended) =
        (app.start::<Collect>(30).await.unwrap(), app.start::<Collect>(0).await.unwrap());
    app.run_worker().await.unwrap();
    let targets = [open.id(), ended.id(), "0192f0c1-0000-7000-8000-000000000000".parse().unwrap()];
    let send = |number: u32| app.signal(targets[number as usize % 3], Ping(number)).into_future();
    let mut sent = Vec::new();
    // `join_all` polls so few in order, and a client keeps the order that it was asked in.
    for numbers in [0..30, 30..60, 60..90] {
        sent.extend(join_all(numbers.map(send)).await);
    }
    for three in sent.chunks(3) {
        use RuntimeError::{Ended, NotFound};
        assert!(matches!(three, [Ok(()), Err(Ended { .. }), Err(NotFound(_))]), "{three:?}");
    }
    assert_eq!(finish(&app, &open).await, Ok((0..90).step_by(3).collect()));
}
