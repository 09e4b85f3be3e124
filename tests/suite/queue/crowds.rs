//! Many producers beside a live worker, which is where the fast paths meet.

use blackops::prelude::*;
use blackops::{Client, Event, Filter, State};
use futures_util::future::join_all;

use crate::support::{Store, minutes};

on_both_stores!(
    every_job_runs_once_with_notifications,
    every_job_runs_once_without_notifications,
    a_job_handed_to_an_idle_worker_has_the_usual_journal_and_obeys_a_pause,
    a_large_batch_is_stored_like_a_small_one,
);

#[operation("queue.crowds.double")]
#[deferred]
struct Double;

impl Handler for Double {
    type Value = u32;
    type Outcome = u32;

    async fn handle(&self, value: u32, context: &ExecutionContext) -> blackops::Result<u32> {
        Ok(value * 2 * context.attempt())
    }
}

/// The clock stands still, so a job that is claimed and not started would never come back.
async fn crowd(store: Store, notifications: bool) {
    let app = store.start(App::new().only::<Double>()).await;
    let worker = app.worker().concurrency(16).start();
    let producers = (0..64).map(async |producer| {
        let client = Client::connect(app.database().notifications(notifications)).await.unwrap();
        let mut ids = Vec::new();
        for value in producer * 20..(producer + 1) * 20 {
            ids.push(client.enqueue::<Double>(value).await.unwrap().id());
        }
        client.close().await;
        ids
    });
    let ids = join_all(producers).await.concat();
    let outcomes = ids.iter().map(async |id| app.handle::<Double>(*id).outcome().await.unwrap());
    assert_eq!(join_all(outcomes).await, (0..64 * 20).map(|it| it * 2).collect::<Vec<_>>());
    assert_eq!(worker.shutdown().await.unwrap().completed, 64 * 20);
}

async fn every_job_runs_once_with_notifications(store: Store) {
    crowd(store, true).await;
}

async fn every_job_runs_once_without_notifications(store: Store) {
    crowd(store, false).await;
}

async fn a_job_handed_to_an_idle_worker_has_the_usual_journal_and_obeys_a_pause(store: Store) {
    use Event::*;
    let app = store.start(App::new().only::<Double>()).await;
    let worker = app.worker().start();
    // The first makes the lane known to the worker. The others find it idle.
    for value in 0..5 {
        let job = app.enqueue::<Double>(value).await.unwrap();
        assert_eq!(job.outcome().await.unwrap(), value * 2);
        let events = app.inspect(job.id()).await.unwrap().events();
        assert_eq!(events, [Received, Accepted, AttemptStarted, AttemptSucceeded, Completed]);
    }
    app.pause_queue("default").await.unwrap();
    let held = app.enqueue::<Double>(21).await.unwrap();
    assert_eq!(app.inspect(held.id()).await.unwrap().state, State::Accepted);
    app.resume_queue("default").await.unwrap();
    assert_eq!(held.outcome().await.unwrap(), 42);
    assert_eq!(worker.shutdown().await.unwrap().completed, 6);
}

async fn a_large_batch_is_stored_like_a_small_one(store: Store) {
    let app = store.start(App::new().only::<Double>()).await;
    let batch =
        app.enqueue_many::<Double>(0..1500).delay(minutes(5)).actor(Actor::new("7", "user"));
    let jobs = batch.await.unwrap();
    let received = app.inspect(jobs[0].id()).await.unwrap().timeline[0].occurred_at;
    assert_eq!(received, app.now());
    assert_eq!(app.cancel(jobs[7].id()).await.unwrap(), State::Cancelled);
    assert_eq!(app.run_worker().await.unwrap().completed, 0);

    app.advance(minutes(5));
    assert_eq!(app.run_worker().await.unwrap().completed, 1499);
    assert_eq!(jobs[1499].outcome().await.unwrap(), 2998);
    let waiting = app.search(Filter::new().state(State::Accepted), 1).await.unwrap();
    assert!(waiting.operations.is_empty());
}
