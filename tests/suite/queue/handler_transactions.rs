//! A handler's writes, committed with its completion.

use std::sync::{Arc, OnceLock};

use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::{Database, Result, State};
use sqlx::{Postgres, Sqlite};

use super::desk::{Act, Address, Desk, Job, count, execute, job, reaches, state, stored};
use crate::engine::script::ending;
use crate::process::harness::until;
use crate::support::{Store, bounded, seconds};

jobs! {
    #[operation("queue.effects.child")]
    #[deferred(queue = "children")]
    struct Child;
}

type Place = Arc<OnceLock<Address>>;

/// Writes a row and enqueues two children, and only then does what its job says.
#[operation("queue.effects.write")]
#[deferred(max_attempts = 2, backoff = "0s")]
#[limit(key = tenant, concurrency = 3)]
struct Write(Desk, Place);

impl Handler for Write {
    type Value = Job;
    type Outcome = u32;

    async fn handle(&self, value: Job, context: &ExecutionContext) -> Result<u32> {
        let address = self.1.get().unwrap();
        let insert = address.sql("INSERT INTO blackops.effects VALUES (1)");
        macro_rules! write_on {
            ($backend:ty, $other:ty) => {{
                assert!(context.transaction::<$other>().await.is_err());
                let mut tx = context.transaction::<$backend>().await?;
                sqlx::query(insert).execute(&mut *tx).await?;
                assert!(context.enqueue::<Child>(job(0)).await.is_err(), "it is in use");
                context.enqueue::<Child>(job(0)).within(&mut tx).await?;
                if value.tenant == "careless" {
                    sqlx::query("SELECT nonsense").execute(&mut *tx).await.unwrap_err();
                    return Ok(0);
                }
            }};
        }
        match address.schema {
            Some(_) => write_on!(Postgres, Sqlite),
            None => write_on!(Sqlite, Postgres),
        }
        context.enqueue::<Child>(job(0)).await?;
        self.0.perform(value, context).await
    }
}

on_both_stores!(
    effects_happen_once_however_many_attempts,
    every_failure_rolls_back,
    a_time_out_rolls_back,
    the_application_pool_of_one_is_enough,
);

async fn start(store: Store) -> (TestApp, Desk, Place) {
    let place = Place::default();
    let (app, desk) = Desk::start(store, only!(Write).provide(place.clone())).await;
    place.get_or_init(|| Address::of(&app));
    execute(&app, "CREATE TABLE blackops.effects (id bigint)").await;
    (app, desk, place)
}

async fn effects(app: &TestApp) -> i64 {
    count(app, "blackops.effects").await
}

async fn effects_happen_once_however_many_attempts(store: Store) {
    let (app, desk, place) = start(store).await;
    let other = desk.join(&app, only!(Write).provide(place)).await;
    let jobs = (0..30).map(|number| Act::FailOnce.of(&(number % 5).to_string(), number));
    app.enqueue_many::<Write>(jobs).await.unwrap();
    let (ours, theirs) = tokio::join!(app.run_worker(), other.worker().until_idle().start());
    assert_eq!(ours.unwrap().completed + theirs.unwrap().completed, 30);
    assert_eq!((desk.starts().len(), effects(&app).await, stored(&app).await), (60, 30, 90));
}

async fn every_failure_rolls_back(store: Store) {
    let (app, desk, _) = start(store).await;
    let jobs = [Act::Fail, Act::FailForGood, Act::Reject, Act::Snooze].map(|act| act.job(0));
    app.enqueue_many::<Write>(jobs).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!((desk.starts().len(), effects(&app).await, stored(&app).await), (5, 0, 4));
}

async fn a_time_out_rolls_back(store: Store) {
    let (app, desk, _) = start(store).await;
    let held = app.enqueue::<Write>(Act::Hold.job(1)).timeout(seconds(4)).max_attempts(1);
    let id = held.await.unwrap().id();
    let _worker = app.worker().start();
    desk.started(1).await;
    app.advance(seconds(4));
    reaches(&app, id, State::DeadLettered).await;
    assert_eq!((effects(&app).await, stored(&app).await), (0, 1));
}

