//! Cancelling, wherever an operation is. `key_limits` has those that wait in line at a key.

use blackops::State::{Cancelled, Completed, Running};
use blackops::testing::crash;
use blackops::{Event, RuntimeError, State, deferred, limit, operation, scheduled_by};
use futures_util::future::{join_all, try_join_all};

use super::desk::{Act, Desk, count, job, reaches, state};
use crate::engine::script::{ending, history, states, tick};
use crate::support::{Store, minutes, seconds};

jobs! {
    #[operation("queue.cancel.plain")]
    #[deferred(backoff = "1m")]
    struct Plain;

    #[operation("queue.cancel.paced")]
    #[deferred]
    #[limit(rate = "1/m")]
    struct Paced;

    #[scheduled_by(name = "queue.cancel.minutely", cron = "* * * * *")]
    #[deferred]
    struct Minutely;
}

on_both_stores!(
    a_waiting_operation_is_cancelled_at_once,
    one_that_waits_for_a_rate_gives_up_its_turn,
    a_running_handler_is_stopped_and_not_retried,
    a_request_outlives_the_worker,
    a_suspect_is_cancelled_in_the_queue,
    an_ended_operation_stays_as_it_is,
    cancelling_races_with_workers,
    a_cancelled_occurrence_blocks_no_slot,
    cancellations_made_together_each_get_their_own_answer,
);

async fn a_waiting_operation_is_cancelled_at_once(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    app.pause_queue("paused").await.unwrap();
    let mut all = app.enqueue_many::<Plain>([Act::Fail.job(1), Act::Snooze.job(2)]).await.unwrap();
    all.push(app.enqueue::<Plain>(job(3)).delay(minutes(1)).await.unwrap());
    all.push(app.enqueue::<Plain>(job(4)).queue("paused").await.unwrap());
    app.run_worker().await.unwrap();
    all.push(app.enqueue::<Plain>(job(5)).await.unwrap());

    for (handle, attempts) in all.iter().zip([1, 0, 0, 0, 0]) {
        assert_eq!(app.cancel(handle.id()).await.unwrap(), Cancelled);
        let operation = app.inspect(handle.id()).await.unwrap();
        assert_eq!(ending(&operation), (Cancelled, attempts, Some("cancelled")));
        assert_eq!(operation.events().last(), Some(&Event::Cancelled));
        let outcome = handle.outcome().await;
        assert!(matches!(outcome, Err(RuntimeError::Ended { state: Cancelled, .. })));
    }
    app.resume_queue("paused").await.unwrap();
    app.run_for(minutes(5)).await.unwrap();
    assert_eq!(desk.sorted_starts(), [1, 2]);
}

async fn one_that_waits_for_a_rate_gives_up_its_turn(store: Store) {
    let (app, desk) = Desk::start(store, only!(Paced)).await;
    let all = app.enqueue_many::<Paced>((1..=3).map(job)).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(app.cancel(all[1].id()).await.unwrap(), Cancelled);
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(desk.starts(), [1, 3]);
}

async fn a_running_handler_is_stopped_and_not_retried(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    let jobs = [Act::Watch.job(1), Act::Hold.job(2), Act::Hold.job(3)];
    let all = app.enqueue_many::<Plain>(jobs).await.unwrap();
    let worker = desk.join(&app, only!(Plain)).await.worker().start();
    desk.started(3).await;
    for handle in &all[..2] {
        assert_eq!(app.cancel(handle.id()).await.unwrap(), Running);
        reaches(&app, handle.id(), Cancelled).await;
    }
    let watchful = app.inspect(all[0].id()).await.unwrap();
    assert_eq!(watchful.reveal().errors, [(1, "is_cancelled: true".into())]);
    assert!(watchful.events().contains(&Event::CancelRequested));
    desk.release(3);
    let report = worker.shutdown().await.unwrap();
    assert_eq!((report.cancelled, report.completed), (2, 1), "its neighbour goes on");
}

