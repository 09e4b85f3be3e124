//! Past slots are run in order, and never twice.

use std::sync::{Arc, Mutex};

use blackops::State::{Completed, Queued, SkippedMisfire};
use blackops::testing::crash;
use blackops::{
    Backfilled, Event, Retention, RuntimeError, SlotReason, SlotSource, deferred, scheduled_by,
};
use chrono::NaiveDate;
use futures_util::future::join_all;

use super::{minutes_run, reason, slots_run};
use crate::engine::script::{Move, Script, history, states, tick};
use crate::support::{Store, minutes, time};

scripted! {
    #[scheduled_by(name = "backfill.inline", cron = "* * * * *")]
    struct Inline;

    #[scheduled_by(name = "backfill.deferred", cron = "* * * * *")]
    #[deferred]
    struct Deferred;

    #[scheduled_by(name = "backfill.tokyo", cron = "0 0,23 * * *", timezone = "Asia/Tokyo")]
    struct Tokyo;
}

on_both_stores!(
    a_backfilled_slot_is_not_purged_before_its_evaluation,
    it_runs_what_never_ran_and_journals_a_takeover,
    rival_backfills_run_each_slot_once,
    a_live_slot_waits_for_a_backfill,
    a_stopped_backfill_leaves_nothing_behind,
    a_backfill_carries_on_with_the_slot_that_was_cut_short,
    a_purged_slot_is_not_run_again,
    days_are_those_of_the_schedules_zone,
    a_bad_range_is_refused,
);

/// `[slots, already_ran, backfilled, taken_over, failed]`
fn counts(it: &Backfilled) -> [u64; 5] {
    [it.slots, it.already_ran, it.backfilled, it.taken_over, it.failed]
}

async fn it_runs_what_never_ran_and_journals_a_takeover(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let start = app.now();
    app.advance(minutes(2));
    tick(&app).await;
    app.advance(minutes(3));
    tick(&app).await;
    let backfill = || app.scheduler().backfill("backfill.inline", start, start + minutes(60));
    assert_eq!(counts(&backfill().dry_run(true).start().await.unwrap()), [6, 2, 4, 2, 0]);
    assert_eq!(history(&app, "backfill.inline").await.len(), 4, "a dry run changes nothing");

    script.handler.plan([Move::Fail("the others go on")]);
    let progress = Arc::new(Mutex::new(Vec::new()));
    let seen = progress.clone();
    let watched =
        backfill().on_progress(move |done, total| seen.lock().unwrap().push((done, total)));
    assert_eq!(counts(&watched.start().await.unwrap()), [6, 2, 4, 2, 1]);
    assert_eq!(*progress.lock().unwrap(), [0, 1, 2, 3, 4].map(|done| (done, 4)));
    assert_eq!(counts(&backfill().start().await.unwrap()), [6, 6, 0, 0, 0]);
    assert_eq!(minutes_run(&script), [2, 5, 0, 1, 3, 4]);

    let taken = history(&app, "backfill.inline").await.remove(3);
    assert_eq!(
        (taken.state, taken.source, taken.took_over),
        (Completed, SlotSource::Backfill, Some(SkippedMisfire))
    );
    let entry = app.inspect(taken.operation_id.unwrap()).await.unwrap().timeline.remove(1);
    assert_eq!(
        (entry.event, entry.category.as_deref()),
        (Event::Backfilled, Some("skipped_misfire"))
    );
}

async fn rival_backfills_run_each_slot_once(store: Store) {
    let (app, script) = Script::start(store, only!(Deferred)).await;
    let start = app.now();
    tick(&app).await;
    app.advance(minutes(520));
    tick(&app).await;
    let peers = join_all((0..3).map(|_| script.join(&app, only!(Deferred)))).await;
    let rivals = peers
        .iter()
        .map(|it| it.scheduler().backfill("backfill.deferred", start, app.now()).start());
    assert_eq!(
        join_all(rivals).await.into_iter().map(|it| it.unwrap().backfilled).sum::<u64>(),
        520
    );
    app.run_worker().await.unwrap();
    assert_eq!(slots_run(&script), Vec::from_iter((0..=520).map(|it| start + minutes(it))));
}

