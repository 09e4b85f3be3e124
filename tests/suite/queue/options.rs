//! What `#[deferred]` sets, what an enqueue overrides, and snoozing.

use std::time::Duration;

use blackops::{Event, State, deferred, operation};

use super::desk::{Act, Desk, assert_refused, count, job, reaches, state, stored};
use crate::engine::script::ending;
use crate::support::{Store, minutes, seconds, time};

jobs! {
    #[operation("queue.options.mail")]
    #[deferred(
        queue = "mail", priority = 5, max_attempts = 2, backoff = "10s", max_backoff = "1m",
        timeout = "30s"
    )]
    struct Mail;
}

on_both_stores!(
    an_enqueue_overrides_the_attribute,
    the_highest_priority_runs_first,
    nothing_runs_before_its_time,
    a_watchful_handler_sees_its_time_out,
    snoozing_spends_no_attempt,
    no_lease_outlives_its_attempts,
    bad_options_store_nothing,
);

async fn an_enqueue_overrides_the_attribute(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let usual = app.enqueue::<Mail>(Act::Fail.job(1)).await.unwrap().id();
    let special = app.enqueue::<Mail>(Act::Fail.job(2)).queue("bulk").max_attempts(3);
    let special = special.backoff(minutes(10)).max_backoff(minutes(10)).await.unwrap().id();
    app.run_for(minutes(7)).await.unwrap();
    assert_eq!(desk.sorted_starts(), [1, 1, 2]);
    app.run_for(minutes(13)).await.unwrap();
    for (id, queue, attempts) in [(usual, "mail", 2), (special, "bulk", 3)] {
        let operation = app.inspect(id).await.unwrap();
        assert_eq!(ending(&operation), (State::DeadLettered, attempts, Some("error")));
        assert_eq!(operation.queue.as_deref(), Some(queue));
    }
}

async fn the_highest_priority_runs_first(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    app.enqueue::<Mail>(job(5)).priority(i8::MIN).await.unwrap();
    app.enqueue::<Mail>(job(4)).priority(4).await.unwrap();
    app.enqueue_many::<Mail>([job(2), job(3)]).await.unwrap();
    app.enqueue::<Mail>(job(1)).priority(i8::MAX).await.unwrap();
    app.worker().concurrency(1).until_idle().start().await.unwrap();
    assert_eq!(desk.starts(), [1, 2, 3, 4, 5]);
}

async fn nothing_runs_before_its_time(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    app.enqueue::<Mail>(job(3)).run_at(app.now() + minutes(2)).await.unwrap();
    app.enqueue::<Mail>(job(2)).delay(minutes(1)).await.unwrap();
    app.enqueue::<Mail>(job(1)).run_at(time("1999-01-01T00:00:00Z")).await.unwrap();
    for (wait, starts) in [(59, 1), (1, 2), (59, 2), (1, 3)] {
        app.advance(seconds(wait));
        app.run_worker().await.unwrap();
        assert_eq!(desk.starts(), [1, 2, 3][..starts]);
    }
}

async fn a_watchful_handler_sees_its_time_out(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let usual = app.enqueue::<Mail>(Act::Hold.job(1)).await.unwrap().id();
    let short = app.enqueue::<Mail>(Act::Watch.job(2)).timeout(seconds(5)).await.unwrap().id();
    let _worker = app.worker().start();
    desk.started(2).await;
    app.advance(seconds(5));
    reaches(&app, short, State::RetryScheduled).await;
    let operation = app.inspect(short).await.unwrap();
    assert_eq!(ending(&operation).2, Some("timeout"));
    assert_eq!(operation.reveal().errors, [(1, "is_cancelled: true".into())]);
    assert_eq!(state(&app, usual).await, State::Running);
    app.advance(seconds(25));
    reaches(&app, usual, State::RetryScheduled).await;
}

async fn no_lease_outlives_its_attempts(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let jobs = [Act::Pass, Act::Fail, Act::Reject, Act::Hold].map(|act| act.job(0));
    let all = app.enqueue_many::<Mail>(jobs).max_attempts(1).await.unwrap();
    let _worker = app.worker().start();
    desk.started(4).await;
    app.advance(seconds(30));
    for handle in all {
        let _ = handle.outcome().await;
    }
    assert_eq!(count(&app, "blackops.leases").await, 0);
}

async fn snoozing_spends_no_attempt(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let id = app.enqueue::<Mail>(Act::Snooze.job(1)).max_attempts(1).await.unwrap().id();
    app.run_for(minutes(4)).await.unwrap();
    let snoozing = app.inspect(id).await.unwrap();
    assert_eq!(ending(&snoozing), (State::RetryScheduled, 0, Some("snoozed")));
    assert_eq!(desk.starts().len(), 5);
    desk.release(1);
    app.run_for(minutes(1)).await.unwrap();
    let done = app.inspect(id).await.unwrap();
    assert_eq!(ending(&done), (State::Completed, 1, None));
    assert!(!done.events().contains(&Event::AttemptFailed));
}

async fn bad_options_store_nothing(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Mail)).await;
    let mail = || app.enqueue::<Mail>(job(1));
    assert_refused(mail().queue("Mail Room").await, "invalid queue name");
    assert_refused(mail().max_attempts(0).await, "`max_attempts`");
    assert_refused(mail().timeout(Duration::ZERO).await, "`timeout`");
    assert_refused(mail().delay(Duration::MAX).await, "100 years");
    assert_refused(mail().backoff(Duration::MAX).await, "100 years");
    assert_refused(mail().run_at(chrono::DateTime::<chrono::Utc>::MAX_UTC).await, "`run_at`");
    assert_eq!(stored(&app).await, 0);
}
