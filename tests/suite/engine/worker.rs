//! Retries, leases and stopping.

use blackops::State::{Accepted, Completed, DeadLettered, RetryScheduled, Running};
use blackops::testing::crash;
use blackops::{WorkerReport, deferred, operation};

use super::script::{Move, Script, accept, ending};
use crate::support::{Store, minutes, seconds};

scripted! {
    #[operation("worker.job")]
    #[deferred]
    struct Job;

    #[operation("worker.once")]
    #[deferred(max_attempts = 1)]
    struct Once;

    #[operation("worker.brief")]
    #[deferred(timeout = "5s")]
    struct Brief;
}

on_both_stores!(
    ten_attempts_back_off_and_end_as_a_dead_letter,
    a_retry_waits_until_it_is_due,
    a_time_out_fails_one_attempt,
    a_worker_claims_only_for_its_free_slots,
    a_worker_that_lost_its_lease_writes_nothing,
    until_idle_waits_out_the_lease_of_a_dead_worker,
    unknown_types_are_recovered_by_their_stored_policy_but_not_run,
    a_crash_on_the_last_attempt_spares_the_neighbours,
    a_stop_drains_and_claims_no_more,
    what_outlasts_the_grace_is_released_at_no_cost,
);

async fn ten_attempts_back_off_and_end_as_a_dead_letter(store: Store) {
    let (app, script) = Script::start(store, only!(Job)).await;
    script.handler.plan([Move::Fail("always"); 11]);
    let id = accept::<Job>(&app).await;
    app.run_for(minutes(60)).await.unwrap();
    let operation = app.inspect(id).await.unwrap();
    assert_eq!(ending(&operation), (DeadLettered, 10, Some("error")));
    assert_eq!(script.handler.attempts(), (1..=10).collect::<Vec<_>>());

    let waits = operation.timeline.iter().filter_map(|it| Some(it.retry_at? - it.occurred_at));
    let shares: Vec<_> =
        (0..).zip(waits).map(|(n, it)| it.as_seconds_f64() / 2f64.powi(n)).collect();
    assert_eq!(shares.len(), 9);
    assert!(shares.iter().all(|share| (0.79..=1.0).contains(share)), "{shares:?}");
    assert!(shares.iter().any(|share| *share < 0.999), "no jitter");
}

async fn a_retry_waits_until_it_is_due(store: Store) {
    let (app, script) = Script::start(store, only!(Job)).await;
    script.handler.plan([Move::Fail("once")]);
    let operation = app.perform::<Job>(()).await.unwrap();
    let due = operation.timeline.last().unwrap().retry_at.unwrap();
    app.set_time(due - chrono::TimeDelta::microseconds(1));
    assert_eq!(app.run_worker().await.unwrap(), WorkerReport::default());
    app.set_time(due);
    assert_eq!(app.run_worker().await.unwrap().completed, 1);
}

async fn a_time_out_fails_one_attempt(store: Store) {
    let (app, script) = Script::start(store, only!(Brief)).await;
    script.handler.plan([Move::Hold]);
    let id = accept::<Brief>(&app).await;
    let worker = app.worker().until_idle().start();
    script.handler.called(1).await;
    app.advance(seconds(5));
    worker.await.unwrap();
    assert_eq!(ending(&app.inspect(id).await.unwrap()), (RetryScheduled, 1, Some("timeout")));
}

async fn a_worker_claims_only_for_its_free_slots(store: Store) {
    let (app, script) = Script::start(store, only!(Job)).await;
    script.handler.plan([Move::Hold; 2]);
    let ids = [accept::<Job>(&app).await, accept::<Job>(&app).await, accept::<Job>(&app).await];
    let worker = app.worker().concurrency(2).until_idle().start();
    script.handler.called(2).await;
    for (id, state) in ids.into_iter().zip([Running, Running, Accepted]) {
        assert_eq!(app.inspect(id).await.unwrap().state, state);
    }
    script.handler.release();
    script.handler.called(3).await;
    script.handler.release();
    assert_eq!(worker.await.unwrap().completed, 3);
}

