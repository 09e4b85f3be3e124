//! What a schedule is like once a wrong clock has been repaired.

use blackops::State::{Completed, SkippedOverlap};
use blackops::{ScheduleStatus, deferred, scheduled_by};

use super::minutes_run;
use crate::engine::script::{Script, states, tick};
use crate::support::{Store, minutes};

scripted! {
    #[scheduled_by(name = "repair.deferred", cron = "* * * * *")]
    #[deferred]
    struct Deferred;

    #[scheduled_by(name = "repair.line", cron = "* * * * *", catch_up = 2)]
    #[deferred]
    struct Line;
}

on_both_stores!(
    a_slot_that_ran_in_the_future_is_not_the_last,
    future_slots_that_never_started_block_nothing_and_run_in_their_time,
);

async fn a_slot_that_ran_in_the_future_is_not_the_last(store: Store) {
    const NAME: &str = "repair.deferred";
    let (app, _) = Script::start(store, only!(Deferred)).await;
    let start = app.now();
    app.advance(minutes(60));
    tick(&app).await;
    app.run_worker().await.unwrap();
    app.set_time(start);
    assert_eq!(app.repair_schedule(NAME).await.unwrap().cancelled, 0);
    for _ in 0..2 {
        app.advance(minutes(1));
        tick(&app).await;
    }
    let summary = app.schedule(NAME).await.unwrap();
    let last = summary.last.unwrap();
    assert_eq!(
        (summary.status, last.scheduled_at, last.state),
        (ScheduleStatus::Blocked, app.now(), SkippedOverlap)
    );
}

async fn future_slots_that_never_started_block_nothing_and_run_in_their_time(store: Store) {
    let (app, script) = Script::start(store, only!(Line)).await;
    let start = app.now();
    tick(&app).await;
    app.run_worker().await.unwrap();
    app.advance(minutes(7));
    assert_eq!(tick(&app).await, [3, 4, 0, 0]);
    app.set_time(start);
    let repair = app.repair_schedules().await.unwrap();
    assert_eq!((repair.skips_removed, repair.cancelled), (4, 3));
    app.run_for(minutes(7)).await.unwrap();
    assert_eq!(minutes_run(&script), Vec::from_iter(0..=7));
    assert_eq!(states(&app, "repair.line").await, [Completed; 8]);
}
