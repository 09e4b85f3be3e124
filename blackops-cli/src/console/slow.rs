//! Exact counts, whose time grows with what they count. A page waits a moment for a new one, and
//! otherwise shows the last while the count goes on.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blackops_core::error::Fallible;
use tokio::sync::{Mutex, Semaphore, watch};

/// How long a page waits for something that may take longer.
pub(super) const PATIENCE: Duration = Duration::from_millis(70);

/// A slow count rests this many times as long as it took, which bounds the database's load.
const REST: u32 = 10;

/// After a failure it rests no longer than this, so that a recovery soon shows.
const LONGEST_REST_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// After its rest, a count is shown for this much longer. An older one would mislead.
const SHOWN_FOR: Duration = Duration::from_secs(60);

/// Workers in the same process need the other connections.
static COUNTERS: Semaphore = Semaphore::const_new(3);

pub(super) struct Counted<T> {
    pub value: Arc<T>,
    /// `None` if it was counted for this page.
    pub age: Option<Duration>,
}

struct Count<T> {
    /// `None` if it failed.
    value: Option<Arc<T>>,
    began: Instant,
    took: Duration,
}

impl<T> Count<T> {
    /// From its beginning until the next may begin.
    fn period(&self) -> Duration {
        match self.value {
            _ if self.took <= PATIENCE => Duration::ZERO,
            Some(_) => self.took * REST,
            None => (self.took * REST).min(self.took + LONGEST_REST_AFTER_FAILURE),
        }
    }
}

struct Slot<T> {
    last: watch::Sender<Option<Count<T>>>,
    counting: Arc<Mutex<()>>,
}

pub(super) struct Slow<K, T>(Mutex<HashMap<K, Arc<Slot<T>>>>);

impl<K, T> Default for Slow<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, T: Send + Sync + 'static> Slow<K, T> {
    /// `None` until there is a recent count. One that fails is logged, and the page does without.
    pub(super) async fn get(
        &self,
        key: K,
        count: impl Future<Output = Fallible<T>> + Send + 'static,
    ) -> Option<Counted<T>> {
        let asked = Instant::now();
        let new = || Arc::new(Slot { last: watch::Sender::new(None), counting: Arc::default() });
        let slot = self.0.lock().await.entry(key).or_insert_with(new).clone();
        let mut last = slot.last.subscribe();
        let is_resting = last.borrow().as_ref().is_some_and(|it| it.began.elapsed() < it.period());
        if !is_resting {
            if let Ok(counting) = slot.counting.clone().try_lock_owned() {
                tokio::spawn(async move {
                    let (_permit, began) = (COUNTERS.acquire().await, Instant::now());
                    let result = count.await.inspect_err(|error| {
                        tracing::warn!(target: "blackops", "the console could not count: {error}");
                    });
                    let value = result.ok().map(Arc::new);
                    drop(counting);
                    slot.last.send_replace(Some(Count { value, began, took: began.elapsed() }));
                });
            }
            let _ = tokio::time::timeout(PATIENCE, last.changed()).await;
        }
        let is_recent = |count: &&Count<T>| count.began.elapsed() < count.period() + SHOWN_FOR;
        let counted = |count: &Count<T>| {
            let age = (count.began < asked).then(|| count.began.elapsed());
            Some(Counted { value: count.value.clone()?, age })
        };
        last.borrow().as_ref().filter(is_recent).and_then(counted)
    }
}
