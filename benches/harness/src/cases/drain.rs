//! How fast a backlog is finished.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::enqueue::{self, BULK_JOBS};
use crate::Contestant;
use crate::process::run_producer;
use crate::worker::Worker;

/// Jobs a second, from the worker's start until the database shows every one as finished.
pub(super) async fn rate(contestant: &Arc<impl Contestant>) -> Result<f64> {
    // Another process fills the backlog, so that the peak memory of this one is the worker's.
    let jobs: usize = run_producer().await?;
    contestant.analyze().await?;
    let started = Instant::now();
    let finished = Worker::start(contestant, jobs, 0).finish().await?;
    Ok(jobs as f64 / (finished - started).as_secs_f64())
}

/// Stores the backlog and returns its size.
pub(super) async fn fill(contestant: &impl Contestant) -> Result<usize> {
    enqueue::bulk(contestant).await?;
    Ok(BULK_JOBS)
}
