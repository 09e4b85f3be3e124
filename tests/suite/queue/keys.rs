//! Idempotency keys.

use std::collections::{HashMap, HashSet};

use blackops::prelude::*;
use blackops::{Client, RuntimeError};
use futures_util::future::{join_all, try_join_all};

use super::desk::{Act, Desk, count, job, stored};
use crate::process::harness::until;
use crate::support::{Store, minutes, seconds};

jobs! {
    #[operation("queue.keys.charge")]
    #[deferred(max_attempts = 2)]
    struct Charge;

    #[operation("queue.keys.refund")]
    #[deferred]
    struct Refund;
}

#[operation("queue.keys.maps")]
#[deferred]
struct Maps;

impl Handler for Maps {
    type Value = Vec<HashMap<u32, u32>>;
    type Outcome = ();

    async fn handle(&self, _: Self::Value, _: &ExecutionContext) -> blackops::Result<()> {
        Ok(())
    }
}

on_both_stores!(
    concurrent_enqueues_make_one_operation,
    a_key_is_held_in_every_state,
    a_conflict_fails_only_its_own_enqueue,
    the_order_of_a_map_does_not_matter,
    many_values_each_have_a_key,
);

async fn concurrent_enqueues_make_one_operation(store: Store) {
    let (app, desk) = Desk::start(store, only!(Charge)).await;
    let clients = try_join_all((0..4).map(|_| Client::connect(app.database()))).await.unwrap();
    let enqueues = clients.iter().cycle().take(20);
    let enqueues = enqueues.map(|it| it.enqueue::<Charge>(job(1)).idempotency_key("k"));
    let handles = try_join_all(enqueues.map(IntoFuture::into_future)).await.unwrap();
    assert_eq!(handles.iter().map(|it| it.id()).collect::<HashSet<_>>().len(), 1);
    app.run_worker().await.unwrap();
    assert_eq!(desk.starts(), [1]);
}

async fn a_key_is_held_in_every_state(store: Store) {
    let (app, desk) = Desk::start(store, only!(Charge)).await;
    let enqueue = async |act: Act| {
        let key = format!("{act:?}\0");
        app.enqueue::<Charge>(act.job(1)).idempotency_key(key).await.unwrap().id()
    };
    let first = (enqueue(Act::Pass).await, enqueue(Act::Fail).await);
    for wait in [seconds(0), minutes(1)] {
        app.run_for(wait).await.unwrap();
        assert_eq!((enqueue(Act::Pass).await, enqueue(Act::Fail).await), first);
    }
    assert_eq!(desk.starts().len(), 3);
    app.retry(first.1).await.unwrap();
    assert_eq!(enqueue(Act::Fail).await, first.1, "a retry does not take the key");
}

async fn a_conflict_fails_only_its_own_enqueue(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Charge, Refund)).await;
    let first = app.enqueue::<Charge>(job(100)).idempotency_key("5").await.unwrap().id();
    let enqueue = |n: u32| app.enqueue::<Charge>(job(n)).idempotency_key(n.to_string());
    let results = join_all((0..10).map(|number| enqueue(number).into_future())).await;
    assert!(matches!(results[5], Err(RuntimeError::KeyConflict { existing }) if existing == first));
    assert_eq!(results.iter().flatten().count(), 9);
    app.enqueue::<Refund>(job(5)).idempotency_key("5").await.expect("each type has its own keys");
    assert_eq!(stored(&app).await, 11);
}

async fn the_order_of_a_map_does_not_matter(store: Store) {
    let app = store.start(only!(Maps)).await;
    for _ in 0..5 {
        let map = (0..50).map(|number| (number, number)).collect();
        app.enqueue::<Maps>(vec![map]).idempotency_key("k").await.unwrap();
    }
    assert_eq!(stored(&app).await, 1);
}

async fn many_values_each_have_a_key(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Charge)).await;
    let enqueue = async |numbers: &[u32]| {
        let many = app.enqueue_many::<Charge>(numbers.iter().copied().map(job));
        let handles = many.idempotency_keys(|job| (job.number % 10).to_string()).await?;
        Ok::<Vec<_>, RuntimeError>(handles.iter().map(|it| it.id()).collect())
    };
    let first = enqueue(&[1, 2, 1]).await.unwrap();
    assert_eq!(first[0], first[2]);
    assert_eq!(enqueue(&[3, 2]).await.unwrap()[1], first[1]);
    assert!(matches!(enqueue(&[4, 12]).await, Err(RuntimeError::KeyConflict { .. })));
    assert_eq!((stored(&app).await, count(&app, "blackops.keys").await), (3, 3));
}

/// On SQLite an open transaction holds up every writer, whatever it has written.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_key_in_an_open_transaction_stalls_only_its_rivals() {
    let (app, _desk) = Desk::start(Store::Postgres, only!(Charge)).await;
    let keyed = |key: &str| app.enqueue::<Charge>(job(1)).idempotency_key(key);
    let pool = sqlx::PgPool::connect(&crate::support::postgres_url()).await.unwrap();
    let mut tx = pool.begin().await.unwrap();
    let pid: i32 = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut *tx).await.unwrap();
    let first = keyed("held").within(&mut tx).await.unwrap().id();

    // More rivals than the client has connections.
    let rivals = try_join_all((0..20).map(|_| keyed("held").into_future()));
    let others = async {
        keyed("in the same batch").await.unwrap();
        let waiting = format!(
            "pg_stat_activity WHERE {pid} = ANY (pg_blocking_pids(pid))
             AND query_start < now() - interval '300 ms'"
        );
        until("the rivals wait", async || count(&app, &waiting).await > 0).await;
        keyed("free").await.unwrap();
        app.enqueue::<Charge>(job(2)).await.unwrap();
        tx.commit().await.unwrap();
    };
    let both = tokio::time::timeout(seconds(25), async { tokio::join!(rivals, others) });
    let (rivals, ()) = both.await.expect("the others were stalled");
    assert!(rivals.unwrap().iter().all(|rival| rival.id() == first));
    assert_eq!(stored(&app).await, 4);
}
