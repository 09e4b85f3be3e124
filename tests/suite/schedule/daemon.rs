//! The scheduler that stays running, and what it says of its ticks.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use blackops::State::{Completed, Failed, SkippedOverlap};
use blackops::testing::crash;
use blackops::{Runtime, SkipReason, Task, Tick, deferred, scheduled_by};
use futures_util::FutureExt;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{minutes_run, slots_run};
use crate::engine::script::{Move, Script, states, tick};
use crate::process::harness::until;
use crate::queue::desk::execute;
use crate::support::{Store, minutes, seconds, time};

scripted! {
    #[scheduled_by(name = "daemon.inline", cron = "* * * * *")]
    struct Inline;

    #[scheduled_by(name = "daemon.deferred", cron = "* * * * *", overlap = "allow")]
    #[deferred]
    struct Deferred;

    #[scheduled_by(name = "daemon.berlin", cron = "0 10 * * *", timezone = "Europe/Berlin")]
    struct Berlin;
}

on_both_stores!(
    a_hung_handler_delays_no_tick_and_its_skips_are_reported,
    daemons_and_a_one_shot_run_agree,
    the_local_time_holds_across_a_clock_change,
    a_death_at_any_moment_blocks_no_later_slot,
    a_panic_in_the_loop_ends_the_task,
    a_tick_that_fails_is_tried_again_within_its_minute,
);

fn start(runtime: &Runtime) -> (Task<()>, UnboundedReceiver<Tick>) {
    let (sender, ticks) = unbounded_channel();
    (runtime.scheduler().on_tick(move |tick| drop(sender.send(tick.clone()))).start(), ticks)
}

async fn a_hung_handler_delays_no_tick_and_its_skips_are_reported(store: Store) {
    let (app, script) = Script::start(store, only!(Inline, Deferred)).await;
    script.handler.plan([Move::Hold]);
    app.advance(seconds(7));
    let (daemon, mut ticks) = start(&app);
    let first = ticks.recv().await.unwrap();
    assert_eq!((first.ok, first.admitted, first.lateness), (true, 2, Some(seconds(7))));
    script.handler.called(1).await;
    for _ in 0..10 {
        app.advance(minutes(1));
        let tick = ticks.recv().await.unwrap();
        let skips: Vec<_> =
            tick.skips.iter().map(|it| (&*it.schedule, it.reason, it.count)).collect();
        assert_eq!((tick.admitted, skips), (1, vec![("daemon.inline", SkipReason::Overlap, 1)]));
    }
    assert_eq!(states(&app, "daemon.inline").await[1..], [SkippedOverlap; 10]);
    app.advance(minutes(50));
    until("it times out", async || states(&app, "daemon.inline").await[0] == Failed).await;
    daemon.shutdown().await.unwrap();
}

async fn daemons_and_a_one_shot_run_agree(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let (one, other) =
        (script.join(&app, only!(Inline, Deferred)).await, script.join(&app, only!(Inline)).await);
    let mut daemons = [start(&one), start(&other)];
    for slots in 1..=5 {
        app.advance(minutes((slots > 1).into()));
        tick(&app).await;
        for (_, ticks) in &mut daemons {
            assert!(ticks.recv().await.unwrap().ok);
        }
        until("it has run", async || states(&app, "daemon.inline").await == vec![Completed; slots])
            .await;
    }
    for (daemon, _) in daemons {
        daemon.shutdown().await.unwrap();
    }
    assert_eq!(script.handler.attempts(), [1; 5]);
    assert_eq!(states(&app, "daemon.deferred").await.len(), 5, "only one binary has it");
}

async fn the_local_time_holds_across_a_clock_change(store: Store) {
    let (app, script) = Script::start(store, only!(Berlin)).await;
    app.set_time(time("2027-10-29T12:00:00Z"));
    let (daemon, mut ticks) = start(&app);
    ticks.recv().await.unwrap();
    let mut started = Vec::new();
    for _ in 0..3 * 24 {
        app.advance(minutes(60));
        if ticks.recv().await.unwrap().admitted > 0 {
            started.push(app.now());
            let done = vec![Completed; started.len()];
            until("it has run", async || states(&app, "daemon.berlin").await == done).await;
        }
    }
    daemon.shutdown().await.unwrap();
    assert_eq!(
        started,
        ["2027-10-30T08:00:00Z", "2027-10-31T09:00:00Z", "2027-11-01T09:00:00Z"].map(time)
    );
    assert_eq!(slots_run(&script), started);
}

async fn a_death_at_any_moment_blocks_no_later_slot(store: Store) {
    let (app, _) = Script::start(store, only!(Inline)).await;
    tick(&app).await;
    app.advance(minutes(1));
    let began = std::time::Instant::now();
    tick(&app).await;
    let whole_run = began.elapsed().min(Duration::from_millis(200));
    let start = app.now();
    for step in 0..30 {
        app.set_time(start + minutes(1) * (step + 1));
        let run = app.scheduler().run_once();
        tokio::time::sleep(whole_run * step / 30).await;
        crash(run).await;
        app.advance(seconds(30));
        // A commit that was on its way may land after the death.
        let recovered = async || {
            tick(&app).await;
            states(&app, "daemon.inline").await == vec![Completed; step as usize + 3]
        };
        until("the slot has run", recovered).await;
    }
}

async fn a_panic_in_the_loop_ends_the_task(store: Store) {
    let (app, _) = Script::start(store, only!(Inline)).await;
    let daemon = app.scheduler().on_tick(|_| panic!("a bug in the loop")).start();
    assert!(AssertUnwindSafe(daemon).catch_unwind().await.is_err());
}

async fn a_tick_that_fails_is_tried_again_within_its_minute(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    let monitor = app.monitor();
    let (daemon, mut ticks) = start(&app);
    assert!(ticks.recv().await.unwrap().ok);
    until("it has run", async || states(&app, "daemon.inline").await == [Completed]).await;

    let table = if store == Store::Sqlite { "schedule_states" } else { "blackops.schedule_states" };
    execute(&app, &format!("ALTER TABLE {table} RENAME cursor_at TO moved")).await;
    app.advance(minutes(10));
    for _ in 0..2 {
        let tick = ticks.recv().await.unwrap();
        assert_eq!((tick.ok, tick.admitted), (false, 0));
    }
    assert!(!monitor.health().loops[0].healthy);

    execute(&app, &format!("ALTER TABLE {table} RENAME moved TO cursor_at")).await;
    let good = loop {
        if let tick @ Tick { ok: true, .. } = ticks.recv().await.unwrap() {
            break tick;
        }
    };
    assert_eq!((good.admitted, good.skips[0].count), (1, 9));
    until("it is healthy", async || monitor.health().loops[0].healthy).await;
    daemon.shutdown().await.unwrap();
    assert_eq!(minutes_run(&script), [0, 10]);
}
