//! Pause, resume and trigger, and how a schedule is said to be doing.

use blackops::State::{
    Accepted, Completed, Queued, Rejected, SkippedMisfire, SkippedOverlap, SkippedPaused,
};
use blackops::{
    Event, RuntimeError, ScheduleStatus, SlotReason, SlotSource, authorize, deferred, scheduled_by,
};
use blackops_core::scheduler::by_name;
use futures_util::future::join_all;

use super::{minutes_run, slots_run, status};
use crate::engine::script::{Gate, Move, Script, history, states, tick};
use crate::process::harness::until;
use crate::support::{Store, minutes, seconds};

scripted! {
    #[scheduled_by(name = "control.inline", cron = "* * * * *")]
    struct Inline;

    #[scheduled_by(name = "control.deferred", cron = "* * * * *")]
    #[deferred]
    struct Deferred;

    #[scheduled_by(name = "control.line", cron = "* * * * *", overlap = "queue")]
    #[deferred]
    struct Line;

    #[scheduled_by(name = "control.guarded", cron = "0 9 * * *")]
    #[authorize(Gate)]
    struct Guarded;
}

on_both_stores!(
    slots_that_pass_while_paused_are_recorded,
    a_pause_that_no_scheduler_saw_is_recorded_too,
    a_pause_holds_the_slots_in_line,
    a_trigger_has_the_present_time_and_takes_no_slot,
    a_trigger_is_authorized_and_minds_overlap,
    rival_triggers_of_a_new_schedule_mind_overlap,
    a_trigger_from_the_library_does_not_wait_for_the_handler,
    the_status_names_what_is_wrong,
    schedules_of_other_binaries_are_orphans,
    an_unknown_name_is_refused,
);

async fn slots_that_pass_while_paused_are_recorded(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    tick(&app).await;
    assert!(app.pause_schedule("control.inline").await.unwrap());
    assert!(!app.pause_schedule("control.inline").await.unwrap());
    app.advance(minutes(2));
    assert_eq!(tick(&app).await, [0; 4]);
    assert!(app.resume_schedule("control.inline").await.unwrap());
    assert!(!app.resume_schedule("control.inline").await.unwrap());
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(
        states(&app, "control.inline").await,
        [Completed, SkippedPaused, SkippedPaused, Completed]
    );
    assert_eq!(minutes_run(&script), [0, 3]);
}

async fn a_pause_that_no_scheduler_saw_is_recorded_too(store: Store) {
    let (app, _) = Script::start(store, only!(Inline)).await;
    tick(&app).await;
    app.advance(minutes(2));
    app.pause_schedule("control.inline").await.unwrap();
    // More than one transaction takes.
    app.advance(minutes(21_000));
    app.resume_schedule("control.inline").await.unwrap();
    assert_eq!(tick(&app).await, [0; 4]);
    let states = states(&app, "control.inline").await;
    assert_eq!(states[..2], [Completed, SkippedMisfire]);
    assert!(states[2..] == [SkippedPaused; 21_001]);
}

async fn a_pause_holds_the_slots_in_line(store: Store) {
    let (app, script) = Script::start(store, only!(Line)).await;
    tick(&app).await;
    app.advance(minutes(1));
    tick(&app).await;
    app.pause_schedule("control.line").await.unwrap();
    app.run_for(seconds(30)).await.unwrap();
    assert_eq!(states(&app, "control.line").await, [Completed, Queued]);

    app.scheduler().trigger("control.line").await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(states(&app, "control.line").await, [Completed, Queued, Completed]);
    app.resume_schedule("control.line").await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(script.handler.attempts(), [1; 3]);
}

async fn a_trigger_has_the_present_time_and_takes_no_slot(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    for _ in 0..2 {
        assert_eq!(
            app.scheduler().trigger("control.inline").await.unwrap().reason,
            SlotReason::Ran
        );
    }
    assert_eq!(status(&app, "control.inline").await, ScheduleStatus::New);
    assert_eq!(tick(&app).await, [1, 0, 0, 0], "the slot of this very instant still runs");

    app.advance(seconds(20));
    app.pause_schedule("control.inline").await.unwrap();
    let triggered = app.scheduler().trigger("control.inline").await.unwrap();
    let call = script.handler.called(4).await;
    assert_eq!(
        (slots_run(&script)[3], call.schedule.unwrap().source()),
        (app.now(), SlotSource::Trigger)
    );
    assert_eq!(triggered.occurrence.unwrap().operation_id, Some(call.id));
    assert_eq!(
        app.inspect(call.id).await.unwrap().events()[..2],
        [Event::Received, Event::Triggered]
    );
}

