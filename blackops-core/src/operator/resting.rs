//! A count whose time grows with what it counts. It runs in the background and rests between runs,
//! so that asking for it often does not load the database.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Semaphore, watch};

use crate::error::Fallible;

pub struct Pace {
    /// A count that takes no longer than this needs no rest.
    pub quick: Duration,
    /// Any other runs for at most one part in this many of the time.
    pub duty: u32,
    /// So that a recovery soon shows.
    pub longest_rest_after_failure: Duration,
    /// A permit for each count that may run at once.
    pub counters: Semaphore,
}

pub struct Count<T> {
    /// `None` if it failed.
    pub value: Option<Arc<T>>,
    pub began: Instant,
    pub rests_until: Instant,
}

pub struct Resting<T> {
    last: watch::Sender<Option<Arc<Count<T>>>>,
    counting: Arc<Mutex<()>>,
}

impl<T> Default for Resting<T> {
    fn default() -> Self {
        Self { last: watch::Sender::new(None), counting: Arc::default() }
    }
}

impl<T: Send + Sync + 'static> Resting<T> {
    /// The last count. If its rest is over, `count` starts, and is waited for as long as `patience`.
    pub async fn get(
        &self,
        pace: &'static Pace,
        patience: Duration,
        count: impl Future<Output = Fallible<T>> + Send + 'static,
    ) -> Option<Arc<Count<T>>> {
        let mut last = self.last.subscribe();
        if last.borrow().as_ref().is_none_or(|it| it.rests_until <= Instant::now()) {
            if let Ok(counting) = self.counting.clone().try_lock_owned() {
                let last = self.last.clone();
                tokio::spawn(async move {
                    let count = pace.run(count).await;
                    drop(counting);
                    last.send_replace(Some(count.into()));
                });
            }
            let _ = tokio::time::timeout(patience, last.changed()).await;
        }
        last.borrow().clone()
    }
}

impl Pace {
    async fn run<T>(&self, count: impl Future<Output = Fallible<T>>) -> Count<T> {
        let (_permit, began) = (self.counters.acquire().await, Instant::now());
        let warn = |error: &_| tracing::warn!(target: "blackops", "could not count: {error}");
        let value = count.await.inspect_err(warn).ok().map(Arc::new);
        let took = began.elapsed();
        let rest = match value {
            _ if took <= self.quick => Duration::ZERO,
            Some(_) => took * (self.duty - 1),
            None => (took * (self.duty - 1)).min(self.longest_rest_after_failure),
        };
        Count { value, began, rests_until: began + took + rest }
    }
}
