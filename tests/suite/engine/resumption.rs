//! What a run does with the occurrences of a process that died.

use blackops::State::{Accepted, Claimed, Completed, Failed, Running, SkippedOverlap};
use blackops::testing::crash;
use blackops::{authorize, deferred, operation, scheduled_by};

use super::script::{Gate, Move, Script, begin, counts, ending, history, states, tick};
use crate::support::{Store, minutes, seconds};

scripted! {
    #[scheduled_by(name = "resumption.daily", cron = "0 0 * * *")]
    struct Daily;

    #[scheduled_by(name = "resumption.neighbour", cron = "0 0 * * *")]
    struct Neighbour;

    #[scheduled_by(name = "resumption.minutely", cron = "* * * * *")]
    struct Minutely;

    #[scheduled_by(name = "resumption.guarded", cron = "0 0 * * *")]
    #[deferred]
    #[authorize(Gate)]
    struct Guarded;

    #[operation("resumption.manual")]
    struct Manual;
}

on_both_stores!(
    a_claimed_occurrence_is_resumed_at_once,
    a_started_occurrence_is_resumed_after_its_lease,
    a_leftover_is_resumed_before_the_next_slot,
    a_live_handler_is_not_started_twice,
    three_deaths_fail_an_occurrence,
    three_deaths_in_the_provider_fail_an_occurrence,
    an_occurrence_that_kills_its_process_spares_its_neighbour,
    a_stopped_run_leaves_its_work_to_the_next,
    stops_during_admission_are_not_deaths,
    workers_never_run_inline_work,
    an_inline_attempt_times_out_after_an_hour,
);

async fn a_claimed_occurrence_is_resumed_at_once(store: Store) {
    let (app, script) = Script::start(store, only!(Guarded)).await;
    script.provider.plan([Move::Hold]);
    let run = app.scheduler().run_once();
    script.provider.called(1).await;
    crash(run).await;
    let claimed = history(&app, "resumption.guarded").await.remove(0);
    assert_eq!((claimed.state, claimed.accepted_at), (Claimed, None));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(app.inspect(claimed.operation_id.unwrap()).await.unwrap().state, Accepted);
}

async fn a_started_occurrence_is_resumed_after_its_lease(store: Store) {
    let (app, script) = Script::start(store, only!(Daily)).await;
    script.handler.plan([Move::Hold]);
    let run = app.scheduler().run_once();
    let first = script.handler.called(1).await;
    crash(run).await;
    app.advance(seconds(29));
    assert_eq!(tick(&app).await, [0; 4]);
    app.advance(seconds(1));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    let second = script.handler.called(2).await;
    assert_eq!((second.id, second.schedule, second.attempt), (first.id, first.schedule, 2));
}

async fn a_leftover_is_resumed_before_the_next_slot(store: Store) {
    let (app, script) = Script::start(store, only!(Minutely)).await;
    script.handler.plan([Move::Hold]);
    let run = app.scheduler().run_once();
    script.handler.called(1).await;
    crash(run).await;
    app.advance(minutes(1));
    assert_eq!(tick(&app).await, [2, 0, 0, 0]);
    assert_eq!(script.handler.attempts(), [1, 2, 1]);
}

async fn a_live_handler_is_not_started_twice(store: Store) {
    let (app, script) = Script::start(store, only!(Minutely)).await;
    script.handler.plan([Move::Hold]);
    let run = app.scheduler().run_once();
    script.handler.called(1).await;
    app.advance(minutes(1));
    assert_eq!(tick(&app).await, [0, 0, 1, 0]);
    assert_eq!(states(&app, "resumption.minutely").await, [Running, SkippedOverlap]);
    script.handler.release();
    assert_eq!(counts(run.await.unwrap()), [1, 0, 0, 0]);
    assert_eq!(script.handler.attempts(), [1]);
}

