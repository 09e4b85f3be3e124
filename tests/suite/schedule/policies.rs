//! `catch_up`, `max_lateness`, `overlap` and `dst_gap`.

use blackops::State::{
    Accepted, Cancelled, Completed, Failed, Queued, Running, SkippedMisfire, SkippedOverlap,
};
use blackops::testing::crash;
use blackops::{ScheduleStatus, SlotReason, deferred, limit, scheduled_by};
use futures_util::future::join_all;

use super::{minutes_run, reason, slots_run, status};
use crate::engine::script::{Move, Script, counts, history, states, tick};
use crate::process::harness::until;
use crate::support::{Store, minutes, seconds, time};

scripted! {
    #[scheduled_by(name = "policy.catch.inline", cron = "* * * * *", catch_up = 3)]
    struct CatchInline;

    #[scheduled_by(name = "policy.catch.deferred", cron = "* * * * *", catch_up = 50)]
    #[deferred]
    struct CatchDeferred;

    #[scheduled_by(name = "policy.catch.skip", cron = "* * * * *", catch_up = 5, overlap = "skip")]
    #[deferred]
    #[limit(ordered)]
    struct CatchOrSkip;

    #[scheduled_by(name = "policy.punctual", cron = "*/10 * * * *", max_lateness = "2m")]
    struct Punctual;

    #[scheduled_by(name = "policy.recent", cron = "* * * * *", catch_up = 9, max_lateness = "2m")]
    struct Recent;

    #[scheduled_by(name = "policy.allow", cron = "* * * * *", overlap = "allow")]
    struct Allow;

    #[scheduled_by(name = "policy.queue.inline", cron = "* * * * *", overlap = "queue")]
    struct QueueInline;

    #[scheduled_by(name = "policy.queue.deferred", cron = "* * * * *", overlap = "queue")]
    #[deferred]
    struct QueueDeferred;

    #[scheduled_by(name = "policy.bank", cron = "0,30 2 * * *", timezone = "America/Los_Angeles", dst_gap = "run_after")]
    struct Bank;

    #[scheduled_by(name = "policy.chile", cron = "0 0 * * *", timezone = "America/Santiago", dst_gap = "run_after")]
    struct Chile;
}

on_both_stores!(
    catching_up_is_bounded_and_in_order,
    workers_drain_a_line_one_at_a_time_with_no_scheduler,
    catching_up_can_still_skip_overlaps,
    a_slot_that_is_too_late_does_not_run,
    lateness_bounds_catching_up,
    allowed_overlaps_run_together,
    a_queued_inline_slot_follows_the_one_before_it,
    a_line_survives_the_death_of_its_process,
    a_resumed_handler_costs_no_slot_that_may_overlap_it,
    a_slot_in_line_can_be_cancelled,
    skipped_times_run_once_after_the_gap,
    a_skipped_midnight_runs_after_the_gap,
);

async fn catching_up_is_bounded_and_in_order(store: Store) {
    let (app, script) = Script::start(store, only!(CatchInline)).await;
    script.handler.plan([Move::Pass, Move::Fail("a failure ends a turn too")]);
    tick(&app).await;
    app.advance(minutes(6));
    assert_eq!(tick(&app).await, [3, 2, 0, 1]);
    assert_eq!(minutes_run(&script), [0, 3, 4, 5, 6]);
    let states = states(&app, "policy.catch.inline").await;
    assert_eq!(states[1..5], [SkippedMisfire, SkippedMisfire, Failed, Completed]);
}

async fn workers_drain_a_line_one_at_a_time_with_no_scheduler(store: Store) {
    let (app, script) = Script::start(store, only!(CatchDeferred)).await;
    let peers = join_all((0..3).map(|_| script.join(&app, only!(CatchDeferred)))).await;
    tick(&app).await;
    app.advance(minutes(40));
    let reports = join_all(peers.iter().map(|peer| peer.scheduler().run_once())).await;
    assert_eq!(reports.into_iter().map(|it| it.unwrap().accepted).sum::<u64>(), 40);

    script.handler.plan([Move::Pass, Move::Hold]);
    let workers: Vec<_> = peers.iter().map(|peer| peer.worker().start()).collect();
    script.handler.called(2).await;
    assert_eq!(states(&app, "policy.catch.deferred").await[..3], [Completed, Accepted, Queued]);
    script.handler.release();
    script.handler.called(41).await;
    join_all(workers.into_iter().map(|worker| worker.shutdown())).await;
    assert_eq!(minutes_run(&script), Vec::from_iter(0..=40));
}

async fn catching_up_can_still_skip_overlaps(store: Store) {
    let (app, script) = Script::start(store, only!(CatchOrSkip)).await;
    tick(&app).await;
    app.advance(minutes(2));
    assert_eq!(tick(&app).await, [0, 0, 2, 0]);
    app.run_worker().await.unwrap();
    app.advance(minutes(3));
    assert_eq!(tick(&app).await, [3, 0, 0, 0]);
    app.run_worker().await.unwrap();
    assert_eq!(minutes_run(&script), [0, 3, 4, 5]);
    assert_eq!(states(&app, "policy.catch.skip").await[1..3], [SkippedOverlap; 2]);
}

