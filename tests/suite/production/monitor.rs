//! Metrics and health, through the library and the manual clock.

use blackops::prelude::*;
use blackops::testing::crash;
use blackops::{Monitor, RuntimeError};

use super::http::{get, sample};
use crate::process::harness::until;
use crate::queue::desk::{Act, Desk, execute, job};
use crate::support::{Store, minutes, seconds};

jobs! {
    #[operation("monitor.mail")]
    #[deferred(queue = "mail", max_attempts = 2, backoff = "0s")]
    struct Mail;

    #[scheduled_by(name = "monitor.minutely", cron = "* * * * *")]
    #[deferred]
    struct Minutely;
}

on_both_stores!(
    attempts_are_counted_and_timed,
    a_lost_attempt_is_counted_but_not_timed,
    the_backlog_is_read_from_the_database,
    health_follows_the_last_good_tick,
    a_scheduler_reports_lateness_and_skips,
    a_loop_that_has_died_counts_until_it_is_replaced,
    a_snooze_is_no_failure,
    an_idle_queue_has_series_only_if_the_code_names_it,
);

async fn shows(monitor: &Monitor, series: &str, value: f64) -> String {
    let has_value = async || sample(&monitor.metrics().await, series) == Some(value);
    until(&format!("{series} is {value}"), has_value).await;
    monitor.metrics().await
}

async fn attempts_are_counted_and_timed(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let monitor = app.monitor();
    let of = |state| format!("attempts_total{{type='monitor.mail',state='{state}'}}");
    assert_eq!(sample(&monitor.metrics().await, &of("dead_lettered")), Some(0.0));

    let jobs = [Act::Pass, Act::Pass, Act::Fail, Act::FailForGood, Act::Reject].map(|it| it.job(0));
    app.enqueue_many::<Mail>(jobs).await.unwrap();
    app.run_worker().await.unwrap();
    app.enqueue::<Mail>(Act::Hold.job(1)).await.unwrap();
    let worker = app.worker().until_idle().start();
    desk.started(7).await;
    app.advance(seconds(3));
    desk.release(1);
    worker.await.unwrap();

    let metrics = monitor.metrics().await;
    for (series, value) in [
        (&*of("completed"), 3),
        (&of("retry_scheduled"), 1),
        (&of("dead_lettered"), 1),
        (&of("failed"), 1),
        (&of("rejected"), 1),
        ("attempt_failures_total{type='monitor.mail',category='error'}", 2),
        ("attempt_failures_total{type='monitor.mail',category='conflict'}", 1),
        ("attempt_duration_seconds_count{type='monitor.mail'}", 7),
        ("attempt_duration_seconds_sum{type='monitor.mail'}", 3),
        ("attempt_duration_seconds_bucket{le='2.5',type='monitor.mail'}", 6),
    ] {
        assert_eq!(sample(&metrics, series), Some(value.into()), "{series} in {metrics}");
    }
    assert!(metrics.ends_with("# EOF\n"));
}

async fn a_lost_attempt_is_counted_but_not_timed(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let monitor = app.monitor();
    app.enqueue::<Mail>(Act::Hold.job(1)).await.unwrap();
    let worker = app.worker().start();
    desk.started(1).await;
    crash(worker).await;
    app.advance(minutes(5));
    desk.release(1);
    app.run_worker().await.unwrap();
    let metrics =
        shows(&monitor, "attempt_failures_total{type='monitor.mail',category='lost'}", 1.0).await;
    assert_eq!(sample(&metrics, "attempt_duration_seconds_sum{type='monitor.mail'}"), Some(0.0));
}

async fn the_backlog_is_read_from_the_database(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let monitor = desk.join(&app, only!(Mail)).await.monitor();
    app.enqueue_many::<Mail>((0..3).map(job)).await.unwrap();
    app.enqueue::<Mail>(job(3)).delay(minutes(60)).await.unwrap();
    app.pause_queue("mail").await.unwrap();
    app.advance(seconds(42));
    let metrics = shows(&monitor, "queue_oldest_wait_seconds{queue='mail'}", 42.0).await;
    for (series, value) in [
        ("queue_operations{queue='mail',state='due'}", 3),
        ("queue_operations{queue='mail',state='later'}", 1),
        ("queue_operations{queue='mail',state='running'}", 0),
        ("queue_paused{queue='mail'}", 1),
        ("database_up", 1),
    ] {
        assert_eq!(sample(&metrics, series), Some(value.into()), "{series} in {metrics}");
    }

    execute(&app, "DROP TABLE blackops.tickets").await;
    let metrics = shows(&monitor, "database_up", 0.0).await;
    assert!(!metrics.contains("queue_operations"), "an old count must not pass for a new one");
}

