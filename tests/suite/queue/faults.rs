//! PostgreSQL and the network misbehaving.
#![cfg(feature = "postgres")]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use blackops::testing::TestApp;
use blackops::{Client, Database, ExecutionContext, Handler, Runtime, State, deferred, operation};
use chrono::Utc;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool, Postgres};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::desk::{Act, Address, Desk, count, execute, job, reaches};
use crate::process::harness::until;
use crate::support::{Store, postgres_url, seconds};

jobs! {
    #[operation("queue.faults.plain")]
    #[deferred]
    struct Plain;
}

/// A process on the database's own clock.
async fn connect(app: &TestApp, desk: &Desk, database: Database) -> Runtime {
    only!(Plain).provide(desk.clone()).connect(Address::of(app).place(database)).await.unwrap()
}

fn server() -> PgConnectOptions {
    postgres_url().parse().unwrap()
}

/// When a connection goes silent: once it has carried `request`, then `reply`, and then `more` replies.
#[derive(Clone, Copy)]
struct Cue {
    request: &'static str,
    reply: &'static str,
    more: usize,
}

/// Starts a proxy to the test's server. Gives its port, and the count of connections gone silent.
async fn proxy(cue: Cue) -> (u16, Arc<AtomicUsize>) {
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, silenced) = (proxy.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let counted = silenced.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = proxy.accept().await {
            tokio::spawn(relay(client, cue, counted.clone()));
        }
    });
    (port, silenced)
}

async fn relay(mut client: TcpStream, cue: Cue, silenced: Arc<AtomicUsize>) -> std::io::Result<()> {
    let mut server = TcpStream::connect((server().get_host(), server().get_port())).await?;
    let (mut up, mut down, mut asked, mut replies) = (vec![0; 1 << 16], vec![0; 1 << 16], false, 0);
    let has = |bytes: &[u8], text: &str| bytes.windows(text.len()).any(|it| it == text.as_bytes());
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    while replies <= cue.more {
        tokio::select! {
            read = client.read(&mut up) => {
                let bytes @ [_, ..] = &up[..read?] else { return Ok(()) };
                asked |= has(bytes, cue.request);
                server.write_all(bytes).await?;
            }
            read = server.read(&mut down) => {
                let bytes @ [_, ..] = &down[..read?] else { return Ok(()) };
                client.write_all(bytes).await?;
                replies += usize::from(replies > 0 || asked && has(bytes, cue.reply));
            }
        }
    }
    silenced.fetch_add(1, SeqCst);
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
}

#[operation("queue.faults.transactional")]
#[deferred(max_attempts = 1)]
struct Transactional;

