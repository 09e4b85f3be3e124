//! What goes on while another transaction holds a lock.

use std::time::Duration;

use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::{OperationId, State};
use futures_util::future::{Either, join, select};
use sqlx::{Connection, PgConnection, SqliteConnection};

use super::probe::{Go, Probe, children, finish};
use crate::process::harness::until;
use crate::queue::desk::{Address, count, stored};
use crate::support::{Store, bounded, postgres_url};

workflows! {
    #[workflow]
    #[operation("flow.locks.listener")]
    fn Listener(_, flow, _: ()) -> () {
        flow.signal::<Go>().await.map(drop)
    }

    #[workflow]
    #[operation("flow.locks.parent")]
    fn Parent(_, flow, _: ()) -> () {
        flow.child::<Listener>(()).queue("paused").await
    }
}

async fn lock(app: &TestApp, connection: &mut PgConnection, id: OperationId) {
    let lock =
        format!("BEGIN; SELECT FROM blackops.operations WHERE id = '{id}' FOR UPDATE NOWAIT");
    sqlx::raw_sql(Address::of(app).sql(&lock)).execute(connection).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_run_that_is_locked_holds_up_only_its_own_signal() {
    bounded(async {
        let (app, _) = Probe::start(Store::Postgres, only!(Listener)).await;
        let (held, free) =
            (app.start::<Listener>(()).await.unwrap(), app.start::<Listener>(()).await.unwrap());
        let mut other = PgConnection::connect(&postgres_url()).await.unwrap();
        lock(&app, &mut other, held.id()).await;
        let [first, second] = [&held, &free].map(|run| app.signal(run.id(), Go).into_future());
        let Either::Right((sent, first)) = select(first, second).await else {
            panic!("the signal did not wait for the lock");
        };
        sent.unwrap();
        other.close().await.unwrap();
        first.await.unwrap();
        assert_eq!(count(&app, "blackops.letters").await, 2);
        assert_eq!((finish(&app, &held).await, finish(&app, &free).await), (Ok(()), Ok(())));
    })
    .await;
}

/// A settlement locks the parent first, since it is older, and may then want the child.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn a_cancellation_does_not_hold_a_child_while_it_waits_for_the_parent() {
    bounded(async {
        let (app, _) = Probe::start(Store::Postgres, only!(Parent, Listener)).await;
        app.pause_queue("paused").await.unwrap();
        let parent = app.start::<Parent>(()).await.unwrap();
        app.run_worker().await.unwrap();
        let child = children(&app, parent.id()).await[0];
        let mut other = PgConnection::connect(&postgres_url()).await.unwrap();
        lock(&app, &mut other, parent.id()).await;
        // Inside the transaction, or a pooler could answer from another session.
        let pid: i32 =
            sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut other).await.unwrap();
        let settle = async {
            let blocked = format!("pg_stat_activity WHERE {pid} = ANY (pg_blocking_pids(pid))");
            until("the cancellation waits", async || count(&app, &blocked).await > 0).await;
            lock(&app, &mut other, child).await;
            other.close().await.unwrap();
        };
        assert_eq!(join(app.cancel(child), settle).await.0.unwrap(), State::Cancelled);
        assert_eq!(finish(&app, &parent).await, Err(WorkflowError::Cancelled));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_write_whose_caller_gave_up_waiting_for_sqlite_is_not_made() {
    bounded(async {
        let (app, _) = Probe::start(Store::Sqlite, only!(Listener)).await;
        let run = app.start::<Listener>(()).await.unwrap();
        let mut other = SqliteConnection::connect(&Address::of(&app).url).await.unwrap();
        sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut other).await.unwrap();
        let writes = async {
            let start = || app.start::<Listener>(());
            tokio::join!(app.signal(run.id(), Go), app.cancel(run.id()), start(), start().id("a"))
        };
        assert!(tokio::time::timeout(Duration::from_millis(200), writes).await.is_err());
        other.close().await.unwrap();

        // Each of these is written after the one of its kind that was given up.
        app.signal(run.id(), Go).await.unwrap();
        app.start::<Listener>(()).id("b").await.unwrap();
        app.cancel(app.start::<Listener>(()).await.unwrap().id()).await.unwrap();
        assert_eq!((count(&app, "blackops.letters").await, stored(&app).await), (1, 3));
        assert_eq!(finish(&app, &run).await, Ok(()));
    })
    .await;
}