async fn the_application_pool_of_one_is_enough(store: Store) {
    let (app, desk, place) = start(store).await;
    let database = with_pool!(&app, 1, |pool| Database::from_pool(pool)).unwrap();
    let pooled = only!(Write).provide(desk).provide(place);
    let runtime = pooled.connect(Address::of(&app).place(database)).await.unwrap();
    runtime.enqueue_many::<Write>((0..10).map(job)).await.unwrap();
    assert_eq!(runtime.worker().until_idle().start().await.unwrap().completed, 10);
    assert_eq!(effects(&app).await, 10);
}

/// On SQLite nobody could take the lease meanwhile, because the transaction holds the write lock.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_lost_lease_fences_the_writes() {
    bounded(async {
        let (app, desk, place) = start(Store::Postgres).await;
        let handle = app.enqueue::<Write>(Act::Hold.job(1)).await.unwrap();
        let slow = app.worker().concurrency(1).start();
        desk.started(1).await;

        app.advance(seconds(31));
        let other_desk = Desk::default();
        other_desk.release(1);
        let other = other_desk.join(&app, only!(Write).provide(place)).await;
        assert_eq!(other.worker().until_idle().start().await.unwrap().completed, 1);
        desk.release(1);
        assert_eq!(slow.shutdown().await.unwrap().completed, 0);
        assert_eq!(handle.outcome().await.unwrap(), 1);
        assert_eq!((effects(&app).await, stored(&app).await), (1, 3));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn an_aborted_transaction_is_no_completion() {
    let (app, _desk, _) = start(Store::Postgres).await;
    let id = app.enqueue::<Write>(Act::Pass.of("careless", 1)).await.unwrap().id();
    app.run_worker().await.unwrap();
    assert_eq!((state(&app, id).await, effects(&app).await), (State::DeadLettered, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_sqlite_write_lock_is_held_for_five_seconds_at_most() {
    let (app, desk, _) = start(Store::Sqlite).await;
    let id = app.enqueue::<Write>(Act::Hold.job(1)).max_attempts(1).await.unwrap().id();
    let _worker = app.worker().start();
    desk.started(1).await;
    app.advance(seconds(4));
    assert_eq!(state(&app, id).await, State::Running);
    until("the attempt ends", async || {
        app.advance(seconds(1));
        state(&app, id).await.has_ended()
    })
    .await;
    let operation = app.inspect(id).await.unwrap();
    assert_eq!(ending(&operation), (State::DeadLettered, 1, Some("timeout")));
    assert!(operation.reveal().errors[0].1.contains("write lock"));
    assert_eq!(effects(&app).await, 0);
}

/// On the real clock, because renewals go by it.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_long_sqlite_transaction_costs_no_live_worker_its_lease() {
    let (app, desk, place) = start(Store::Sqlite).await;
    let connect = async |app_of: App| {
        let database = Database::from_url(&Address::of(&app).url).unwrap();
        app_of.provide(desk.clone()).provide(place.clone()).connect(database).await.unwrap()
    };
    let (bystander, writer) = (connect(only!(Child)).await, connect(only!(Write)).await);
    let held = bystander.enqueue::<Child>(Act::Hold.job(1)).queue("held").await.unwrap();
    let _bystander = bystander.worker().queue("held").lease(seconds(1)).start();
    desk.started(1).await;
    let long = writer.enqueue::<Write>(Act::Hold.job(2)).await.unwrap();
    let _writer = writer.worker().start();
    desk.started(2).await;

    let expired =
        "blackops.leases WHERE expires_at < strftime('%Y-%m-%dT%H:%M:%f', 'now', '-1 seconds')";
    until("the lease looks expired", async || count(&app, expired).await > 0).await;
    desk.release(2);
    long.outcome().await.unwrap();
    until("it is renewed or taken", async || count(&app, expired).await == 0).await;
    desk.release(1);
    held.outcome().await.unwrap();
    assert_eq!(desk.starts(), [1, 2]);
}
