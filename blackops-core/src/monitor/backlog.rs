//! The queues as they were last counted. Counting takes time in proportion to the backlog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use crate::client::Client;
use crate::engine;
use crate::error::Fallible;
use crate::operator::QueueInfo;
use crate::sync::Lock;

/// Well within the time-out of a scrape, which is 10 seconds by default.
const PATIENCE: Duration = Duration::from_secs(3);

/// However often it is scraped, a process counts for at most one part in this many of its time.
const DUTY: u32 = 20;

/// After a failure it rests no longer than this, so that a recovery soon shows.
const LONGEST_REST_AFTER_FAILURE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(super) struct Count {
    /// With the database's time. `None` before the first count, and after a failure.
    pub queues: Option<(Arc<[QueueInfo]>, DateTime<Utc>)>,
    /// The database did not answer this scrape, or the last count failed.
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
        let answered = engine::run(async move {
            let deadline = tokio::time::Instant::now() + PATIENCE;
            let answer = tokio::time::timeout_at(deadline, client.database_time()).await;
            let answered = matches!(answer, Ok(Ok(_)));
            if answered {
                // A task of its own, so that a slow count is there for the next scrape.
                let refresh = tokio::spawn(async move { backlog.refresh(&client).await });
                let _ = tokio::time::timeout_at(deadline, refresh).await;
            }
            Ok(answered)
        });
        match answered.await {
            Ok(true) => self.last.lock().clone(),
            _ => Count { queues: None, failed: true },
        }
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
        let rest = started.elapsed() * (DUTY - 1);
        let rest = if queues.is_some() { rest } else { rest.min(LONGEST_REST_AFTER_FAILURE) };
        *not_before = Some(Instant::now() + rest);
        *self.last.lock() = Count { failed: queues.is_none(), queues };
    }
}

async fn count(client: &Client) -> Fallible<(Arc<[QueueInfo]>, DateTime<Utc>)> {
    let time = client.database_time().await?;
    Ok((client.queues().await?.into(), time))
}
