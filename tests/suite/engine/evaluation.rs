//! Which slots a run claims, which it skips, and where it leaves the cursor.

use blackops::State::{Accepted, Completed, Failed, SkippedMisfire, SkippedOverlap};
use blackops::testing::TestApp;
use blackops::{RuntimeError, deferred, operation, scheduled_by};
use chrono::{DateTime, Timelike, Utc};
use futures_util::future::join_all;

use super::script::{Move, Script, counts, history, states, tick};
use crate::support::{Store, minutes, seconds, time};

scripted! {
    #[scheduled_by(name = "evaluation.inline", cron = "* * * * *")]
    struct Inline;

    #[operation("evaluation.queued_type")]
    #[scheduled_by(name = "evaluation.queued", cron = "* * * * *")]
    #[deferred(backoff = "1h")]
    struct Queued;

    #[scheduled_by(name = "evaluation.tokyo", cron = "0 0 * * *", timezone = "Asia/Tokyo")]
    #[deferred]
    struct Tokyo;

    #[scheduled_by(name = "evaluation.berlin", cron = "30 2 * * 0", timezone = "Europe/Berlin")]
    struct Berlin;
}

/// Another version of an operation, which one crate cannot declare with the attributes.
macro_rules! version {
    ($name:ident, $of:ident, $type:literal, $schedule:literal, $cron:literal) => {
        struct $name;

        impl blackops::Operation for $name {
            fn definition() -> blackops::__private::Definition {
                let mut definition = $of::definition().scheduled::<()>($schedule, $cron, "UTC");
                definition.name = $type;
                definition
            }
        }
    };
}

version!(AtOne, Inline, "evaluation.edited", "evaluation.edited", "0 1 * * *");
version!(AtFive, Inline, "evaluation.edited", "evaluation.edited", "0 5 * * *");
version!(Moved, Queued, "evaluation.other_type", "evaluation.queued", "* * * * *");

on_both_stores!(
    a_first_evaluation_considers_its_own_minute_only,
    a_minute_runs_once,
    only_the_newest_missed_slot_runs,
    a_long_outage_is_recorded_in_full,
    an_unfinished_operation_makes_an_overlap,
    concurrent_runs_agree_on_one_occurrence,
    an_edited_expression_does_not_apply_to_the_past,
    a_clock_set_back_repeats_nothing,
    a_cursor_in_the_future_fails_until_it_is_repaired,
    a_slow_schedule_delays_no_other,
    a_failing_schedule_stops_neither_others_nor_its_next_slot,
    a_schedule_cannot_change_type_under_an_unfinished_occurrence,
    the_slot_is_the_same_on_every_attempt,
    a_manual_run_has_no_slot,
    a_month_passes,
    daily_restarts_miss_no_weekly_slot,
    a_schedule_that_has_changed_type_stops_no_backfill_of_another,
);

async fn cursor(app: &TestApp) -> DateTime<Utc> {
    app.schedules().await.unwrap()[0].cursor_at.unwrap()
}

#[tokio::test]
async fn a_clash_that_the_compiler_cannot_see_stops_the_start() {
    let start = TestApp::start(only!(AtOne, AtFive).provide(Script::default())).await;
    let Err(RuntimeError::Configuration(message)) = start else { panic!("it started") };
    assert!(message.contains("schedule name `evaluation.edited` is used twice"), "{message}");
    assert_eq!(message.matches("evaluation.rs:").count(), 2, "{message}");
}

async fn a_first_evaluation_considers_its_own_minute_only(store: Store) {
    let (app, _) = Script::start(store, only!(Inline, Tokyo)).await;
    app.set_time(time("2030-01-01T15:01:59.999Z"));
    let report = app.run_schedules().await.unwrap();
    assert_eq!((report.evaluated, counts(report)), (2, [1, 0, 0, 0]));
    assert_eq!(states(&app, "evaluation.tokyo").await, []);
    let [ran] = &history(&app, "evaluation.inline").await[..] else { panic!("not one slot") };
    assert_eq!((ran.scheduled_at, ran.state), (time("2030-01-01T15:01:00Z"), Completed));
    assert_eq!((ran.evaluated_at, ran.accepted_at), (app.now(), Some(app.now())));
    for schedule in app.schedules().await.unwrap() {
        assert_eq!(schedule.cursor_at, Some(ran.scheduled_at));
    }
}

async fn a_minute_runs_once(store: Store) {
    let (app, _) = Script::start(store, only!(Inline)).await;
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    app.advance(seconds(59));
    assert_eq!(tick(&app).await, [0; 4]);
    app.advance(seconds(1));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
}