async fn health_follows_the_last_good_tick(store: Store) {
    let (app, _) = Desk::start(store, only!(Mail)).await;
    let monitor = app.monitor();
    let server = monitor.serve("127.0.0.1:0".parse().unwrap()).await.unwrap();
    let status = async |path| get(server.address(), path).await.0;
    assert_eq!((status("/health").await, status("/health/live").await), (503, 200));

    let worker = app.worker().start();
    until("it is healthy", async || status("/health").await == 200).await;
    let started = app.now();
    execute(&app, "ALTER TABLE blackops.ready RENAME TO moved").await;
    // The loop goes on trying, so it is live: a restart would mend nothing. A turn that began
    // before the failure may still end well.
    let ticks_badly = async || {
        app.advance(minutes(10));
        until("it comes round", async || status("/health/live").await == 200).await;
        status("/health").await == 503
    };
    until("a tick fails", ticks_badly).await;
    assert_eq!(sample(&monitor.metrics().await, "healthy"), Some(0.0));
    let (_, body) = get(server.address(), "/health").await;
    assert!(body.contains(r#""kind":"worker","healthy":false,"live":true"#), "{body}");
    assert!(
        (Some(started)..Some(app.now())).contains(&monitor.health().loops[0].last_good_tick_at)
    );

    let (moved, ready) = match store {
        Store::Sqlite => ("moved", "blackops_ready"),
        Store::Postgres => ("blackops.moved", "ready"),
    };
    execute(&app, &format!("ALTER TABLE {moved} RENAME TO {ready}")).await;
    until("it is healthy again", async || status("/health").await == 200).await;
    worker.shutdown().await.unwrap();
    assert_eq!((status("/health").await, status("/other").await), (503, 404));

    let taken = monitor.serve(server.address()).await;
    assert!(matches!(taken, Err(RuntimeError::Configuration(text)) if text.contains("in use")));
}

async fn a_scheduler_reports_lateness_and_skips(store: Store) {
    let (app, _) = Desk::start(store, only!(Minutely)).await;
    let monitor = app.monitor();
    let skips = |why| format!("schedule_skips_total{{schedule='monitor.minutely',reason='{why}'}}");
    assert_eq!(sample(&monitor.metrics().await, &skips("overlap")), Some(0.0));
    app.advance(seconds(7));
    let scheduler = app.scheduler().start();
    let metrics = shows(&monitor, "healthy", 1.0).await;
    assert_eq!(sample(&metrics, "schedule_admitted_total"), Some(1.0));
    assert_eq!(sample(&metrics, "schedule_lateness_seconds_sum"), Some(7.0));
    app.advance(minutes(3));
    let tick = "last_good_tick_timestamp_seconds{loop='scheduler'}";
    let metrics = shows(&monitor, tick, app.now().timestamp() as f64).await;
    assert_eq!(
        ["misfire", "overlap"].map(|why| sample(&metrics, &skips(why))),
        [Some(2.0), Some(1.0)]
    );

    execute(&app, "DROP TABLE blackops.leases").await;
    app.advance(minutes(10));
    until("it comes round", async || monitor.health().live).await;
    assert!(!monitor.health().healthy);
    scheduler.shutdown().await.unwrap();
}

async fn a_loop_that_has_died_counts_until_it_is_replaced(store: Store) {
    let (app, _) = Desk::start(store, only!(Minutely)).await;
    let (monitor, _worker, scheduler) =
        (app.monitor(), app.worker().start(), app.scheduler().start());
    let both = async || monitor.health().healthy && monitor.health().loops.len() == 2;
    until("both are healthy", both).await;
    crash(scheduler).await;
    assert!(!monitor.health().healthy && !monitor.health().live);
    let _scheduler = app.scheduler().start();
    until("both are healthy again", both).await;
}

#[tokio::test]
async fn an_application_can_mount_the_routes() {
    let (app, _) = Desk::start(Store::Sqlite, only!(Mail)).await;
    let router = axum::Router::new().nest("/jobs", app.monitor().router());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());
    assert_eq!(sample(&get(address, "/jobs/metrics").await.1, "database_up"), Some(1.0));
}

async fn a_snooze_is_no_failure(store: Store) {
    let (app, _) = Desk::start(store, only!(Mail)).await;
    let monitor = app.monitor();
    app.enqueue::<Mail>(Act::Snooze.job(1)).await.unwrap();
    app.run_worker().await.unwrap();
    let snoozed = "attempts_total{type='monitor.mail',state='retry_scheduled'}";
    let metrics = shows(&monitor, snoozed, 1.0).await;
    assert!(!metrics.contains("attempt_failures_total"), "{metrics}");
}

async fn an_idle_queue_has_series_only_if_the_code_names_it(store: Store) {
    let (app, _) = Desk::start(store, only!(Mail)).await;
    let monitor = app.monitor();
    app.enqueue::<Mail>(job(1)).await.unwrap();
    app.enqueue::<Mail>(job(2)).queue("tenant").await.unwrap();
    shows(&monitor, "queue_operations{queue='tenant',state='due'}", 1.0).await;
    app.run_worker().await.unwrap();
    let metrics = shows(&monitor, "queue_operations{queue='mail',state='due'}", 0.0).await;
    assert!(!metrics.contains("tenant"), "{metrics}");
    app.pause_queue("tenant").await.unwrap();
    shows(&monitor, "queue_paused{queue='tenant'}", 1.0).await;
}
