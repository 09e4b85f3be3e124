//! Exact counts, whose time grows with what they count. A page waits a moment for a new one, and
//! otherwise shows the last while the count goes on.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blackops_core::error::Fallible;
use blackops_core::operator::{DeadLetters, QueueInfo, Series};
use blackops_core::rules::tally::Period;
use blackops_core::scheduler::ScheduleSummary;
use tokio::sync::{Mutex, Semaphore, watch};

use super::visit::Visit;

/// How long a page waits for something that may take longer.
pub(super) const PATIENCE: Duration = Duration::from_millis(70);

/// A slow count rests this many times as long as it took, which bounds the database's load.
const REST: u32 = 10;

/// After its rest, a count is shown for this much longer. An older one would mislead.
const SHOWN_FOR: Duration = Duration::from_secs(60);

/// There may be very many run-time schedules.
const MOST_SCHEDULES: usize = 1000;

/// Workers in the same process need the other connections.
static COUNTERS: Semaphore = Semaphore::const_new(3);

#[derive(Default)]
pub(super) struct Counts {
    queues: Slow<(), Vec<QueueInfo>>,
    dead_letters: Slow<(), Vec<DeadLetters>>,
    schedules: Slow<(), Vec<ScheduleSummary>>,
    backlog: Slow<(Period, Option<String>), Series<u64>>,
}

impl Visit {
    pub(super) async fn counted_queues(&self) -> Fallible<Option<Counted<Vec<QueueInfo>>>> {
        let client = self.runtime().client();
        self.shared.counts.queues.get((), async move { client.queues().await }).await
    }

    pub(super) async fn dead_letters(&self) -> Fallible<Option<Counted<Vec<DeadLetters>>>> {
        let client = self.runtime().client();
        self.shared.counts.dead_letters.get((), async move { client.dead_letters().await }).await
    }

    /// Every declared schedule, and the first of the others.
    pub(super) async fn schedules(&self) -> Fallible<Option<Counted<Vec<ScheduleSummary>>>> {
        let runtime = self.runtime().clone();
        let read = async move {
            let first = runtime.schedule_page(None, MOST_SCHEDULES).await?;
            if first.next.is_none() {
                return Ok(first.schedules);
            }
            let made = first.schedules.into_iter().filter(|schedule| !schedule.declared);
            Ok(runtime.schedules().await?.into_iter().chain(made).collect())
        };
        self.shared.counts.schedules.get((), read).await
    }

    pub(super) async fn backlog(
        &self,
        queue: Option<&str>,
    ) -> Fallible<Option<Counted<Series<u64>>>> {
        let (client, period, queue) =
            (self.runtime().client(), self.period(), queue.map(String::from));
        let key = (period, queue.clone());
        self.shared
            .counts
            .backlog
            .get(key, async move { client.backlog(period, queue).await })
            .await
    }
}

pub(super) struct Counted<T> {
    pub value: Arc<T>,
    /// `None` if it was counted for this page.
    pub age: Option<Duration>,
}

struct Count<T> {
    result: Fallible<Arc<T>>,
    began: Instant,
    took: Duration,
}

struct Slot<T> {
    last: watch::Sender<Option<Count<T>>>,
    counting: Arc<Mutex<()>>,
}

struct Slow<K, T>(Mutex<HashMap<K, Arc<Slot<T>>>>);

impl<K, T> Default for Slow<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, T: Send + Sync + 'static> Slow<K, T> {
    /// `None` until there is a recent count.
    async fn get(
        &self,
        key: K,
        count: impl Future<Output = Fallible<T>> + Send + 'static,
    ) -> Fallible<Option<Counted<T>>> {
        let asked = Instant::now();
        let new = || Arc::new(Slot { last: watch::Sender::new(None), counting: Arc::default() });
        let slot = self.0.lock().await.entry(key).or_insert_with(new).clone();
        let mut last = slot.last.subscribe();
        let rest = |count: &Count<T>| {
            if count.took > PATIENCE { count.took * REST } else { Duration::ZERO }
        };
        let is_resting = last.borrow().as_ref().is_some_and(|it| it.began.elapsed() < rest(it));
        if !is_resting {
            if let Ok(counting) = slot.counting.clone().try_lock_owned() {
                tokio::spawn(async move {
                    let (_permit, began) = (COUNTERS.acquire().await, Instant::now());
                    let result = count.await.map(Arc::new);
                    drop(counting);
                    slot.last.send_replace(Some(Count { result, began, took: began.elapsed() }));
                });
            }
            let _ = tokio::time::timeout(PATIENCE, last.changed()).await;
        }
        let is_recent = |count: &&Count<T>| count.began.elapsed() < rest(count) + SHOWN_FOR;
        let counted = |count: &Count<T>| {
            let age = (count.began < asked).then(|| count.began.elapsed());
            Ok(Counted { value: count.result.clone()?, age })
        };
        last.borrow().as_ref().filter(is_recent).map(counted).transpose()
    }
}
