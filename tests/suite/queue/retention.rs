//! Purging history.

use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::{Retention, State};

use super::desk::{Act, Desk, count, job, state, stored};
use crate::engine::script::{states, tick};
use crate::support::{Store, minutes};

jobs! {
    #[operation("queue.purge.plain")]
    #[deferred(max_attempts = 1)]
    struct Plain;

    #[scheduled_by(name = "queue.purge.minutely", cron = "* * * * *")]
    #[deferred]
    struct Minutely;
}

/// Enqueues a chain of so many more links, and at its end a job that is due in an hour.
#[operation("queue.purge.chain")]
#[deferred]
struct Chain;

impl Handler for Chain {
    type Value = u32;
    type Outcome = ();

    async fn handle(&self, links: u32, context: &ExecutionContext) -> blackops::Result<()> {
        match links {
            0 => drop(context.enqueue::<Plain>(job(0)).delay(minutes(60)).await?),
            _ => drop(context.enqueue::<Chain>(links - 1).await?),
        }
        Ok(())
    }
}

on_both_stores!(
    each_period_counts_from_the_end,
    nothing_unfinished_is_purged,
    causes_and_roots_of_unfinished_work_are_kept,
    keys_have_a_period_of_their_own,
    occurrences_go_and_their_slots_never_run_again,
    purges_work_in_batches_and_side_by_side,
);

fn all_after(period: u64) -> Retention {
    Retention::new().completed(minutes(period)).failed(minutes(period))
}

/// Gives the operations, keys and skips that went, having checked that a dry run agrees.
async fn purge(app: &TestApp, retention: Retention) -> [u64; 3] {
    let before = stored(app).await;
    let planned = app.purge(retention, true).await.unwrap();
    assert_eq!(stored(app).await, before);
    assert_eq!(app.purge(retention, false).await.unwrap(), planned);
    assert_eq!(stored(app).await, before - planned.operations as usize);
    [planned.operations, planned.keys, planned.skips]
}

async fn each_period_counts_from_the_end(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    let jobs = [Act::Pass, Act::Fail, Act::FailForGood, Act::Reject].map(|act| act.job(0));
    app.enqueue_many::<Plain>(jobs).await.unwrap();
    app.advance(minutes(1000));
    app.run_worker().await.unwrap();
    app.advance(minutes(10));
    assert_eq!(purge(&app, Retention::new()).await, [0; 3]);
    assert_eq!(purge(&app, all_after(11)).await, [0; 3]);
    assert_eq!(purge(&app, Retention::new().completed(minutes(10))).await, [1, 0, 0]);
    assert_eq!(purge(&app, Retention::new().failed(minutes(10))).await, [3, 0, 0]);
    assert_eq!(count(&app, "blackops.attempts").await, 0);
}

async fn nothing_unfinished_is_purged(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    app.enqueue_many::<Plain>([Act::Hold.job(1), Act::Snooze.job(2)]).await.unwrap();
    app.enqueue::<Plain>(job(3)).queue("unserved").idempotency_key("k").await.unwrap();
    let _worker = app.worker().queue("default").start();
    desk.started(2).await;
    app.advance(minutes(30));
    assert_eq!(purge(&app, all_after(0).keys(minutes(0))).await, [0; 3]);
}

async fn causes_and_roots_of_unfinished_work_are_kept(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Chain, Plain)).await;
    let root = app.perform::<Chain>(2).await.unwrap().id;
    let dead = app.perform::<Plain>(Act::Fail.job(1)).await.unwrap().id;
    app.retry(dead).await.unwrap();
    assert_eq!(purge(&app, all_after(0)).await, [1, 0, 0], "only the middle of the chain");
    assert_eq!(state(&app, root).await, State::Completed);
    app.run_for(minutes(60)).await.unwrap();
    assert_eq!(purge(&app, all_after(0)).await, [5, 0, 0]);
    assert_eq!(count(&app, "blackops.links").await + count(&app, "blackops.events").await, 0);
}

async fn keys_have_a_period_of_their_own(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    let enqueue = async || app.enqueue::<Plain>(job(1)).idempotency_key("k").await.unwrap().id();
    let first = enqueue().await;
    app.run_for(minutes(10)).await.unwrap();
    assert_eq!(purge(&app, all_after(1)).await, [0; 3], "the key keeps its operation");
    assert_eq!(purge(&app, all_after(1).keys(minutes(11))).await, [0; 3]);
    assert_eq!(enqueue().await, first);
    assert_eq!(purge(&app, Retention::new().keys(minutes(10))).await, [0, 1, 0]);
    assert_ne!(enqueue().await, first);
    assert_eq!(purge(&app, all_after(1)).await, [1, 0, 0]);
}

async fn occurrences_go_and_their_slots_never_run_again(store: Store) {
    let (app, desk) = Desk::start(store, only!(Minutely)).await;
    app.run_for(minutes(0)).await.unwrap();
    app.advance(minutes(3));
    assert_eq!(tick(&app).await, [1, 2, 0, 0]);
    assert_eq!(purge(&app, all_after(0)).await, [1, 0, 2]);
    assert_eq!(states(&app, "queue.purge.minutely").await, [State::Accepted]);
    app.run_worker().await.unwrap();
    assert_eq!(purge(&app, all_after(0)).await, [1, 0, 0]);
    assert_eq!((tick(&app).await, desk.starts().len()), ([0; 4], 2));
}

async fn purges_work_in_batches_and_side_by_side(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    app.enqueue_many::<Plain>((0..1100).map(job)).delay(minutes(1)).await.unwrap();
    app.enqueue_many::<Plain>((0..1200).map(job)).await.unwrap();
    app.run_worker().await.unwrap();
    let purge = || app.purge(all_after(0), false);
    let (one, other) = tokio::try_join!(purge(), purge()).unwrap();
    assert_eq!((one.operations + other.operations, stored(&app).await), (1200, 1100));
}
