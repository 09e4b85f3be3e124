//! How fast jobs are stored, with no worker running.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;

use crate::tally::Tally;
use crate::{Contestant, Payload};

pub(super) const BULK_JOBS: usize = 100_000;
const BATCH: usize = 10_000;

const TASKS: usize = 32;
/// Long enough to open every connection and prepare its statements.
const WARM_UP: Duration = Duration::from_secs(1);
/// A fixed number of jobs would be too brief for the fast or too long for the slow.
const WINDOW: Duration = Duration::from_secs(3);

/// Jobs a second from one producer of large batches.
pub(super) async fn bulk(contestant: &impl Contestant) -> Result<f64> {
    let mut spent = Duration::ZERO;
    for first in (0..BULK_JOBS).step_by(BATCH) {
        let batch = (first..first + BATCH).map(Payload::new).collect();
        let started = Instant::now();
        contestant.enqueue_many(batch).await?;
        spent += started.elapsed();
    }
    check_stored(contestant, BULK_JOBS).await?;
    Ok(BULK_JOBS as f64 / spent.as_secs_f64())
}

/// Jobs a second from many tasks, each waiting for one commit at a time.
pub(super) async fn single(contestant: &Arc<impl Contestant>, in_transaction: bool) -> Result<f64> {
    let warm = enqueue_for(WARM_UP, contestant, in_transaction, 0).await?;
    let started = Instant::now();
    let total = enqueue_for(WINDOW, contestant, in_transaction, warm).await?;
    let spent = started.elapsed();
    check_stored(&**contestant, total).await?;
    Ok((total - warm) as f64 / spent.as_secs_f64())
}

/// Numbers its jobs from `first`, and returns the next unused index.
async fn enqueue_for(
    period: Duration,
    contestant: &Arc<impl Contestant>,
    in_transaction: bool,
    first: usize,
) -> Result<usize> {
    let next = Arc::new(AtomicUsize::new(first));
    let end = Instant::now() + period;
    let mut tasks = JoinSet::new();
    for _ in 0..TASKS {
        let (contestant, next) = (contestant.clone(), next.clone());
        tasks.spawn(async move {
            while Instant::now() < end {
                let payload = Payload::new(next.fetch_add(1, Relaxed));
                match in_transaction {
                    true => contestant.enqueue_in_transaction(payload).await?,
                    false => contestant.enqueue(payload).await?,
                }
            }
            Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok(next.load(Relaxed))
}

async fn check_stored(contestant: &impl Contestant, jobs: usize) -> Result<()> {
    let tally = Tally::new(jobs);
    for index in contestant.stored().await? {
        tally.mark(index.try_into()?);
    }
    tally.check("in the database")
}
