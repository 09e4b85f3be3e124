//! When leases are renewed. Renewal follows real time, so these run on the database's own clock.

use blackops::State::{Completed, DeadLettered};
use blackops::testing::TestApp;
use blackops::{Database, Runtime, deferred, operation};

use super::desk::{Address, count, execute, reaches};
use crate::engine::script::{Move, Script};
use crate::process::harness::until;
use crate::support::{Store, postgres_url, seconds};

scripted! {
    #[operation("queue.renewals.once")]
    #[deferred(max_attempts = 1)]
    struct Once;
}

on_both_stores!(a_lease_is_renewed_while_the_application_has_drained_its_pool);

async fn connect(app: &TestApp, script: &Script, database: Database) -> Runtime {
    only!(Once).provide(script.clone()).connect(Address::of(app).place(database)).await.unwrap()
}

async fn a_lease_is_renewed_while_the_application_has_drained_its_pool(store: Store) {
    let (app, script) = Script::start(store, only!(Once)).await;
    script.handler.plan([Move::Hold]);
    with_pool!(&app, 1, |pool| {
        let runtime = connect(&app, &script, Database::from_pool(pool.clone()).unwrap()).await;
        let _worker = runtime.worker().lease(seconds(2)).start();
        let _only_connection = pool.acquire().await.unwrap();
        let job = runtime.enqueue::<Once>(()).await.unwrap();
        script.handler.called(1).await;

        execute(&app, "CREATE TABLE blackops.first AS SELECT * FROM blackops.leases").await;
        let renewed = "blackops.leases l JOIN blackops.first f USING (id)
                       WHERE l.expires_at > f.expires_at";
        until("it is renewed", async || count(&app, renewed).await == 1).await;
        script.handler.release();
        job.outcome().await.unwrap();
    });
}

/// Only PostgreSQL has a trigger that fires for a statement that finds no row.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
async fn renewal_ends_with_a_success_a_panic_and_a_time_out() {
    const COUNT_RENEWALS: &str = "
        CREATE TABLE blackops.renewals ();
        CREATE FUNCTION blackops.note() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO blackops.renewals DEFAULT VALUES; RETURN NULL; END $$;
        CREATE TRIGGER note AFTER UPDATE OF expires_at ON blackops.leases
            EXECUTE FUNCTION blackops.note()";
    let (app, script) = Script::start(Store::Postgres, only!(Once)).await;
    execute(&app, COUNT_RENEWALS).await;
    let runtime = connect(&app, &script, Database::from_url(&postgres_url()).unwrap()).await;
    let _worker = runtime.worker().lease(seconds(2)).start();
    script.handler.plan([Move::Pass, Move::Panic("as planned"), Move::Hold]);
    for end in [Completed, DeadLettered, DeadLettered] {
        let job = runtime.enqueue::<Once>(()).timeout(seconds(2)).await.unwrap();
        reaches(&runtime, job.id(), end).await;
    }
    let renewals = count(&app, "blackops.renewals").await;
    assert!(renewals > 0, "the attempt that hung was renewed");

    // Time for four more. One may have been on its way.
    tokio::time::sleep(seconds(3)).await;
    assert!(count(&app, "blackops.renewals").await <= renewals + 1);
    assert_eq!(count(&app, "blackops.leases").await, 0);
}
