//! What goes on while another transaction holds its locks.

use blackops::State::{Accepted, Cancelled, Completed, Queued};
use blackops::prelude::*;
use blackops::{Database, Runtime, State, limit};
use sqlx::{Connection, PgConnection, SqliteConnection};

use crate::engine::script::{Gate, Move, Script};
use crate::process::harness::{Site, until};
use crate::support::Store;

scripted! {
    #[operation("locks.line")]
    #[schedulable(overlap = "queue")]
    #[deferred]
    struct Line;

    #[operation("locks.limited")]
    #[deferred]
    #[limit(concurrency = 1)]
    struct Limited;

    #[operation("locks.guarded")]
    #[schedulable]
    #[authorize(Gate)]
    struct Guarded;
}

on_both_stores!(a_claim_is_dropped_when_the_callers_transaction_deletes_its_schedule);

const SELDOM: &str = "0 0 29 2 *";

async fn start(store: Store) -> (Site, Runtime, Script) {
    let (site, script) = (Site::with_own_database(store), Script::default());
    site.migrate().await;
    let app = only!(Line, Limited, Guarded).provide(script.clone());
    let app = app.scheduled_actor_provider(script.clone());
    let runtime = app.connect(Database::from_url(&site.url).unwrap()).await.unwrap();
    (site, runtime, script)
}

/// Makes a schedule with one slot accepted, and another behind it.
async fn form_line(runtime: &Runtime, key: &str) {
    let made = runtime.create_schedule::<Line>(key, SELDOM, ()).await.unwrap();
    for _ in 0..2 {
        runtime.trigger_schedule(&made.name).await.unwrap();
    }
}

async fn states(runtime: &Runtime, name: &str) -> Vec<State> {
    runtime.schedule_history(name, 9).await.unwrap().iter().rev().map(|it| it.state).collect()
}

/// Whoever holds the gate may be waiting for the lines, which would be a deadlock.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_worker_that_advances_a_line_commits_before_it_waits_for_a_gate() {
    let (site, runtime, script) = start(Store::Postgres).await;
    form_line(&runtime, "a").await;
    script.handler.plan([Move::Hold]);
    let worker = runtime.worker().concurrency(1).start();
    script.handler.called(1).await;
    runtime.enqueue::<Limited>(()).await.unwrap();

    let mut connection = PgConnection::connect(&site.url).await.unwrap();
    let mut tx = connection.begin().await.unwrap();
    sqlx::query("LOCK TABLE blackops.gates IN EXCLUSIVE MODE").execute(&mut *tx).await.unwrap();
    script.handler.release();
    until("the first has ended", async || states(&runtime, "locks.line:a").await[0] == Completed)
        .await;
    tx.commit().await.unwrap();
    script.handler.called(3).await;
    worker.shutdown().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_deletion_in_the_callers_transaction_holds_up_no_other_line() {
    let (site, runtime, _) = start(Store::Postgres).await;
    form_line(&runtime, "a").await;
    // With two waiting, one is still in line when the other has been cancelled.
    runtime.trigger_schedule("locks.line:a").await.unwrap();
    let mut connection = PgConnection::connect(&site.url).await.unwrap();
    let mut tx = connection.begin().await.unwrap();
    runtime.delete_schedule::<Line>("a").within(&mut tx).await.unwrap();

    form_line(&runtime, "b").await;
    assert_eq!(states(&runtime, "locks.line:b").await, [Accepted, Queued]);
    tx.commit().await.unwrap();
    assert_eq!(states(&runtime, "locks.line:a").await, [Accepted, Cancelled, Cancelled]);
}

async fn a_claim_is_dropped_when_the_callers_transaction_deletes_its_schedule(store: Store) {
    const STATES: &str = "SELECT state FROM blackops.schedule_occurrences";
    let (site, runtime, script) = start(store).await;
    runtime.create_schedule::<Guarded>("a", SELDOM, ()).await.unwrap();
    script.provider.plan([Move::Hold]);
    let trigger = runtime.scheduler().trigger("locks.guarded:a");
    script.provider.called(1).await;
    macro_rules! on {
        ($connection:ty) => {{
            let mut connection = <$connection>::connect(&site.url).await.unwrap();
            let mut tx = connection.begin().await.unwrap();
            runtime.delete_schedule::<Guarded>("a").within(&mut tx).await.unwrap();
            tx.commit().await.unwrap();
        }};
    }
    match store {
        Store::Sqlite => on!(SqliteConnection),
        Store::Postgres => on!(PgConnection),
    }
    assert_eq!(site.sql(STATES).await, [["claimed"]], "the deletion does not lock it");
    script.provider.release();
    assert!(trigger.await.is_err(), "there is no schedule left to explain");
    assert!(site.sql(STATES).await.is_empty() && script.handler.calls().is_empty());
}