async fn a_worker_that_lost_its_lease_writes_nothing(store: Store) {
    let (app, script) = Script::start(store, only!(Job)).await;
    script.handler.plan([Move::Hold]);
    let id = accept::<Job>(&app).await;
    // Renewal follows real time, so this lease is not renewed while the test runs.
    let stalled = app.worker().concurrency(1).lease(minutes(30)).until_idle().start();
    script.handler.called(1).await;
    app.advance(minutes(30));
    let peer = script.join(&app, only!(Job)).await;
    assert_eq!(peer.worker().until_idle().start().await.unwrap().completed, 1);
    let before = app.inspect(id).await.unwrap();
    assert_eq!(ending(&before), (Completed, 2, None));
    script.handler.release();
    assert_eq!(stalled.await.unwrap(), WorkerReport::default());
    assert_eq!(app.inspect(id).await.unwrap().timeline, before.timeline);
}

async fn until_idle_waits_out_the_lease_of_a_dead_worker(store: Store) {
    let (app, script) = Script::start(store, only!(Job)).await;
    script.handler.plan([Move::Hold]);
    let id = accept::<Job>(&app).await;
    let worker = app.worker().start();
    script.handler.called(1).await;
    crash(worker).await;
    accept::<Job>(&app).await;
    let worker = app.worker().until_idle().start();
    script.handler.called(2).await;
    assert_eq!(app.inspect(id).await.unwrap().state, Running);
    app.advance(seconds(30));
    assert_eq!(worker.await.unwrap().completed, 2);
}

async fn unknown_types_are_recovered_by_their_stored_policy_but_not_run(store: Store) {
    let (app, script) = Script::start(store, only!(Job, Once)).await;
    let old = script.join(&app, only!(Brief)).await;
    script.handler.plan([Move::Hold; 2]);
    for (call, state) in [(1, DeadLettered), (2, RetryScheduled)] {
        let id = if call == 1 { accept::<Once>(&app).await } else { accept::<Job>(&app).await };
        let worker = app.worker().start();
        script.handler.called(call).await;
        crash(worker).await;
        app.advance(seconds(30));
        old.worker().until_idle().start().await.unwrap();
        assert_eq!(ending(&old.inspect(id).await.unwrap()), (state, 1, Some("lost")));
    }
    assert_eq!(app.run_worker().await.unwrap().completed, 1);
}

async fn a_crash_on_the_last_attempt_spares_the_neighbours(store: Store) {
    let (app, script) = Script::start(store, only!(Once)).await;
    script.handler.plan([Move::Hold; 6]);
    for _ in 0..5 {
        accept::<Once>(&app).await;
    }
    // All five die together, and then the first to be rerun dies alone.
    for calls in [5, 6] {
        let worker = app.worker().start();
        script.handler.called(calls).await;
        crash(worker).await;
        app.advance(seconds(30));
    }
    assert_eq!(app.run_worker().await.unwrap().completed, 4);
    assert_eq!(app.inspect(script.handler.calls()[5].id).await.unwrap().state, DeadLettered);
}

async fn a_stop_drains_and_claims_no_more(store: Store) {
    let (app, script) = Script::start(store, only!(Job)).await;
    script.handler.plan([Move::Hold]);
    let ids = [accept::<Job>(&app).await, accept::<Job>(&app).await];
    let worker = app.worker().concurrency(1).grace(minutes(5)).start();
    script.handler.called(1).await;
    worker.stop();
    script.handler.release();
    worker.await.unwrap();
    for (id, state) in ids.into_iter().zip([Completed, Accepted]) {
        assert_eq!(app.inspect(id).await.unwrap().state, state);
    }
}

async fn what_outlasts_the_grace_is_released_at_no_cost(store: Store) {
    let (app, script) = Script::start(store, only!(Once)).await;
    script.handler.plan([Move::Hold]);
    let id = accept::<Once>(&app).await;
    let worker = app.worker().grace(seconds(0)).start();
    script.handler.called(1).await;
    worker.shutdown().await.unwrap();
    assert_eq!(ending(&app.inspect(id).await.unwrap()), (RetryScheduled, 0, Some("released")));
    app.run_worker().await.unwrap();
    assert_eq!(ending(&app.inspect(id).await.unwrap()), (Completed, 1, None));
}
