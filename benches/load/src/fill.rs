//! Stores a load's jobs. None of this is timed.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use bench_blackops::TUNED_CONCURRENCY;
use bench_harness::Payload;
use blackops::{App, Database, Runtime};

use crate::load::Load;
use crate::operations::{Flaky, Fourth, Job, Keyed, Limited, Second, Sink, Slow, Third, Unknown};

const BATCH: usize = 10_000;
const LARGE_BYTES: usize = 10_000;
const LARGE_BATCH: usize = 1000;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MIXED_TYPES: usize = 4;
const PRIORITIES: [i8; 3] = [-1, 0, 1];

/// Stores the jobs that lie beside the backlog. Their indexes follow its own, so the harness
/// notices if one of them runs.
pub async fn others(load: Load, url: &str, indexes: Range<usize>) -> Result<()> {
    let app = App::new().provide(Sink::Nowhere).only::<Job>().only::<Unknown>();
    let runtime = app.connect(Database::from_url(url)?).await?;
    for batch in batches(indexes, BATCH) {
        let values = batch.map(Payload::new);
        match load {
            Load::BesideUnknown => drop(runtime.enqueue_many::<Unknown>(values).await?),
            Load::BesideFuture => drop(runtime.enqueue_many::<Job>(values).delay(DAY).await?),
            _ => drop(runtime.enqueue_many::<Job>(values).await?),
        }
    }
    if load == Load::BesideFinished {
        runtime.worker().concurrency(TUNED_CONCURRENCY).until_idle().start().await?;
    }
    runtime.close().await;
    Ok(())
}

pub async fn backlog(load: Load, url: &str, jobs: usize) -> Result<()> {
    let runtime = load.connect(url, Sink::Nowhere).await?;
    for batch in batches(0..jobs, if load == Load::LargeValues { LARGE_BATCH } else { BATCH }) {
        match load {
            Load::LargeValues => {
                let values = batch.map(|index| Payload::incompressible(index, LARGE_BYTES));
                drop(runtime.enqueue_many::<Job>(values).await?);
            }
            Load::Mixed => mixed(&runtime, batch).await?,
            Load::Failures => drop(runtime.enqueue_many::<Flaky>(batch.map(Payload::new)).await?),
            Load::Slow => drop(runtime.enqueue_many::<Slow>(batch.map(Payload::new)).await?),
            Load::Limited => drop(runtime.enqueue_many::<Limited>(batch.map(Keyed::new)).await?),
            _ => drop(runtime.enqueue_many::<Job>(batch.map(Payload::new)).await?),
        }
    }
    runtime.close().await;
    Ok(())
}

/// Deals the batch out evenly to every pair of a type and a priority.
async fn mixed(runtime: &Runtime, batch: Range<usize>) -> Result<()> {
    let pairs = MIXED_TYPES * PRIORITIES.len();
    for (row, priority) in PRIORITIES.into_iter().enumerate() {
        let share = |column| {
            batch.clone().skip(row * MIXED_TYPES + column).step_by(pairs).map(Payload::new)
        };
        runtime.enqueue_many::<Job>(share(0)).priority(priority).await?;
        runtime.enqueue_many::<Second>(share(1)).priority(priority).await?;
        runtime.enqueue_many::<Third>(share(2)).priority(priority).await?;
        runtime.enqueue_many::<Fourth>(share(3)).priority(priority).await?;
    }
    Ok(())
}

fn batches(all: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = all.end;
    all.step_by(size).map(move |first| first..end.min(first + size))
}
