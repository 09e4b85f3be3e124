//! Schedules that are made while the application runs.

use std::sync::{Arc, Mutex};

use blackops::State::{
    Accepted, Cancelled, Completed, Failed, Rejected, SkippedMisfire, SkippedPaused,
};
use blackops::prelude::*;
use blackops::testing::{TestApp, crash};
use blackops::{Retention, RuntimeError, ScheduleStatus, SlotReason};
use chrono::{DateTime, Utc};
use futures_util::future::join_all;

use super::{minutes_run, reason, status};
use crate::engine::script::{Gate, Move, Script, states, tick};
use crate::support::{Store, minutes, time};

/// The key, the value and the slot of a report.
type Delivery = (String, String, DateTime<Utc>);

#[derive(Clone, Default)]
struct Sent(Arc<Mutex<Vec<Delivery>>>);

impl Sent {
    fn take(&self) -> Vec<Delivery> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[operation("made.report")]
#[schedulable]
#[deferred]
struct Report(Sent);

impl Handler for Report {
    type Value = String;
    type Outcome = ();

    fn validate(value: &String) -> Result<(), Rejection> {
        if value.is_empty() {
            Err(Rejection::new(Category::Validation, "report.empty"))
        } else {
            Ok(())
        }
    }

    async fn handle(&self, value: String, context: &ExecutionContext) -> blackops::Result<()> {
        let slot = context.schedule().unwrap();
        self.0.0.lock().unwrap().push((slot.key().unwrap().into(), value, slot.scheduled_at()));
        Ok(())
    }
}

scripted! {
    #[operation("made.guarded")]
    #[schedulable]
    #[authorize(Gate)]
    struct Guarded;

    #[operation("made.line")]
    #[schedulable(catch_up = 2)]
    #[deferred]
    struct Line;

    #[scheduled_by(name = "made.middle", cron = "0 0 1 6 *")]
    struct Declared;
}

/// The next version of `Report`, whose value has another type.
struct Incompatible;

impl blackops::Operation for Incompatible {
    fn definition() -> blackops::__private::Definition {
        let mut definition = Line::definition();
        definition.name = "made.report";
        definition
    }
}

on_both_stores!(
    each_runs_in_its_own_zone_with_its_own_value,
    a_change_applies_from_the_next_slot,
    creating_twice_is_safe,
    bad_input_is_refused,
    they_are_authorized_paused_and_resumed_after_a_death,
    a_deleted_schedule_runs_no_more,
    a_schedule_made_again_does_not_repeat_purged_slots,
    replicas_share_thousands_and_leave_the_rest_alone,
    an_undecodable_value_fails_only_its_slot,
    a_clock_jump_of_ten_years_is_bounded_and_repaired,
    an_outage_that_fills_transactions_leaves_no_schedule_out,
    the_list_pages_through_both_kinds,
    a_backfill_resumes_a_claim_of_its_own_schedule_only,
);

async fn start(store: Store) -> (TestApp, Sent) {
    let sent = Sent::default();
    (store.start(only!(Report).provide(sent.clone())).await, sent)
}

async fn each_runs_in_its_own_zone_with_its_own_value(store: Store) {
    let (app, sent) = start(store).await;
    let create = |key, zone| {
        app.create_schedule::<Report>(key, "0 9 * * *", format!("for {key}")).timezone(zone)
    };
    let made = create("Acme-1", "Europe/Berlin").await.unwrap();
    assert_eq!(
        (&*made.name, made.next_at),
        ("made.report:Acme-1", Some(time("2030-01-01T08:00:00Z")))
    );
    // It is 09:00 there at this instant, and that slot came before the schedule.
    create("tokyo", "Asia/Tokyo").await.unwrap();
    assert_eq!(
        reason(&app, "made.report:tokyo", app.now()).await,
        SlotReason::BeforeFirstEvaluation
    );
    app.run_for(minutes(24 * 60)).await.unwrap();
    let expected = [("Acme-1", "2030-01-01T08:00:00Z"), ("tokyo", "2030-01-02T00:00:00Z")];
    assert_eq!(sent.take(), expected.map(|(key, at)| (key.into(), format!("for {key}"), time(at))));
    assert_eq!(status(&app, &made.name).await, ScheduleStatus::Active);

    app.scheduler().trigger(&made.name).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(sent.take()[0].1, "for Acme-1");
}

async fn a_change_applies_from_the_next_slot(store: Store) {
    let (app, sent) = start(store).await;
    app.create_schedule::<Report>("a", "0 1 * * *", "old".into()).await.unwrap();
    app.advance(minutes(60));
    app.change_schedule::<Report>("a").value("new".into()).await.unwrap();
    app.run_for(minutes(11 * 60)).await.unwrap();
    assert_eq!(sent.take(), [("a".into(), "new".into(), time("2030-01-01T01:00:00Z"))]);

    app.change_schedule::<Report>("a").cron("0 5 * * *").await.unwrap();
    let moved = app.change_schedule::<Report>("a").timezone("Europe/Berlin").await.unwrap();
    assert_eq!((tick(&app).await, moved.next_at), ([0; 4], Some(time("2030-01-02T04:00:00Z"))));

    app.set_time(time("2030-01-02T04:30:00Z"));
    app.change_schedule::<Report>("a").cron("0 3 * * *").await.unwrap();
    assert_eq!(tick(&app).await, [0; 4]);
    assert_eq!(states(&app, "made.report:a").await, [Completed, SkippedMisfire]);
}

async fn creating_twice_is_safe(store: Store) {
    let (app, _) = start(store).await;
    let create = |cron| app.create_schedule::<Report>("a", cron, "value".into());
    let rivals = join_all((0..4).map(|_| create("0  9 * * * ").into_future())).await;
    assert_eq!(rivals.into_iter().filter(|it| it.as_ref().unwrap().changed).count(), 1);
    assert!(!create("0 9 * * *").await.unwrap().changed);
    assert!(matches!(create("0 8 * * *").await, Err(RuntimeError::Input(_))));
    app.pause_schedule("made.report:a").await.unwrap();
    assert!(create("0 8 * * *").or_replace().await.unwrap().changed);
    let stored = app.schedule("made.report:a").await.unwrap();
    assert_eq!((&*stored.cron, stored.status), ("0 8 * * *", ScheduleStatus::Paused));
}

async fn bad_input_is_refused(store: Store) {
    let (app, _) = start(store).await;
    let large = "x".repeat(17 << 10);
    for (key, cron, zone, value, cause) in [
        ("", "0 9 * * *", "UTC", "v", "invalid schedule key"),
        ("a:b\0", "0 9 * * *", "UTC", "v", "invalid schedule key"),
        ("a", "0 0 31 4 *", "UTC", "v", "never comes"),
        ("a", "0 9 * * *", "Europe/Berln", "v", "`Europe/Berlin`?"),
        ("a", "0 9 * * *", "UTC", "", "report.empty"),
        ("a", "0 9 * * *", "UTC", &large, "16 KiB"),
    ] {
        let refused = app.create_schedule::<Report>(key, cron, value.into()).timezone(zone).await;
        assert!(
            matches!(&refused, Err(RuntimeError::Input(text)) if text.contains(cause)),
            "{refused:?}"
        );
    }
    assert!(app.change_schedule::<Report>("a").cron("* * * * *").await.is_err());
    assert!(!app.delete_schedule::<Report>("a").await.unwrap().changed);
    assert!(app.schedule_page(None, 10).await.unwrap().schedules.is_empty());
}

async fn they_are_authorized_paused_and_resumed_after_a_death(store: Store) {
    const NAME: &str = "made.guarded:a";
    let (app, script) = Script::start(store, only!(Guarded)).await;
    app.create_schedule::<Guarded>("a", "* * * * *", ()).await.unwrap();
    script.provider.plan([Move::Refuse, Move::Hold]);
    script.handler.plan([Move::Hold]);
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(script.provider.calls()[0].key(), Some("a"));

    // One death in the provider, and one in the handler.
    app.advance(minutes(1));
    let run = app.scheduler().run_once();
    script.provider.called(2).await;
    crash(run).await;
    let run = app.scheduler().run_once();
    script.handler.called(1).await;
    crash(run).await;
    app.advance(minutes(1));
    assert_eq!(tick(&app).await, [2, 0, 0, 0]);
    assert_eq!(minutes_run(&script), [2, 2, 3]);

    app.pause_schedule(NAME).await.unwrap();
    app.advance(minutes(1));
    app.resume_schedule(NAME).await.unwrap();
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(
        states(&app, NAME).await,
        [Rejected, Completed, Completed, SkippedPaused, Completed]
    );

    let unprovided = TestApp::start(only!(Guarded).provide(script)).await;
    assert!(matches!(unprovided, Err(RuntimeError::Configuration(_))));
}

async fn a_deleted_schedule_runs_no_more(store: Store) {
    let (app, script) = Script::start(store, only!(Line)).await;
    app.create_schedule::<Line>("a", "* * * * *", ()).await.unwrap();
    app.advance(minutes(4));
    assert_eq!(tick(&app).await, [3, 1, 0, 0]);
    assert!(app.delete_schedule::<Line>("a").await.unwrap().changed);
    assert_eq!(states(&app, "made.line:a").await, [Accepted, Cancelled, Cancelled]);
    app.run_for(minutes(5)).await.unwrap();
    assert_eq!(minutes_run(&script), [2]);
}

async fn replicas_share_thousands_and_leave_the_rest_alone(store: Store) {
    const DUE: u64 = 2600;
    let (app, sent) = start(store).await;
    for key in 0..DUE + 10 {
        let cron = if key < DUE { "5 * * * *" } else { "6 * * * *" };
        app.create_schedule::<Report>(key.to_string(), cron, key.to_string()).await.unwrap();
    }
    assert_eq!(app.run_schedules().await.unwrap().evaluated, 0);
    app.advance(minutes(5));
    let stranger = Script::default().join(&app, only!(Line)).await;
    assert_eq!(stranger.scheduler().run_once().await.unwrap().evaluated, 0);
    let orphans = stranger.orphaned_schedules().await.unwrap();
    assert_eq!((&*orphans[0].name, orphans[0].count), ("made.report:*", DUE + 10));

    let reports = join_all((0..2).map(|_| app.scheduler().run_once())).await;
    let reports: Vec<_> = reports.into_iter().map(Result::unwrap).collect();
    assert_eq!(
        reports.iter().fold((0, 0), |sum, it| (sum.0 + it.evaluated, sum.1 + it.accepted)),
        (DUE, DUE)
    );
    app.run_worker().await.unwrap();
    let sent = sent.take();
    assert!(sent.len() as u64 == DUE && sent.iter().all(|(key, value, _)| key == value));
}

async fn an_undecodable_value_fails_only_its_slot(store: Store) {
    let (app, _) = start(store).await;
    app.create_schedule::<Report>("a", "* * * * *", "text".into()).await.unwrap();
    app.advance(minutes(1));
    let next = Script::default().join(&app, only!(Incompatible)).await;
    assert_eq!(next.scheduler().run_once().await.unwrap().failed, 1);
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(states(&app, "made.report:a").await, [Failed, Completed]);
}

async fn a_clock_jump_of_ten_years_is_bounded_and_repaired(store: Store) {
    let (app, sent) = start(store).await;
    let start = app.now();
    app.create_schedule::<Report>("a", "* * * * *", "value".into()).await.unwrap();
    app.advance(minutes(10 * 365 * 24 * 60));
    assert_eq!(tick(&app).await, [1, 1000, 0, 0]);
    app.run_worker().await.unwrap();
    app.set_time(start);
    assert_eq!(tick(&app).await, [0, 0, 0, 1]);
    assert_eq!(app.repair_schedules().await.unwrap().skips_removed, 1000);
    app.run_for(minutes(2)).await.unwrap();
    assert_eq!(sent.take().len(), 3);
}

async fn the_list_pages_through_both_kinds(store: Store) {
    let app = only!(Line, Declared, Report).provide(Sent::default());
    let (app, _) = Script::start(store, app).await;
    for key in ["b", "a"] {
        app.create_schedule::<Line>(key, "0 9 * * 1-5", ()).await.unwrap();
        app.create_schedule::<Report>(key, "0 9 * * 1-5", "v".into()).await.unwrap();
    }
    for size in 1..=5 {
        let (mut names, mut after) = (Vec::new(), None);
        loop {
            let page = app.schedule_page(after.as_deref(), size).await.unwrap();
            assert!((1..=size).contains(&page.schedules.len()));
            names.extend(page.schedules.into_iter().map(|it| it.name));
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        assert_eq!(
            names,
            ["made.line:a", "made.line:b", "made.middle", "made.report:a", "made.report:b"]
        );
    }
}

async fn a_schedule_made_again_does_not_repeat_purged_slots(store: Store) {
    let (app, sent) = start(store).await;
    let create = || app.create_schedule::<Report>("a", "* * * * *", "value".into());
    let purge = async || app.purge(Retention::new().completed(minutes(0)), false).await.unwrap();
    let first = app.now() + minutes(1);
    create().await.unwrap();
    // One slot is purged before the deletion, and one after it.
    app.run_for(minutes(1)).await.unwrap();
    purge().await;
    app.run_for(minutes(1)).await.unwrap();
    app.delete_schedule::<Report>("a").await.unwrap();
    purge().await;
    create().await.unwrap();
    let done = app.scheduler().backfill("made.report:a", first, app.now()).start().await.unwrap();
    assert_eq!((done.purged, done.backfilled, sent.take().len()), (2, 0, 2));
}

async fn an_outage_that_fills_transactions_leaves_no_schedule_out(store: Store) {
    let (app, _) = start(store).await;
    for key in 0..45 {
        app.create_schedule::<Report>(key.to_string(), "* * * * *", "value".into()).await.unwrap();
    }
    app.advance(minutes(2000));
    assert_eq!(tick(&app).await, [45, 45_000, 0, 0]);
}

async fn a_backfill_resumes_a_claim_of_its_own_schedule_only(store: Store) {
    let (app, script) = Script::start(store, only!(Guarded)).await;
    for key in ["a", "b"] {
        app.create_schedule::<Guarded>(key, "* * * * *", ()).await.unwrap();
    }
    script.provider.plan([Move::Hold; 2]);
    app.advance(minutes(1));
    let run = app.scheduler().run_once();
    script.provider.called(2).await;
    crash(run).await;
    app.scheduler().backfill("made.guarded:a", app.now(), app.now()).start().await.unwrap();
    assert_eq!(states(&app, "made.guarded:a").await, [Completed]);
    assert_eq!(states(&app, "made.guarded:b").await, [blackops::State::Claimed]);
}
