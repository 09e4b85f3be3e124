//! The limits that the manual states, through the library. `queue::sizes` has those of a value.

use std::time::Duration;

use blackops::prelude::*;
use blackops::workflow::join_all;
use blackops::{Database, Filter, RuntimeError, State, TraceContext};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

use crate::process::harness::until;
use crate::queue::desk::{Desk, assert_refused, count, execute, job, state, stored};
use crate::support::{Store, minutes, seconds};
use crate::workflow::probe::{Go, Ping, Probe, finish, waiting_for};

/// Values that never end, so that only a limit that stops the writing can refuse them.
#[derive(Deserialize)]
enum Endless {
    Long,
    Deep,
}

impl Serialize for Endless {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut items = to.serialize_seq(None)?;
        loop {
            match self {
                Self::Long => items.serialize_element(&"x".repeat(1000))?,
                Self::Deep => items.serialize_element(self)?,
            }
        }
    }
}

#[operation("limits.endless")]
#[deferred]
struct Swallow;

impl Handler for Swallow {
    type Value = Endless;
    type Outcome = ();

    async fn handle(&self, _: Endless, _: &ExecutionContext) -> blackops::Result<()> {
        Ok(())
    }
}

#[operation("limits.wordy")]
#[deferred(max_attempts = 1)]
struct Wordy;

impl Handler for Wordy {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<()> {
        Err("é".repeat(1 << 20).into())
    }
}

jobs! {
    #[operation("limits.plain")]
    #[deferred]
    struct Plain;
}

workflows! {
    #[workflow]
    #[operation("limits.hoarder")]
    fn Hoarder(probe, flow, _: ()) -> () {
        for _ in 0..31 {
            probe.step(&flow, "small").await?;
        }
        flow.signal::<Go>().await?;
        flow.step("large", |_| async { Ok("x".repeat(7 << 20)) }).await?;
        probe.step(&flow, "within").await?;
        flow.step("large", |_| async { Ok("x".repeat(1 << 20)) }).await?;
        probe.step(&flow, "beyond").await.map(drop)
    }

    #[workflow]
    #[operation("limits.reader")]
    fn Reader(_, flow, _: ()) -> u32 {
        let first = flow.signal::<Ping>().await?.0;
        flow.signal::<Go>().await?;
        Ok(first)
    }

    #[workflow]
    #[operation("limits.fan")]
    fn Fan(probe, flow, _: ()) -> usize {
        Ok(join_all((0..1200).map(|_| probe.held(&flow, "blade"))).await.len())
    }

    #[workflow]
    #[operation("limits.oversized")]
    fn Oversized(_, flow, _: ()) -> () {
        flow.step("endless", |_| async { Ok(Endless::Long) }).await.map(drop)
    }
}

#[signal("limits.endless")]
#[derive(Serialize, Deserialize)]
struct Flood(Endless);

#[signal("limits.bulky")]
#[derive(Serialize, Deserialize)]
struct Bulky(String);

on_both_stores!(
    an_endless_value_is_refused_at_the_limit,
    each_number_and_name_is_refused_just_past_its_limit,
    an_error_is_cut_at_16_kib,
    a_history_of_over_256_mib_parks_the_run,
    the_10001st_unread_signal_is_refused_until_one_is_read,
    unread_signals_are_refused_past_64_mib,
    only_1000_steps_run_at_once,
);

async fn an_endless_value_is_refused_at_the_limit(store: Store) {
    let (app, _) = Probe::start(store, only!(Swallow, Oversized)).await;
    assert_refused(app.enqueue::<Swallow>(Endless::Long).await, "8 MiB");
    assert_refused(app.enqueue::<Swallow>(Endless::Deep).await, "100 levels");
    assert_eq!(stored(&app).await, 0);

    let run = app.start::<Oversized>(()).await.unwrap();
    assert_refused(app.signal(run.id(), Flood(Endless::Long)).await, "8 MiB");
    let end = finish(&app, &run).await;
    assert!(matches!(&end, Err(WorkflowError::Failed(text)) if text.contains("8 MiB")), "{end:?}");
}

async fn each_number_and_name_is_refused_just_past_its_limit(store: Store) {
    let (app, _) = Desk::start(store, only!(Plain)).await;
    let plain = || app.enqueue::<Plain>(job(1));
    let century = minutes(100 * 365 * 24 * 60);
    assert_refused(plain().queue("q".repeat(129)).await, "128");
    assert_refused(plain().max_attempts(1_000_001).await, "1000000");
    assert_refused(plain().delay(century + seconds(1)).await, "100 years");
    assert_refused(app.search(Filter::new(), 10_001).await, "10000");
    assert_eq!(stored(&app).await, 0);
    let utmost = plain().queue("q".repeat(128)).max_attempts(1_000_000).max_backoff(century);
    utmost.backoff(century).timeout(century).await.unwrap();
    plain().delay(century).await.unwrap();

    let day = minutes(24 * 60);
    let worker = || app.worker().until_idle();
    for wrong in [worker().concurrency(100_001), worker().lease(day + Duration::from_nanos(1))] {
        assert!(matches!(wrong.start().await, Err(RuntimeError::Configuration(_))));
    }
    assert_eq!(worker().concurrency(100_000).lease(day).start().await.unwrap().completed, 1);
}

