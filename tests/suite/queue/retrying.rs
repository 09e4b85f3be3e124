//! An operator's retries.

use blackops::State::{Completed, DeadLettered, Failed, SkippedOverlap};
use blackops::{Event, Filter, RuntimeError, deferred, operation, scheduled_by};

use super::desk::{Act, Desk, assert_refused, job, stored};
use crate::engine::script::{Move, Script, history, states, tick};
use crate::support::{Store, minutes};

jobs! {
    #[operation("queue.retry.once")]
    #[deferred(max_attempts = 1)]
    struct Once;

    #[operation("queue.retry.inline")]
    struct Inline;
}

scripted! {
    #[scheduled_by(name = "queue.retry.minutely", cron = "* * * * *")]
    #[deferred(max_attempts = 1)]
    struct Minutely;

    #[scheduled_by(name = "queue.retry.daily", cron = "0 0 * * *")]
    struct Daily;
}

on_both_stores!(
    a_retry_is_a_new_operation_made_once,
    only_failures_are_retried,
    dead_letters_are_retried_in_bulk,
    a_retry_keeps_its_slot_and_blocks_overlap,
    the_scheduler_runs_an_inline_retry,
);

async fn a_retry_is_a_new_operation_made_once(store: Store) {
    let (app, desk) = Desk::start(store, only!(Once)).await;
    let old = app.enqueue::<Once>(Act::Fail.job(1)).queue("mail").await.unwrap().id();
    app.run_worker().await.unwrap();
    let (new, again) = tokio::try_join!(app.retry(old), app.retry(old)).unwrap();
    assert_eq!(new, again);
    app.run_worker().await.unwrap();
    let third = app.inspect(app.retry(new).await.unwrap()).await.unwrap();
    assert_eq!((third.correlation_id, third.causation_id), (old, Some(new)));
    assert_eq!((third.queue.as_deref(), desk.starts()), (Some("mail"), vec![1, 1]));

    let old = app.inspect(old).await.unwrap();
    let last = old.timeline.last().unwrap();
    assert_eq!((old.state, last.event, last.retried_as), (DeadLettered, Event::Retried, Some(new)));
}

async fn only_failures_are_retried(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Once, Inline)).await;
    for act in [Act::Pass, Act::Reject, Act::Snooze] {
        let id = app.perform::<Once>(act.job(1)).await.unwrap().id;
        assert_refused(app.retry(id).await, "has not failed");
    }
    let inline = app.perform::<Inline>(Act::Fail.job(1)).await.unwrap().id;
    assert_refused(app.retry(inline).await, "is inline");
    let unknown = "01900000-0000-7000-8000-000000000000".parse().unwrap();
    assert!(matches!(app.retry(unknown).await, Err(RuntimeError::NotFound(_))));

    let cancelled = app.enqueue::<Once>(job(2)).delay(minutes(9)).await.unwrap().id();
    app.cancel(cancelled).await.unwrap();
    let retry = app.handle::<Once>(app.retry(cancelled).await.unwrap());
    app.run_worker().await.unwrap();
    assert_eq!(retry.outcome().await.unwrap(), 2);
}

async fn dead_letters_are_retried_in_bulk(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Once)).await;
    let dead = app.enqueue_many::<Once>((0..450).map(|n| Act::Fail.job(n))).await.unwrap();
    app.enqueue::<Once>(Act::Fail.job(0)).queue("other").await.unwrap();
    app.enqueue::<Once>(Act::FailForGood.job(0)).await.unwrap();
    app.run_worker().await.unwrap();
    app.retry(dead[7].id()).await.unwrap();

    for (dry_run, counts, total) in
        [(true, (449, 1), 453), (false, (449, 1), 902), (false, (0, 450), 902)]
    {
        let done = app.retry_dead_letters(Filter::new().queue("default"), dry_run).await.unwrap();
        assert_eq!(((done.retried, done.already_retried), stored(&app).await), (counts, total));
    }
    assert_refused(app.retry_dead_letters(Filter::new().state(Failed), true).await, "dead letters");
}

async fn a_retry_keeps_its_slot_and_blocks_overlap(store: Store) {
    let (app, script) = Script::start(store, only!(Minutely)).await;
    script.handler.plan([Move::Fail("no")]);
    app.run_for(minutes(0)).await.unwrap();
    let old = script.handler.called(1).await;
    let new = app.retry(old.id).await.unwrap();
    app.advance(minutes(1));
    assert_eq!(tick(&app).await, [0, 0, 1, 0]);
    assert_eq!(history(&app, "queue.retry.minutely").await[1].blocked_by, Some(new));

    app.run_for(minutes(1)).await.unwrap();
    let retry = script.handler.called(2).await;
    assert_eq!((retry.id, retry.causation_id, retry.schedule), (new, Some(old.id), old.schedule));
    assert_eq!(states(&app, "queue.retry.minutely").await, [Completed, SkippedOverlap, Completed]);
}

async fn the_scheduler_runs_an_inline_retry(store: Store) {
    let (app, script) = Script::start(store, only!(Daily)).await;
    script.handler.plan([Move::Fail("no")]);
    assert_eq!(tick(&app).await, [0, 0, 0, 1]);
    let new = app.retry(script.handler.called(1).await.id).await.unwrap();
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(script.handler.called(2).await.id, new);
    assert_eq!(states(&app, "queue.retry.daily").await, [Completed]);
}
