//! Enqueueing in the caller's transaction.

use blackops::{Client, Database, RuntimeError, deferred, operation};
use futures_util::FutureExt;

use super::desk::{Address, Desk, assert_refused, count, execute, job, stored};
use crate::support::{Store, minutes};

jobs! {
    #[operation("queue.transactions.plain")]
    #[deferred]
    struct Plain;
}

on_both_stores!(
    an_operation_exists_only_after_the_commit,
    a_rollback_frees_the_key,
    a_drained_pool_stops_no_enqueue_and_no_worker,
    an_error_leaves_the_transaction_usable,
    a_cancelled_begin_leaves_no_transaction_behind,
);

async fn an_operation_exists_only_after_the_commit(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    with_pool!(&app, 1, |pool| {
        // The pool's only connection is in the transaction, so the enqueue must need no other.
        let database = Address::of(&app).place(Database::from_pool(pool.clone()).unwrap());
        let client = Client::connect(database).await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        client.enqueue::<Plain>(job(1)).within(&mut tx).await.unwrap();
        tx.rollback().await.unwrap();

        let mut tx = pool.begin().await.unwrap();
        let now = client.enqueue_many::<Plain>([job(2), job(3)]).run_at(app.now());
        now.within(&mut tx).await.unwrap();
        app.enqueue::<Plain>(job(4)).delay(minutes(1)).within(&mut tx).await.unwrap();
        assert_eq!(stored(&app).await, 0);
        tx.commit().await.unwrap();
    });
    app.run_worker().await.unwrap();
    assert_eq!(desk.sorted_starts(), [2, 3]);
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(desk.sorted_starts(), [2, 3, 4]);
}

async fn a_drained_pool_stops_no_enqueue_and_no_worker(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    with_pool!(&app, 1, |pool| {
        let _only_connection = pool.acquire().await.unwrap();
        let database = Address::of(&app).place(Database::from_pool(pool).unwrap());
        let runtime = only!(Plain).provide(desk).connect(database).await.unwrap();
        let _worker = runtime.worker().start();
        assert_eq!(runtime.enqueue::<Plain>(job(1)).await.unwrap().outcome().await.unwrap(), 1);
    });
}

async fn a_rollback_frees_the_key(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    let keyed = |number| app.enqueue::<Plain>(job(number)).idempotency_key("order-1");
    with_pool!(&app, 1, |pool| {
        let mut tx = pool.begin().await.unwrap();
        keyed(1).within(&mut tx).await.unwrap();
        tx.rollback().await.unwrap();

        let mut tx = pool.begin().await.unwrap();
        let first = keyed(2).within(&mut tx).await.unwrap().id();
        assert_eq!(keyed(2).within(&mut tx).await.unwrap().id(), first);
        tx.commit().await.unwrap();
        assert_eq!(keyed(2).await.unwrap().id(), first);
    });
    app.run_worker().await.unwrap();
    assert_eq!(desk.starts(), [2]);
}

async fn an_error_leaves_the_transaction_usable(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    execute(&app, "CREATE TABLE blackops.orders (id bigint)").await;
    app.enqueue::<Plain>(job(1)).idempotency_key("2").await.unwrap();
    let order = || Address::of(&app).sql("INSERT INTO blackops.orders VALUES (1)");
    with_pool!(&app, 1, |pool| {
        let mut tx = pool.begin().await.unwrap();
        sqlx::query(order()).execute(&mut *tx).await.unwrap();
        let many = app.enqueue_many::<Plain>([job(3), job(2)]);
        let clash = many.idempotency_keys(|job| job.number.to_string()).within(&mut tx).await;
        assert!(matches!(clash, Err(RuntimeError::KeyConflict { .. })), "{clash:?}");
        assert_refused(app.enqueue::<Plain>(job(4)).queue("").within(&mut tx).await, "queue");

        // The key that the failed enqueue had reserved is free again.
        app.enqueue::<Plain>(job(5)).idempotency_key("3").within(&mut tx).await.unwrap();
        sqlx::query(order()).execute(&mut *tx).await.unwrap();
        tx.commit().await.unwrap();
    });
    app.run_worker().await.unwrap();
    assert_eq!((desk.sorted_starts(), count(&app, "blackops.orders").await), (vec![1, 5], 2));
}

async fn a_cancelled_begin_leaves_no_transaction_behind(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    for round in 0..20 {
        // Each round gives up a little later, so that some do so during the `BEGIN`.
        let mut abandoned = Box::pin(app.pause_queue("other"));
        for _ in 0..round * 10 {
            if (&mut abandoned).now_or_never().is_some() {
                break;
            }
            tokio::task::yield_now().await;
        }
        drop(abandoned);
        app.limit_queue("default", blackops::Limit::none().concurrency(round + 1)).await.unwrap();
        let events = count(&app, "blackops.queue_events WHERE queue = 'default'").await;
        assert_eq!(events, i64::from(round) + 1);
    }
}

#[tokio::test]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_transaction_of_the_other_store_is_refused() {
    let (app, _desk) = Desk::start(Store::Postgres, only!(Plain)).await;
    let pool = sqlx::SqlitePool::connect("sqlite::memory:").await.unwrap();
    let mut tx = pool.begin().await.unwrap();
    let result = app.enqueue::<Plain>(job(1)).within(&mut tx).await;
    assert!(matches!(result, Err(RuntimeError::Configuration(_))), "{result:?}");
}