async fn only_the_newest_missed_slot_runs(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    tick(&app).await;
    app.advance(minutes(12 * 60));
    assert_eq!(tick(&app).await, [1, 719, 0, 0]);
    assert_eq!(script.handler.calls()[1].schedule.as_ref().unwrap().scheduled_at(), app.now());
    for skip in &history(&app, "evaluation.inline").await[1..720] {
        assert_eq!((skip.state, skip.operation_id), (SkippedMisfire, None));
    }
}

async fn a_long_outage_is_recorded_in_full(store: Store) {
    let (app, _) = Script::start(store, only!(Inline, Queued)).await;
    tick(&app).await;
    // More than one transaction takes, so the second schedule has to wait for its turn.
    app.advance(minutes(21_000));
    assert_eq!(tick(&app).await, [1, 2 * 20_999, 1, 0]);
    let slots = history(&app, "evaluation.queued").await;
    assert_eq!(slots.len(), 21_001);
    assert!(slots.windows(2).all(|it| it[0].scheduled_at + minutes(1) == it[1].scheduled_at));
    assert_eq!(cursor(&app).await, app.now());
}

async fn an_unfinished_operation_makes_an_overlap(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    let next_minute = async || {
        app.advance(minutes(1));
        tick(&app).await
    };
    script.handler.plan([Move::Fail("once"), Move::Hold]);
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(next_minute().await, [0, 0, 1, 0], "accepted");
    app.run_worker().await.unwrap();
    assert_eq!(next_minute().await, [0, 0, 1, 0], "waiting to retry");
    app.advance(minutes(60));
    let worker = app.worker().lease(minutes(10)).until_idle().start();
    let id = script.handler.called(2).await.id;
    assert_eq!(next_minute().await, [0, 60, 1, 0], "running");
    script.handler.release();
    worker.await.unwrap();
    assert_eq!(next_minute().await, [1, 0, 0, 0], "ended");

    let slots = history(&app, "evaluation.queued").await;
    assert_eq!((slots[0].state, slots[0].operation_id), (Completed, Some(id)));
    let skip = &slots[1];
    assert_eq!((skip.state, skip.operation_id, skip.blocked_by), (SkippedOverlap, None, Some(id)));
}

async fn concurrent_runs_agree_on_one_occurrence(store: Store) {
    let (app, script) = Script::start(store, only!(Inline, Queued)).await;
    let peers = join_all((0..4).map(|_| script.join(&app, only!(Inline, Queued)))).await;
    for round in 0..5 {
        let reports = join_all(peers.iter().map(|peer| peer.scheduler().run_once())).await;
        let reports: Vec<_> = reports.into_iter().map(|it| counts(it.unwrap())).collect();
        let total = [0, 1, 2, 3].map(|index| reports.iter().map(|it| it[index]).sum::<u64>());
        assert_eq!(total, [2, if round == 0 { 0 } else { 2 }, 0, 0]);
        app.run_worker().await.unwrap();
        app.advance(minutes(2));
    }
    assert_eq!(script.handler.attempts(), [1; 10]);
}

async fn an_edited_expression_does_not_apply_to_the_past(store: Store) {
    let (app, script) = Script::start(store, only!(AtOne)).await;
    app.run_for(minutes(12 * 60)).await.unwrap();
    let edited = script.join(&app, only!(AtFive)).await;
    app.advance(minutes(1));
    assert_eq!(counts(edited.scheduler().run_once().await.unwrap()), [0; 4]);
    app.set_time(time("2030-01-02T05:00:00Z"));
    assert_eq!(counts(edited.scheduler().run_once().await.unwrap()), [1, 0, 0, 0]);
    assert_eq!(states(&app, "evaluation.edited").await, [Completed; 2]);
}

async fn a_clock_set_back_repeats_nothing(store: Store) {
    let (app, _) = Script::start(store, only!(Inline)).await;
    let start = app.now();
    tick(&app).await;
    for back in [2, 1, 0] {
        app.set_time(start - minutes(back));
        assert_eq!((tick(&app).await, cursor(&app).await), ([0; 4], start));
    }
    app.advance(minutes(1));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
}

async fn a_cursor_in_the_future_fails_until_it_is_repaired(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let start = app.now();
    tick(&app).await;
    app.advance(minutes(10));
    tick(&app).await;
    app.set_time(start + minutes(1));
    assert_eq!((tick(&app).await, cursor(&app).await), ([0, 0, 0, 1], start + minutes(10)));

    let repair = app.repair_schedule("evaluation.inline").await.unwrap();
    assert_eq!((repair.repaired, repair.skips_removed), (true, 8));
    assert!(!app.repair_schedule("evaluation.inline").await.unwrap().repaired);
    app.run_for(minutes(10)).await.unwrap();
    let slots = script.handler.calls().into_iter().map(|it| it.schedule.unwrap().scheduled_at());
    let ran: Vec<_> = slots.map(|slot| slot.minute()).collect();
    assert_eq!(ran, [0, 10, 2, 3, 4, 5, 6, 7, 8, 9, 11]);
}