#[test]
fn settings_are_refused_just_past_their_limits() {
    let database = || Database::sqlite("unused.db");
    assert!(
        database().schema(&"s".repeat(63)).is_ok() && database().schema(&"s".repeat(64)).is_err()
    );
    assert!(
        database().namespace(&"n".repeat(128)).is_ok()
            && database().namespace(&"n".repeat(129)).is_err()
    );
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let kept =
        |bytes| TraceContext::new(parent, Some(&"a".repeat(bytes))).unwrap().tracestate().is_some();
    assert!(kept(512) && !kept(513));
}

async fn an_error_is_cut_at_16_kib(store: Store) {
    let app = store.start(only!(Wordy)).await;
    let inspection = app.perform::<Wordy>(()).await.unwrap();
    assert!(inspection.reveal().errors[0].1 == "é".repeat(8 << 10) + "…");
}

async fn a_history_of_over_256_mib_parks_the_run(store: Store) {
    let (app, probe) = Probe::start(store, only!(Hoarder)).await;
    let run = app.start::<Hoarder>(()).await.unwrap();
    app.run_worker().await.unwrap();
    // Writing 248 MiB of JSON takes minutes in a build without optimizations.
    let text = match store {
        Store::Sqlite => "hex(zeroblob(4194304))",
        Store::Postgres => "repeat('0', 8388608)",
    };
    let inflate = format!(
        "UPDATE blackops.history SET fact = replace(fact, 'small', {text}) WHERE name = 'small'"
    );
    execute(&app, &inflate).await;
    app.signal(run.id(), Go).await.unwrap();

    let next = probe.join(&app, only!(Hoarder)).await;
    assert_eq!(next.worker().until_idle().start().await.unwrap().parked, 1);
    assert!(waiting_for(&app, run.id()).await.contains("256 MiB"));
    assert_eq!((probe.count("within"), probe.count("beyond")), (1, 0));
}

async fn the_10001st_unread_signal_is_refused_until_one_is_read(store: Store) {
    let (app, _) = Probe::start(store, only!(Reader)).await;
    let run = app.start::<Reader>(()).await.unwrap();
    app.signal(run.id(), Ping(7)).await.unwrap();
    // Sent together, so the limit must also hold within one transaction.
    let sent = join_all((0..10_010).map(|_| app.signal(run.id(), Ping(8)).into_future())).await;
    assert_eq!(sent.iter().filter(|it| it.is_ok()).count(), 9999);
    assert_refused(app.signal(run.id(), Go).await, "10000 unread signals");
    assert_eq!(count(&app, "blackops.letters").await, 10_000);

    app.run_worker().await.unwrap();
    assert_eq!(state(&app, run.id()).await, State::Waiting);
    app.signal(run.id(), Go).await.unwrap();
    assert_eq!(finish(&app, &run).await, Ok(7));
}

async fn unread_signals_are_refused_past_64_mib(store: Store) {
    let (app, _) = Probe::start(store, only!(Reader)).await;
    let run = app.start::<Reader>(()).await.unwrap();
    let half_mib = || app.signal(run.id(), Bulky("x".repeat((1 << 19) - 2)));
    half_mib().await.unwrap();
    // Copies, since encoding them all would take a debug build long.
    let id = match store {
        Store::Sqlite => "printf('ffffffff-0000-7000-8000-%012d', n)",
        Store::Postgres => "('ffffffff-0000-7000-8000-' || lpad(n::text, 12, '0'))::uuid",
    };
    let copies = format!(
        "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 126)
         INSERT INTO blackops.letters (id, operation_id, sent_at, kind, name, data)
         SELECT {id}, operation_id, sent_at, kind, name, data FROM blackops.letters, copies"
    );
    execute(&app, &copies).await;
    half_mib().await.unwrap();
    assert_refused(app.signal(run.id(), Go).await, "64 MiB");
}

async fn only_1000_steps_run_at_once(store: Store) {
    let (app, probe) = Probe::start(store, only!(Fan)).await;
    let run = app.start::<Fan>(()).await.unwrap();
    let worker = app.worker().until_idle().start();
    until("1,000 steps start", async || probe.count("blade") >= 1000).await;
    // A round trip, in which any more would have started.
    assert_eq!(state(&app, run.id()).await, State::Running);
    assert_eq!(probe.count("blade"), 1000);
    probe.open("blade");
    worker.await.unwrap();
    assert_eq!(run.outcome().await.unwrap(), Ok(1200));
}