async fn a_request_outlives_the_worker(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    let id = app.enqueue::<Plain>(Act::Hold.job(1)).await.unwrap().id();
    let worker = app.worker().start();
    desk.started(1).await;
    crash(worker).await;
    assert_eq!(app.cancel(id).await.unwrap(), Running);
    app.advance(seconds(31));
    app.run_worker().await.unwrap();
    assert_eq!((state(&app, id).await, desk.starts()), (Cancelled, vec![1]));
}

async fn a_suspect_is_cancelled_in_the_queue(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    let id = app.enqueue::<Plain>(Act::Hold.job(1)).await.unwrap().id();
    let worker = app.worker().start();
    desk.started(1).await;
    crash(worker).await;
    app.advance(seconds(31));
    app.worker().queue("other").until_idle().start().await.unwrap();
    assert_eq!(app.cancel(id).await.unwrap(), Cancelled);
    assert_eq!(count(&app, "blackops.ready").await, 0);
}

async fn an_ended_operation_stays_as_it_is(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    let done = app.perform::<Plain>(job(1)).await.unwrap();
    assert_eq!(app.cancel(done.id).await.unwrap(), Completed);
    assert_eq!(app.inspect(done.id).await.unwrap().timeline, done.timeline);
    let unknown = "01900000-0000-7000-8000-000000000000".parse().unwrap();
    assert!(matches!(app.cancel(unknown).await, Err(RuntimeError::NotFound(_))));
}

async fn cancelling_races_with_workers(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    let jobs = (0..40).map(|number| Act::Fail.job(number));
    let all = app.enqueue_many::<Plain>(jobs).backoff(seconds(0)).max_attempts(1_000_000);
    let all = all.await.unwrap();
    let cancels = try_join_all(all.iter().chain(&all).map(|handle| app.cancel(handle.id())));
    tokio::try_join!(app.run_worker(), cancels).unwrap();
    assert_eq!(count(&app, "blackops.attempts WHERE state = 'cancelled'").await, 40);
}

async fn a_cancelled_occurrence_blocks_no_slot(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Minutely)).await;
    tick(&app).await;
    let id = history(&app, "queue.cancel.minutely").await[0].operation_id.unwrap();
    app.cancel(id).await.unwrap();
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(states(&app, "queue.cancel.minutely").await, [Cancelled, Completed]);
}

async fn cancellations_made_together_each_get_their_own_answer(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain, Paced)).await;
    let acts = [job(0), Act::Fail.job(1), Act::Hold.job(2)];
    let mut ids: Vec<_> =
        app.enqueue_many::<Plain>(acts).await.unwrap().iter().map(|it| it.id()).collect();
    ids.push(app.enqueue::<Plain>(job(3)).delay(minutes(1)).await.unwrap().id());
    ids.extend(app.enqueue_many::<Paced>((4..8).map(job)).await.unwrap().iter().map(|it| it.id()));
    let worker = app.worker().start();
    desk.started(4).await;
    for (index, state) in [(0, Completed), (1, State::RetryScheduled), (4, Completed)] {
        reaches(&app, ids[index], state).await;
    }
    ids.extend([ids[3], "0192f0c1-0000-7000-8000-000000000000".parse().unwrap()]);

    let mut answers = join_all(ids.iter().map(|id| app.cancel(*id))).await;
    assert!(matches!(answers.pop(), Some(Err(RuntimeError::NotFound(_)))));
    let answers: Vec<_> = answers.into_iter().map(Result::unwrap).collect();
    let expected = [
        Completed, Cancelled, Running, Cancelled, Completed, Cancelled, Cancelled, Cancelled,
        Cancelled,
    ];
    assert_eq!(answers, expected);
    reaches(&app, ids[2], Cancelled).await;
    worker.shutdown().await.unwrap();
    app.run_for(minutes(5)).await.unwrap();
    assert_eq!(desk.sorted_starts(), [0, 1, 2, 4]);
    for table in ["blackops.ready", "blackops.tickets"] {
        assert_eq!(count(&app, table).await, 0, "{table}");
    }
}