async fn a_slot_that_is_too_late_does_not_run(store: Store) {
    let (app, _) = Script::start(store, only!(Punctual)).await;
    let start = app.now();
    tick(&app).await;
    app.set_time(start + minutes(12));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    app.set_time(start + minutes(22) + seconds(1));
    assert_eq!(tick(&app).await, [0, 1, 0, 0]);
    assert_eq!(reason(&app, "policy.punctual", start + minutes(20)).await, SlotReason::Late);
}

async fn lateness_bounds_catching_up(store: Store) {
    let (app, script) = Script::start(store, only!(Recent)).await;
    tick(&app).await;
    app.advance(minutes(6));
    assert_eq!(tick(&app).await, [3, 3, 0, 0]);
    assert_eq!(minutes_run(&script), [0, 4, 5, 6]);
}

async fn allowed_overlaps_run_together(store: Store) {
    let (app, script) = Script::start(store, only!(Allow)).await;
    script.handler.plan([Move::Hold]);
    let slow = app.scheduler().run_once();
    script.handler.called(1).await;
    app.advance(minutes(1));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(states(&app, "policy.allow").await, [Running, Completed]);
    script.handler.release();
    slow.await.unwrap();
}

async fn a_queued_inline_slot_follows_the_one_before_it(store: Store) {
    let (app, script) = Script::start(store, only!(QueueInline)).await;
    script.handler.plan([Move::Hold]);
    let slow = app.scheduler().run_once();
    script.handler.called(1).await;
    for _ in 0..2 {
        app.advance(minutes(1));
        assert_eq!(tick(&app).await, [0; 4]);
    }
    assert_eq!(states(&app, "policy.queue.inline").await, [Running, Queued, Queued]);
    assert_eq!(status(&app, "policy.queue.inline").await, ScheduleStatus::Blocked);
    script.handler.release();
    assert_eq!(counts(slow.await.unwrap()), [3, 0, 0, 0]);
    assert_eq!(minutes_run(&script), [0, 1, 2]);
}

async fn a_line_survives_the_death_of_its_process(store: Store) {
    let (app, script) = Script::start(store, only!(CatchInline)).await;
    script.handler.plan([Move::Pass, Move::Hold]);
    tick(&app).await;
    app.advance(minutes(3));
    let run = app.scheduler().run_once();
    script.handler.called(2).await;
    crash(run).await;
    app.advance(minutes(1));
    assert_eq!(tick(&app).await, [4, 0, 0, 0]);
    assert_eq!(minutes_run(&script), [0, 1, 1, 2, 3, 4]);
}

async fn a_slot_in_line_can_be_cancelled(store: Store) {
    const NAME: &str = "policy.queue.deferred";
    let (app, script) = Script::start(store, only!(QueueDeferred)).await;
    for _ in 0..4 {
        assert_eq!(tick(&app).await, [1, 0, 0, 0]);
        app.advance(minutes(1));
    }
    let slots = history(&app, NAME).await;
    // One that waits, the head, and then one that has just been given its turn.
    for index in [1, 0, 2] {
        assert_eq!(app.cancel(slots[index].operation_id.unwrap()).await.unwrap(), Cancelled);
    }
    assert_eq!(states(&app, NAME).await, [Cancelled, Cancelled, Cancelled, Accepted]);
    app.run_worker().await.unwrap();
    assert_eq!(minutes_run(&script), [3]);
}

async fn skipped_times_run_once_after_the_gap(store: Store) {
    let (app, script) = Script::start(store, only!(Bank)).await;
    app.set_time(time("2027-03-14T00:00:00Z"));
    app.run_for(minutes(33 * 60)).await.unwrap();
    assert_eq!(slots_run(&script), ["2027-03-14T10:00:00Z", "2027-03-15T09:00:00Z"].map(time));
    let local = script.handler.calls()[0].schedule.as_ref().unwrap().local_time();
    assert_eq!(local.to_rfc3339(), "2027-03-14T03:00:00-07:00");
    let asked = time("2027-03-14T02:30:00Z").naive_utc();
    let said = app.explain_schedule("policy.bank", Some(asked.into())).await.unwrap();
    assert!(
        said.reason == SlotReason::Ran && said.sentence.contains("stands for the 02:30"),
        "{said:?}"
    );
}

async fn a_skipped_midnight_runs_after_the_gap(store: Store) {
    let (app, script) = Script::start(store, only!(Chile)).await;
    app.set_time(time("2027-09-04T00:00:00Z"));
    app.run_for(minutes(3 * 24 * 60)).await.unwrap();
    let slots = ["2027-09-04T04:00:00Z", "2027-09-05T04:00:00Z", "2027-09-06T03:00:00Z"];
    assert_eq!(slots_run(&script), slots.map(time));
}

async fn a_resumed_handler_costs_no_slot_that_may_overlap_it(store: Store) {
    let (app, script) = Script::start(store, only!(Allow, QueueInline)).await;
    script.handler.plan([Move::Hold; 5]);
    let stopped = app.scheduler().grace(seconds(0)).run_once();
    script.handler.called(2).await;
    stopped.shutdown().await.unwrap();

    app.advance(minutes(1));
    let resumed = app.scheduler().run_once();
    script.handler.called(5).await;
    let in_line = async || states(&app, "policy.queue.inline").await == [Running, Queued];
    until("the new slot waits behind the resumed one", in_line).await;
    (0..3).for_each(|_| script.handler.release());
    assert_eq!(counts(resumed.await.unwrap()), [4, 0, 0, 0]);
}
