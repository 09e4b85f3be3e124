//! Runs a contestant's worker and learns when its jobs are done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::Contestant;
use crate::probe::Probe;

const PATIENCE: Duration = Duration::from_secs(180);
const POLL_PAUSE: Duration = Duration::from_millis(2);

/// The part of a [`Contestant`] that finishing jobs needs.
pub trait Work: Send + Sync + 'static {
    /// As [`Contestant::work`].
    fn work(&self) -> impl Future<Output = Result<()>> + Send;

    /// As [`Contestant::finished`].
    fn finished(&self, enqueued: i64) -> impl Future<Output = Result<i64>> + Send;
}

impl<C: Contestant> Work for C {
    fn work(&self) -> impl Future<Output = Result<()>> + Send {
        Contestant::work(self)
    }

    fn finished(&self, enqueued: i64) -> impl Future<Output = Result<i64>> + Send {
        Contestant::finished(self, enqueued)
    }
}

/// Jobs a second, from the worker's start until the database shows every one as finished.
pub async fn drain_rate(work: &Arc<impl Work>, jobs: usize) -> Result<f64> {
    let started = Instant::now();
    let finished = Worker::start(work, jobs, 0).finish().await?;
    Ok(jobs as f64 / (finished - started).as_secs_f64())
}

pub(crate) struct Worker<C> {
    contestant: Arc<C>,
    jobs: i64,
    task: JoinHandle<Result<()>>,
    pub probe: &'static Probe,
}

impl<C: Work> Worker<C> {
    /// Starts a worker that should get `jobs` jobs, and notes when the first `timed` start.
    pub fn start(contestant: &Arc<C>, jobs: usize, timed: usize) -> Self {
        let probe = Probe::install(jobs, timed);
        let working = contestant.clone();
        let task = tokio::spawn(async move { working.work().await });
        Self { contestant: contestant.clone(), jobs: jobs as i64, task, probe }
    }

    /// Checks that each job ran once, and returns the time at which all showed as finished.
    pub async fn finish(&mut self) -> Result<Instant> {
        let recorded = async {
            // Counting rows any earlier would take processor time from the worker.
            self.probe.all_ran.notified().await;
            loop {
                // A count shows the state at its start, however long it then takes.
                let asked = Instant::now();
                if self.contestant.finished(self.jobs).await? == self.jobs {
                    return anyhow::Ok(Some(asked));
                }
                sleep(POLL_PAUSE).await;
            }
        };
        let finished = tokio::select! {
            at = recorded => at?,
            () = sleep(PATIENCE) => None,
            ended = &mut self.task => {
                ended??;
                bail!("the worker stopped before its jobs were finished");
            }
        };
        self.probe.tally.check("by the handler")?;
        let Some(at) = finished else {
            let recorded = self.contestant.finished(self.jobs).await?;
            bail!("{recorded} of {} jobs were recorded after {PATIENCE:?}", self.jobs);
        };
        Ok(at)
    }
}
