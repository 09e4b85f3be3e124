//! The queues as they were last counted. Counting takes time in proportion to the backlog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::sync::Semaphore;

use crate::client::Client;
use crate::engine;
use crate::operator::{Pace, QueueInfo, Resting};

/// Well within the time-out of a scrape, which is 10 seconds by default.
const PATIENCE: Duration = Duration::from_secs(3);

static PACE: Pace = Pace {
    quick: Duration::ZERO,
    duty: 20,
    longest_rest_after_failure: Duration::from_secs(30),
    counters: Semaphore::const_new(Semaphore::MAX_PERMITS),
};

/// With the database's time.
type Queues = (Vec<QueueInfo>, DateTime<Utc>);

#[derive(Default)]
pub(super) struct Count {
    /// `None` before the first count, and after a failure.
    pub queues: Option<Arc<Queues>>,
    /// The database did not answer this scrape, or the last count failed.
    pub failed: bool,
}

#[derive(Clone, Default)]
pub(super) struct Backlog(Arc<Resting<Queues>>);

impl Backlog {
    pub(super) async fn read(&self, client: Client) -> Count {
        let backlog = self.0.clone();
        let read = engine::run(async move {
            let began = Instant::now();
            let Ok(time) = tokio::time::timeout(PATIENCE, client.store().time()).await else {
                return Ok(Count::FAILED);
            };
            let (time, patience) = (time?, PATIENCE.saturating_sub(began.elapsed()));
            let count = async move { Ok((client.queues().await?, time)) };
            Ok(match backlog.get(&PACE, patience, count).await {
                Some(last) => Count { queues: last.value.clone(), failed: last.value.is_none() },
                None => Count::default(),
            })
        });
        read.await.unwrap_or(Count::FAILED)
    }
}

impl Count {
    const FAILED: Self = Self { queues: None, failed: true };
}
