//! How long an idle worker takes to start a job. Times come from the wall clock, the only clock
//! that two processes can compare.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use tokio::time::sleep;

use crate::worker::Worker;
use crate::{Contestant, Payload};

const WARM_UP_JOBS: usize = 20;
const JOBS: usize = WARM_UP_JOBS + 151;
/// Time for the worker to register and listen.
const SETTLE: Duration = Duration::from_millis(500);

/// The median time from the enqueue call to the handler's start, for the jobs `producer` sends.
pub(super) async fn p50_ms(
    contestant: &Arc<impl Contestant>,
    producer: impl Future<Output = Result<Vec<SystemTime>>>,
) -> Result<f64> {
    let mut worker = Worker::start(contestant, JOBS, JOBS);
    sleep(SETTLE).await;
    let sent = producer.await?;
    worker.finish().await?;
    let mut delays = Vec::new();
    for (index, sent) in sent.into_iter().enumerate().skip(WARM_UP_JOBS) {
        let started = worker.probe.start_of(index).context("a job's start was not noted")?;
        delays.push(started.duration_since(sent).context("the clock was set back")?);
    }
    delays.sort();
    Ok(delays[delays.len() / 2].as_secs_f64() * 1e3)
}

/// Enqueues the jobs one by one, and returns when each call began.
pub(super) async fn send(contestant: &impl Contestant) -> Result<Vec<SystemTime>> {
    let mut sent = Vec::with_capacity(JOBS);
    for index in 0..JOBS {
        let payload = Payload::new(index);
        sent.push(SystemTime::now());
        contestant.enqueue(payload).await?;
        // The pause lets the worker fall idle, and varies so as not to keep step with a poll.
        sleep(Duration::from_millis(15 + index as u64 * 7 % 11)).await;
    }
    Ok(sent)
}
