//! The queues as they were last counted. Counting takes time in proportion to the backlog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::client::Client;
use crate::clock::Reading;
use crate::engine;
use crate::error::Fallible;
use crate::operator::QueueInfo;
use crate::sync::Lock;

/// Well within the time-out of a scrape, which is 10 seconds by default.
const PATIENCE: Duration = Duration::from_secs(3);

/// However often it is scraped, a process counts for at most one part in this many of its time.
const DUTY: u32 = 20;

#[derive(Clone, Default)]
pub(super) struct Count {
    /// With the database's time. `None` before the first count, and after one that failed.
    pub queues: Option<(Arc<[QueueInfo]>, Reading)>,
    pub failed: bool,
}

#[derive(Default)]
pub(super) struct Backlog {
    last: Lock<Count>,
    /// Held while counting. It holds when the next count may start.
    turn: tokio::sync::Mutex<Option<Instant>>,
}

impl Backlog {
    pub(super) async fn read(self: &Arc<Self>, client: &Client) -> Count {
        let (backlog, client) = (self.clone(), client.clone());
        // A task of its own, so that a slow count is there for the next scrape.
        let refresh = engine::spawn(async move {
            let refresh = tokio::spawn(async move { backlog.refresh(&client).await });
            let _ = tokio::time::timeout(PATIENCE, refresh).await;
        });
        if let Ok(refresh) = refresh {
            let _ = refresh.await;
        }
        self.last.lock().clone()
    }

    async fn refresh(&self, client: &Client) {
        let Ok(mut not_before) = tokio::time::timeout(PATIENCE, self.turn.lock()).await else {
            return;
        };
        let started = Instant::now();
        if not_before.is_some_and(|time| started < time) {
            return;
        }
        let queues = count(client).await.ok();
        *not_before = queues.is_some().then(|| started + started.elapsed() * DUTY);
        *self.last.lock() = Count { failed: queues.is_none(), queues };
    }
}

async fn count(client: &Client) -> Fallible<(Arc<[QueueInfo]>, Reading)> {
    let tx = client.store().read().await?;
    let reading = tx.reading;
    tx.commit().await?;
    Ok((client.queues().await?.into(), reading))
}