impl Handler for Transactional {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, (): (), context: &ExecutionContext) -> blackops::Result<()> {
        context.transaction::<Postgres>().await?.execute("SELECT 'a handler'").await?;
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn silent_connections_do_not_use_up_the_pool_of_handlers() {
    // More than the pool has go silent as they return to it, and then one as it rests there.
    for (more, jobs) in [(0, 12), (2, 2)] {
        let app = Store::Postgres.start(only!(Transactional)).await;
        let (port, silenced) = proxy(Cue { request: "a handler", reply: "COMMIT\0", more }).await;
        let database = Database::from_url(server().port(port).to_url_lossy().as_str()).unwrap();
        let runtime =
            only!(Transactional).connect(Address::of(&app).place(database)).await.unwrap();
        let _worker = runtime.worker().start();
        for done in 1..=jobs {
            let handle = runtime.enqueue::<Transactional>(()).await.unwrap();
            reaches(&app, handle.id(), State::Completed).await;
            until("its connection is silent", async || silenced.load(SeqCst) == done).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_statement_that_another_client_prepared_gets_the_hint_about_poolers() {
    let (app, _desk) = Desk::start(Store::Postgres, only!(Plain)).await;
    let mut connection = server().statement_cache_capacity(100).connect().await.unwrap();
    let mut tx = connection.begin().await.unwrap();
    tx.execute("PREPARE sqlx_s_1 AS SELECT 1").await.unwrap();
    let refused = app.enqueue::<Plain>(job(1)).within(&mut tx).await.unwrap_err();
    assert!(refused.to_string().contains("statement-cache-capacity=0"), "{refused}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_silent_listener_loses_no_work_and_is_replaced() {
    let (app, desk) = Desk::start(Store::Postgres, only!(Plain)).await;
    let (port, listens) = proxy(Cue { request: "LISTEN ", reply: "LISTEN\0", more: 0 }).await;
    let database = Database::from_pool(PgPool::connect_lazy_with(server().port(port))).unwrap();
    let _worker = connect(&app, &desk, database).await.worker().start();
    until("it listens", async || listens.load(SeqCst) == 1).await;

    let producer = connect(&app, &desk, Database::from_url(&postgres_url()).unwrap()).await;
    for number in 0..3 {
        let handle = producer.enqueue::<Plain>(job(number)).await.unwrap();
        reaches(&app, handle.id(), State::Completed).await;
    }
    assert_eq!(listens.load(SeqCst), 1, "polling found them");
    until("it listens again", async || listens.load(SeqCst) == 2).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn connections_to_a_read_only_server_are_replaced() {
    let (app, desk) = Desk::start(Store::Postgres, only!(Plain)).await;
    let read_only = server().options([("default_transaction_read_only", "on")]);
    let pool = PgPool::connect_lazy_with(read_only);
    let runtime = connect(&app, &desk, Database::from_pool(pool.clone()).unwrap()).await;
    let waiting = app.enqueue::<Plain>(job(1)).run_at(Utc::now()).await.unwrap();
    let _worker = runtime.worker().start();
    let refused = runtime.enqueue::<Plain>(job(2)).await.unwrap_err();
    assert!(refused.to_string().contains("25006"), "{refused}");
    assert_eq!(runtime.queues().await.unwrap()[0].due, 1, "reads leave connections in the pool");

    // From here on, new connections can write and the open ones still cannot.
    pool.set_connect_options(server());
    reaches(&app, waiting.id(), State::Completed).await;
    assert_eq!(runtime.enqueue::<Plain>(job(3)).await.unwrap().outcome().await.unwrap(), 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_claim_of_one_takes_one_whatever_the_statistics_say() {
    let (app, desk) = Desk::start(Store::Postgres, only!(Plain)).await;
    app.enqueue::<Plain>(Act::Hold.job(0)).await.unwrap();
    execute(&app, "ANALYZE blackops.ready, blackops.operations, blackops.lanes").await;
    app.enqueue_many::<Plain>((1..500).map(job)).await.unwrap();
    let _worker = app.worker().concurrency(1).start();
    desk.started(1).await;
    assert_eq!(count(&app, "blackops.ready").await, 499);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_old_snapshot_stops_no_work() {
    let (app, _desk) = Desk::start(Store::Postgres, only!(Plain)).await;
    let mut old = PgConnection::connect(&postgres_url()).await.unwrap();
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM blackops.ready";
    sqlx::raw_sql(Address::of(&app).sql(begin)).execute(&mut old).await.unwrap();
    for _ in 0..3 {
        app.enqueue_many::<Plain>((0..1000).map(job)).await.unwrap();
        assert_eq!(app.run_worker().await.unwrap().completed, 1000);
        let purged = app.purge(blackops::Retention::new().completed(seconds(0)), false).await;
        assert_eq!(purged.unwrap().operations, 1000);
    }
    old.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_transaction_spans_a_handler_and_polling_alone_finds_work() {
    let (app, desk) = Desk::start(Store::Postgres, only!(Plain)).await;
    let address = Address::of(&app);
    let name = address.schema.as_deref().unwrap();
    // Another name for the same server, so that no news is passed inside this process.
    let pool = PgPool::connect_lazy_with(server().host("localhost").application_name(name));
    let quiet = Database::from_pool(pool).unwrap().notifications(false);
    let _worker = connect(&app, &desk, quiet).await.worker().start();
    until("it is listed", async || count(&app, "blackops.workers").await == 1).await;

    let database = address.place(Database::from_url(&postgres_url()).unwrap());
    let producer = Client::connect(database.notifications(false)).await.unwrap();
    producer.enqueue::<Plain>(Act::Hold.job(1)).await.unwrap();
    desk.started(1).await;
    let ours = format!("pg_stat_activity WHERE application_name = '{name}'");
    assert_eq!(count(&app, &format!("{ours} AND query LIKE 'LISTEN%'")).await, 0);
    let open = format!("{ours} AND xact_start IS NOT NULL");
    until("no transaction is open", async || count(&app, &open).await == 0).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn notifications_are_optional_merged_and_not_in_the_callers_transaction() {
    let (app, _desk) = Desk::start(Store::Postgres, only!(Plain)).await;
    let address = Address::of(&app);
    let channel = address.schema.as_deref().unwrap();
    let mut listener = sqlx::postgres::PgListener::connect(&postgres_url()).await.unwrap();
    listener.listen(channel).await.unwrap();
    let mut caller = PgConnection::connect(&postgres_url()).await.unwrap();
    let pid = sqlx::query_scalar::<_, i32>("SELECT pg_backend_pid()").fetch_one(&mut caller);
    let pid = pid.await.unwrap().cast_unsigned();

    for notifies in [false, true] {
        let database = address.place(Database::from_url(&postgres_url()).unwrap());
        let client = Client::connect(database.notifications(notifies)).await.unwrap();
        let mut tx = caller.begin().await.unwrap();
        client.enqueue::<Plain>(job(0)).within(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        let enqueues = (0..640).map(|number| client.enqueue::<Plain>(job(number)).into_future());
        futures_util::future::try_join_all(enqueues).await.unwrap();
        client.close().await;

        // Notifications come in the order of their commits.
        execute(&app, &format!("NOTIFY {channel}, 'end'")).await;
        let mut senders = Vec::new();
        while let Some(it) = Some(listener.recv().await.unwrap()).filter(|it| it.payload() != "end")
        {
            senders.push(it.process_id());
        }
        let expected = if notifies { 1..64 } else { 0..1 };
        assert!(expected.contains(&senders.len()) && !senders.contains(&pid), "{senders:?}");
    }
}
