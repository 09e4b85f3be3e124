//! Exact counts, whose time grows with what they count. A page waits a moment for a new one, and
//! otherwise shows the last while the count goes on.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blackops_core::error::Fallible;
use blackops_core::operator::{Pace, Resting};
use tokio::sync::{Mutex, Semaphore};

/// How long a page waits for something that may take longer.
pub(super) const PATIENCE: Duration = Duration::from_millis(70);

static PACE: Pace = Pace {
    quick: PATIENCE,
    duty: 10,
    longest_rest_after_failure: Duration::from_secs(5),
    // Workers in the same process need the other connections.
    counters: Semaphore::const_new(3),
};

/// After its rest, a count is shown for this much longer. An older one would mislead.
const SHOWN_FOR: Duration = Duration::from_secs(60);

pub(super) struct Counted<T> {
    pub value: Arc<T>,
    /// `None` if it was counted for this page.
    pub age: Option<Duration>,
}

pub(super) struct Slow<K, T>(Mutex<HashMap<K, Arc<Resting<T>>>>);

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
        let resting = self.0.lock().await.entry(key).or_default().clone();
        let last = resting.get(&PACE, PATIENCE, count).await;
        let last = last.filter(|it| it.rests_until.elapsed() < SHOWN_FOR)?;
        let age = (last.began < asked).then(|| last.began.elapsed());
        Some(Counted { value: last.value.clone()?, age })
    }
}