async fn a_live_slot_waits_for_a_backfill(store: Store) {
    let (app, script) = Script::start(store, only!(Deferred)).await;
    let start = app.now();
    app.advance(minutes(5));
    app.scheduler().backfill("backfill.deferred", start, start + minutes(1)).start().await.unwrap();
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(states(&app, "backfill.deferred").await[1..], [Queued; 2]);
    app.run_worker().await.unwrap();
    assert_eq!(minutes_run(&script), [0, 1, 5]);
}

async fn a_stopped_backfill_leaves_nothing_behind(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let start = app.now();
    app.advance(minutes(9));
    script.handler.plan([Move::Hold]);
    let backfill =
        || app.scheduler().backfill("backfill.inline", start, start + minutes(3)).start();
    let task = backfill();
    script.handler.called(1).await;
    task.stop();
    script.handler.release();
    assert_eq!(task.await.unwrap().remaining, 3);
    assert_eq!(states(&app, "backfill.inline").await, [Completed]);
    backfill().await.unwrap();
    assert_eq!(minutes_run(&script), [0, 1, 2, 3]);
}

async fn a_purged_slot_is_not_run_again(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let start = app.now();
    app.advance(minutes(1));
    for _ in 0..2 {
        app.run_for(minutes(1)).await.unwrap();
        app.purge(Retention::new().completed(minutes(0)), false).await.unwrap();
    }
    assert_eq!(states(&app, "backfill.inline").await, []);
    assert_eq!(reason(&app, "backfill.inline", start + minutes(1)).await, SlotReason::NoRecord);
    let done = app.scheduler().backfill("backfill.inline", start, app.now()).start().await.unwrap();
    assert_eq!((done.purged, minutes_run(&script)), (3, vec![1, 2, 3, 0]));
}

async fn days_are_those_of_the_schedules_zone(store: Store) {
    let (app, script) = Script::start(store, only!(Tokyo)).await;
    let day = NaiveDate::from_ymd_opt(2029, 6, 2).unwrap();
    app.scheduler().backfill("backfill.tokyo", day, day).start().await.unwrap();
    assert_eq!(slots_run(&script), ["2029-06-01T15:00:00Z", "2029-06-02T14:00:00Z"].map(time));
}

async fn a_bad_range_is_refused(store: Store) {
    let (app, _) = Script::start(store, only!(Inline)).await;
    for (from, cause) in [
        ("2031-01-01T00:00:00Z", "ends before it starts"),
        ("2020-01-01T00:00:00Z", "more than 100000 slots"),
        ("1900-01-01T00:00:00Z", "1970 to 9000"),
    ] {
        let refused =
            app.scheduler().backfill("backfill.inline", time(from), app.now()).start().await;
        assert!(
            matches!(&refused, Err(RuntimeError::Input(text)) if text.contains(cause)),
            "{refused:?}"
        );
    }
    assert_eq!(states(&app, "backfill.inline").await, []);
}

async fn a_backfill_carries_on_with_the_slot_that_was_cut_short(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let start = app.now();
    app.advance(minutes(9));
    script.handler.plan([Move::Hold, Move::Pass, Move::Hold]);
    let backfill = || {
        let scheduler = app.scheduler().grace(minutes(0));
        scheduler.backfill("backfill.inline", start, start + minutes(2)).start()
    };
    let stopped = backfill();
    script.handler.called(1).await;
    assert_eq!(stopped.shutdown().await.unwrap().remaining, 3);

    let killed = backfill();
    script.handler.called(3).await;
    crash(killed).await;
    app.advance(minutes(1));
    assert_eq!(counts(&backfill().await.unwrap()), [3, 2, 1, 0, 0]);
    assert_eq!(minutes_run(&script), [0, 0, 1, 1, 2]);
    assert_eq!(states(&app, "backfill.inline").await, [Completed; 3]);
}

async fn a_backfilled_slot_is_not_purged_before_its_evaluation(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let purge = async || app.purge(Retention::new().completed(minutes(0)), false).await.unwrap();
    tick(&app).await;
    app.advance(minutes(1));
    app.scheduler().backfill("backfill.inline", app.now(), app.now()).start().await.unwrap();
    assert_eq!(purge().await.operations, 1);
    tick(&app).await;
    assert_eq!(minutes_run(&script), [0, 1]);
    assert_eq!(purge().await.operations, 1);
}