async fn a_trigger_is_authorized_and_minds_overlap(store: Store) {
    let (app, script) = Script::start(store, only!(Deferred, Guarded)).await;
    script.policy.plan([Move::Refuse]);
    let refused = app.trigger_schedule("control.guarded").await.unwrap();
    assert!(
        refused.sentence.contains("rejected as forbidden with the code `script.denied`"),
        "{refused:?}"
    );
    assert_eq!(states(&app, "control.guarded").await, [Rejected]);

    let first = app.trigger_schedule("control.deferred").await.unwrap().occurrence.unwrap();
    let second = app.trigger_schedule("control.deferred").await.unwrap().occurrence.unwrap();
    assert_eq!(
        (first.state, second.state, second.blocked_by),
        (Accepted, SkippedOverlap, first.operation_id)
    );
}

async fn a_trigger_from_the_library_does_not_wait_for_the_handler(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    script.handler.plan([Move::Hold]);
    assert_eq!(
        app.trigger_schedule("control.inline").await.unwrap().reason,
        SlotReason::Unfinished
    );
    script.handler.release();
    until("it completes", async || states(&app, "control.inline").await == [Completed]).await;
}

async fn the_status_names_what_is_wrong(store: Store) {
    const NAME: &str = "control.deferred";
    let (app, _) = Script::start(store, only!(Deferred)).await;
    let start = app.now();
    tick(&app).await;
    app.advance(minutes(3));
    assert_eq!(status(&app, NAME).await, ScheduleStatus::Active);
    app.advance(minutes(7));
    let late = app.schedule(NAME).await.unwrap();
    assert_eq!(
        (late.status, late.overdue_since),
        (ScheduleStatus::Overdue, Some(start + minutes(1)))
    );

    tick(&app).await;
    let (blocked, first) = (app.schedule(NAME).await.unwrap(), history(&app, NAME).await.remove(0));
    assert_eq!((blocked.status, blocked.blocked_by), (ScheduleStatus::Blocked, first.operation_id));
    app.run_worker().await.unwrap();
    assert_eq!(status(&app, NAME).await, ScheduleStatus::Active);
    app.pause_schedule(NAME).await.unwrap();
    assert_eq!(status(&app, NAME).await, ScheduleStatus::Paused);
    app.set_time(start);
    assert_eq!(status(&app, NAME).await, ScheduleStatus::CursorAhead);
}

async fn schedules_of_other_binaries_are_orphans(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let other = script.join(&app, only!(Deferred)).await;
    tick(&app).await;
    other.scheduler().run_once().await.unwrap();
    let orphans = async || {
        let orphans = app.orphaned_schedules().await.unwrap();
        orphans.into_iter().map(|it| (it.name, it.abandoned)).collect::<Vec<_>>()
    };
    assert_eq!(orphans().await, [("control.deferred".into(), false)]);
    app.advance(minutes(5));
    assert_eq!(orphans().await, [("control.deferred".into(), true)]);
    assert!(by_name::delete(&app, "control.inline").await.is_err(), "it is declared");
    by_name::delete(&app, "control.deferred").await.unwrap();
    assert_eq!(orphans().await, []);
}

async fn an_unknown_name_is_refused(store: Store) {
    let (app, _) = Script::start(store, only!(Inline)).await;
    for name in ["control.inlin", "control.inline:key", "a\0b", "", "'; DROP TABLE x"] {
        let refusals = [
            app.pause_schedule(name).await.err(),
            app.resume_schedule(name).await.err(),
            app.trigger_schedule(name).await.err(),
            app.explain_schedule(name, None).await.err(),
            app.schedule_history(name, 1).await.err(),
            by_name::delete(&app, name).await.err(),
            app.scheduler().backfill(name, app.now(), app.now()).start().await.err(),
        ];
        assert!(
            refusals.iter().all(|it| matches!(it, Some(RuntimeError::Input(_)))),
            "{refusals:?}"
        );
    }
    assert!(app.orphaned_schedules().await.unwrap().is_empty());
}

async fn rival_triggers_of_a_new_schedule_mind_overlap(store: Store) {
    let (app, _) = Script::start(store, only!(Deferred)).await;
    for trigger in join_all((0..8).map(|_| app.trigger_schedule("control.deferred"))).await {
        trigger.unwrap();
    }
    let states = states(&app, "control.deferred").await;
    assert_eq!((states[0], &states[1..]), (Accepted, &[SkippedOverlap; 7][..]));
    assert_eq!(app.schedule("control.deferred").await.unwrap().cursor_at, None);
}