async fn three_deaths_fail_an_occurrence(store: Store) {
    let (app, script) = Script::start(store, only!(Daily)).await;
    script.handler.plan([Move::Hold; 3]);
    for death in 1..=3 {
        let run = app.scheduler().lease(seconds(20)).run_once();
        script.handler.called(death).await;
        crash(run).await;
        app.advance(seconds(20));
    }
    assert_eq!(tick(&app).await, [0, 0, 0, 1]);
    assert_eq!(states(&app, "resumption.daily").await, [Failed]);
    let operation = app.inspect(script.handler.calls()[0].id).await.unwrap();
    assert_eq!(ending(&operation), (Failed, 3, Some("lost")));
}

async fn three_deaths_in_the_provider_fail_an_occurrence(store: Store) {
    let (app, script) = Script::start(store, only!(Guarded)).await;
    script.provider.plan([Move::Hold; 3]);
    for death in 1..=3 {
        let run = app.scheduler().run_once();
        script.provider.called(death).await;
        crash(run).await;
        app.advance(minutes(1));
    }
    assert_eq!(tick(&app).await, [0, 0, 0, 1]);
    assert_eq!(states(&app, "resumption.guarded").await, [Failed]);
}

async fn an_occurrence_that_kills_its_process_spares_its_neighbour(store: Store) {
    let (app, script) = Script::start(store, only!(Daily, Neighbour)).await;
    script.handler.plan([Move::Hold, Move::Hold, Move::Hold, Move::Pass, Move::Hold]);
    // Both die together, then one alone, and then that one again after the other has had its turn.
    for calls in [2, 3, 5] {
        let run = app.scheduler().run_once();
        script.handler.called(calls).await;
        crash(run).await;
        app.advance(minutes(1));
    }
    assert_eq!(tick(&app).await, [0, 0, 0, 1]);
    let calls = script.handler.calls();
    assert_eq!(ending(&app.inspect(calls[2].id).await.unwrap()), (Failed, 3, Some("lost")));
    assert_eq!(ending(&app.inspect(calls[3].id).await.unwrap()), (Completed, 2, None));
}

async fn a_stopped_run_leaves_its_work_to_the_next(store: Store) {
    let (app, script) = Script::start(store, only!(Daily)).await;
    script.handler.plan([Move::Hold]);
    let run = app.scheduler().grace(seconds(0)).run_once();
    script.handler.called(1).await;
    run.shutdown().await.unwrap();
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(script.handler.attempts(), [1, 1]);
}

async fn stops_during_admission_are_not_deaths(store: Store) {
    let (app, script) = Script::start(store, only!(Guarded)).await;
    script.provider.plan([Move::Hold; 3]);
    for stop in 1..=3 {
        let run = app.scheduler().grace(seconds(0)).run_once();
        script.provider.called(stop).await;
        run.shutdown().await.unwrap();
        app.advance(minutes(1));
    }
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
}

async fn workers_never_run_inline_work(store: Store) {
    let (app, script) = Script::start(store, only!(Daily, Manual)).await;
    script.handler.plan([Move::Hold; 2]);
    let manual = begin::<Manual>(&app).await;
    let id = script.handler.called(1).await.id;
    let run = app.scheduler().run_once();
    script.handler.called(2).await;
    crash(manual).await;
    crash(run).await;
    app.advance(minutes(1));
    app.run_worker().await.unwrap();
    assert_eq!(script.handler.attempts(), [1, 1]);
    assert_eq!(ending(&app.inspect(id).await.unwrap()), (Failed, 1, Some("lost")));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
}

async fn an_inline_attempt_times_out_after_an_hour(store: Store) {
    let (app, script) = Script::start(store, only!(Daily)).await;
    script.handler.plan([Move::Hold]);
    let run = app.scheduler().run_once();
    let id = script.handler.called(1).await.id;
    app.advance(minutes(60));
    assert_eq!(counts(run.await.unwrap()), [0, 0, 0, 1]);
    assert_eq!(ending(&app.inspect(id).await.unwrap()), (Failed, 1, Some("timeout")));
}
