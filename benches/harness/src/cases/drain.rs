//! How fast a backlog is finished.

use std::sync::Arc;

use anyhow::Result;

use super::enqueue::{self, BULK_JOBS};
use crate::Contestant;
use crate::process::run_producer;
use crate::worker::drain_rate;

/// Fills the backlog, and gives its [`drain_rate`].
pub(super) async fn rate(contestant: &Arc<impl Contestant>) -> Result<f64> {
    // Another process fills the backlog, so that the peak memory of this one is the worker's.
    let jobs: usize = run_producer().await?;
    contestant.analyze().await?;
    drain_rate(contestant, jobs).await
}

/// Stores the backlog and returns its size.
pub(super) async fn fill(contestant: &impl Contestant) -> Result<usize> {
    enqueue::bulk(contestant).await?;
    Ok(BULK_JOBS)
}