async fn a_slow_schedule_delays_no_other(store: Store) {
    let (app, script) = Script::start(store, only!(Inline, Berlin)).await;
    app.set_time(time("2030-01-06T01:30:00Z"));
    script.handler.plan([Move::Hold]);
    let run = app.scheduler().run_once();
    let quick = script.handler.called(2).await.id;
    while app.inspect(quick).await.unwrap().state != Completed {}
    script.handler.release();
    assert_eq!(counts(run.await.unwrap()), [2, 0, 0, 0]);
}

async fn a_failing_schedule_stops_neither_others_nor_its_next_slot(store: Store) {
    let (app, script) = Script::start(store, only!(Inline, Tokyo)).await;
    app.set_time(time("2030-01-01T15:00:00Z"));
    script.handler.plan([Move::Panic("broken")]);
    assert_eq!(tick(&app).await, [1, 0, 0, 1]);
    app.advance(minutes(1));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(states(&app, "evaluation.inline").await, [Failed, Completed]);
    assert_eq!(states(&app, "evaluation.tokyo").await, [Accepted]);
}

async fn a_schedule_cannot_change_type_under_an_unfinished_occurrence(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    tick(&app).await;
    app.advance(minutes(1));
    let moved = script.join(&app, only!(Moved, Inline)).await;
    let Err(RuntimeError::Configuration(message)) = moved.scheduler().run_once().await else {
        panic!("the move was not refused");
    };
    assert!(message.contains("queued_type") && message.contains("other_type"), "{message}");
    assert_eq!(moved.schedules().await.unwrap()[0].cursor_at, None);
    app.run_worker().await.unwrap();
    assert_eq!(counts(moved.scheduler().run_once().await.unwrap()), [2, 0, 0, 0]);
}

async fn the_slot_is_the_same_on_every_attempt(store: Store) {
    let (app, script) = Script::start(store, only!(Tokyo)).await;
    script.handler.plan([Move::Fail("once")]);
    app.run_for(minutes(16 * 60)).await.unwrap();
    let [first, second] = &script.handler.calls()[..] else { panic!("not two attempts") };
    assert_eq!((first.attempt, second.attempt), (1, 2));
    assert_eq!((first.id, &first.schedule), (second.id, &second.schedule));
    assert_eq!((first.correlation_id, first.causation_id, &first.actor), (first.id, None, &None));
    assert_eq!(&first.id.to_string()[14..15], "7", "the UUID's version");
    let slot = first.schedule.as_ref().unwrap();
    assert_eq!((slot.name(), slot.timezone()), ("evaluation.tokyo", "Asia/Tokyo"));
    assert_eq!(slot.scheduled_at(), time("2030-01-01T15:00:00Z"));
    assert_eq!(slot.local_time().to_rfc3339(), "2030-01-02T00:00:00+09:00");
}

async fn a_manual_run_has_no_slot(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    assert_eq!(app.perform::<Inline>(()).await.unwrap().state, Completed);
    assert_eq!(script.handler.calls()[0].schedule, None);
    assert_eq!(states(&app, "evaluation.inline").await, []);
}

async fn a_month_passes(store: Store) {
    let (app, _) = Script::start(store, only!(Tokyo, Berlin)).await;
    app.set_time(time("2030-03-01T00:00:00Z"));
    app.run_for(minutes(31 * 24 * 60)).await.unwrap();
    assert_eq!(states(&app, "evaluation.tokyo").await, [Completed; 31]);
    // The fifth Sunday has no 02:30.
    assert_eq!(states(&app, "evaluation.berlin").await, [Completed; 4]);
}

async fn daily_restarts_miss_no_weekly_slot(store: Store) {
    let (app, script) = Script::start(store, only!(Berlin)).await;
    for _ in 0..14 {
        let process = script.join(&app, only!(Berlin)).await;
        process.scheduler().run_once().await.unwrap();
        process.close().await;
        app.advance(minutes(24 * 60));
    }
    assert_eq!(states(&app, "evaluation.berlin").await, [Completed; 2]);
}

async fn a_schedule_that_has_changed_type_stops_no_backfill_of_another(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    tick(&app).await;
    let moved = script.join(&app, only!(Moved, Inline)).await;
    let backfill = |name| moved.scheduler().backfill(name, app.now(), app.now()).start();
    assert_eq!(backfill("evaluation.inline").await.unwrap().backfilled, 1);
    assert!(matches!(backfill("evaluation.queued").await, Err(RuntimeError::Configuration(_))));
}
