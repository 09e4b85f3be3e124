//! Random work, failures, crashes and cancellations, with every limit checked against a ledger.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use blackops::prelude::*;
use blackops::testing::crash;
use blackops::{Event, Limit, OperationId, Result};
use futures_util::future::{join_all, try_join_all};

use super::desk::{Act, Job, count};
use crate::support::{Store, seconds};

/// What the handlers saw, by type and tenant.
#[derive(Default)]
struct Book {
    running: HashMap<String, u32>,
    peaks: HashMap<String, u32>,
    numbers: HashMap<String, Vec<u32>>,
}

#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<Book>>);

/// An attempt's entry, closed however it ends.
struct Entry<'a>(&'a Ledger, String);

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        *self.0.0.lock().unwrap().running.get_mut(&self.1).unwrap() -= 1;
    }
}

impl Ledger {
    fn open(&self, account: String, number: u32) -> Entry<'_> {
        let book = &mut *self.0.lock().unwrap();
        let running = book.running.entry(account.clone()).or_default();
        *running += 1;
        let peak = book.peaks.entry(account.clone()).or_default();
        *peak = (*running).max(*peak);
        book.numbers.entry(account.clone()).or_default().push(number);
        Entry(self, account)
    }
}

macro_rules! recorded {
    ($($(#[$($attribute:tt)*])+ struct $name:ident;)+) => {$(
        $(#[$($attribute)*])+
        struct $name(Ledger);

        impl Handler for $name {
            type Value = Job;
            type Outcome = ();

            async fn handle(&self, job: Job, context: &ExecutionContext) -> Result<()> {
                let _entry = self.0.open(format!("{} {}", stringify!($name), job.tenant), job.number);
                // Work of uneven length, so that attempts overlap in many ways.
                tokio::time::sleep(Duration::from_millis((job.number % 4).into())).await;
                if job.act == Act::Fail || job.act == Act::FailOnce && context.attempt() == 1 {
                    Err("as planned")?;
                }
                Ok(())
            }
        }
    )+};
}

recorded! {
    #[operation("queue.ledger.pair")]
    #[deferred(max_attempts = 3)]
    #[limit(key = tenant, concurrency = 2)]
    struct Pair;

    #[operation("queue.ledger.paced")]
    #[deferred(max_attempts = 3)]
    #[limit(key = tenant, concurrency = 2, rate = "3/10s")]
    struct Paced;

    #[operation("queue.ledger.serial")]
    #[deferred(max_attempts = 3)]
    #[limit(key = tenant, ordered)]
    struct Serial;

    #[operation("queue.ledger.narrow")]
    #[deferred(queue = "narrow", max_attempts = 3)]
    struct Narrow;

    #[operation("queue.ledger.line")]
    #[deferred(queue = "line", max_attempts = 3)]
    #[limit(rate = "4/10s")]
    struct Line;
}

on_both_stores!(limits_hold_and_nothing_is_left_waiting);

async fn limits_hold_and_nothing_is_left_waiting(store: Store) {
    let seed = std::env::var("BLACKOPS_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let ledger = Ledger::default();
    let application = || only!(Pair, Paced, Serial, Narrow, Line).provide(ledger.clone());
    let app = store.start(application()).await;
    let fleet = try_join_all((0..3).map(|_| application().connect(app.database()))).await.unwrap();
    app.limit_queue("narrow", Limit::none().concurrency(3).rate(5, seconds(10))).await.unwrap();
    app.limit_queue("line", Limit::none().ordered()).await.unwrap();
    let work =
        || try_join_all(fleet.iter().map(|it| it.worker().concurrency(4).until_idle().start()));

    let mut all = Vec::<(String, OperationId)>::new();
    for round in 0..8 {
        for _ in 0..30 {
            let kind = random.choice(["Pair", "Paced", "Serial", "Narrow", "Line"]).unwrap();
            let by_key = !matches!(kind, "Narrow" | "Line");
            let tenant = if by_key { random.choice(["a", "b"]).unwrap() } else { "" };
            let act = random.choice([Act::Pass, Act::Pass, Act::FailOnce, Act::Fail]).unwrap();
            let (job, priority) = (act.of(tenant, all.len() as u32), random.i8(0..2));
            macro_rules! enqueue {
                ($($name:ident)+) => {
                    match kind {
                        $(stringify!($name) => app.enqueue::<$name>(job).priority(priority).await.unwrap().id(),)+
                        _ => unreachable!(),
                    }
                };
            }
            all.push((format!("{kind} {tenant}"), enqueue!(Pair Paced Serial Narrow Line)));
        }
        if round % 3 == 1 {
            let doomed = app.worker().start();
            tokio::time::sleep(Duration::from_millis(random.u64(5..40))).await;
            crash(doomed).await;
            app.advance(seconds(31));
        }
        let victims = (0..5).map(|_| app.cancel(all[random.usize(all.len() - 30..all.len())].1));
        tokio::try_join!(work(), try_join_all(victims)).unwrap();
        app.advance(seconds(random.u64(1..8)));
    }
    let mut rounds = 0;
    while count(&app, "blackops.ready").await > 0 {
        app.advance(seconds(5));
        work().await.unwrap();
        rounds += 1;
        assert!(rounds < 200, "the queue does not drain");
    }
    assert_eq!(count(&app, "blackops.tickets").await, 0);

    let mut starts = HashMap::<_, Vec<_>>::new();
    for ((account, _), found) in
        all.iter().zip(join_all(all.iter().map(|it| app.inspect(it.1))).await)
    {
        let operation = found.unwrap();
        assert!(operation.state.has_ended(), "{operation:?}");
        let started = operation.timeline.iter().filter(|it| it.event == Event::AttemptStarted);
        starts.entry(account).or_default().extend(started.map(|it| it.occurred_at));
    }
    let book = ledger.0.lock().unwrap();
    assert_eq!(book.peaks.len(), 8);
    for (account, mut times) in starts {
        let (concurrency, rate) = match account.split(' ').next().unwrap() {
            "Pair" => (2, None),
            "Paced" => (2, Some(3)),
            "Serial" => (1, None),
            "Narrow" => (3, Some(5)),
            _ => (1, Some(4)),
        };
        assert!(book.peaks[account] <= concurrency, "{account}: {}", book.peaks[account]);
        let numbers = &book.numbers[account];
        assert!(concurrency > 1 || numbers.is_sorted(), "{account}: {numbers:?}");
        times.sort();
        let spaced =
            |rate: usize| times.windows(rate + 1).all(|it| it[0] + seconds(10) <= it[rate]);
        assert!(rate.is_none_or(spaced), "{account}: {times:?}");
    }
}
