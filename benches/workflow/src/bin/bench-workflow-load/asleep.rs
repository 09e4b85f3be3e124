//! A worker drains plain jobs beside sleeping workflows of its own queue.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use bench_blackops::TUNED_CONCURRENCY;
use bench_harness::{Payload, Work, drain_rate, helper, peak_mb};
use blackops::prelude::*;
use blackops::workflow::join_all;
use blackops::{Database, Runtime};
use serde_json::{Value, json};
use sqlx::PgPool;

const MONTH: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const BATCH: usize = 10_000;

/// A count that began a moment too soon would add its whole length to the time, so nothing is
/// counted while the worker still holds a lease.
const COMPLETED: &str = "SELECT CASE WHEN EXISTS (SELECT FROM blackops.leases) THEN 0
    ELSE (SELECT count(*) FROM blackops.attempts WHERE state = 'completed') END";
const ASLEEP: &str =
    "SELECT count(DISTINCT operation_id), count(*) FROM blackops.attempts WHERE state = 'waiting'";

#[operation("bench.job")]
#[deferred]
struct Job;

impl Handler for Job {
    type Value = Payload;
    type Outcome = ();

    async fn handle(&self, payload: Payload, _: &ExecutionContext) -> blackops::Result<()> {
        bench_harness::handle(&payload);
        Ok(())
    }
}

#[workflow]
#[operation("bench.sleeper")]
struct Sleeper;

#[workflow]
impl Workflow for Sleeper {
    type Value = Payload;
    type Outcome = ();
    type Error = ();

    async fn run<'a>(&'a self, _: Payload, flow: Flow<'a, Self>) -> Result<(), WorkflowError<()>> {
        flow.sleep(MONTH).await
    }
}

struct Drain {
    runtime: Runtime,
    pool: PgPool,
}

impl Work for Drain {
    async fn work(&self) -> Result<()> {
        Ok(self.runtime.worker().concurrency(TUNED_CONCURRENCY).start().await.map(drop)?)
    }

    async fn finished(&self, _: i64) -> Result<i64> {
        Ok(sqlx::query_scalar(COMPLETED).fetch_one(&self.pool).await?)
    }
}

async fn connect(url: &str) -> Result<Runtime> {
    Ok(App::new().only::<Job>().only::<Sleeper>().connect(Database::from_url(url)?).await?)
}

/// Puts workflows to sleep, and then stores the backlog.
pub async fn fill(url: &str, sleepers: usize, jobs: usize) -> Result<()> {
    let batches = |all: usize| {
        (0..all).step_by(BATCH).map(move |at| (at..all.min(at + BATCH)).map(Payload::new))
    };
    let runtime = connect(url).await?;
    for batch in batches(sleepers) {
        let starts = batch.map(|payload| runtime.start::<Sleeper>(payload).into_future());
        join_all(starts).await.into_iter().try_for_each(|started| started.map(drop))?;
    }
    runtime.worker().concurrency(TUNED_CONCURRENCY).until_idle().start().await?;
    for batch in batches(jobs) {
        runtime.enqueue_many::<Job>(batch).await?;
    }
    runtime.close().await;
    Ok(())
}

pub async fn drain(url: &str, sleepers: usize, jobs: usize) -> Result<Value> {
    Database::from_url(url)?.migrate().await?;
    // In another process, so that the peak of memory here is the drain's own.
    let filled = helper()?.status().await?;
    ensure!(filled.success(), "the fill failed ({filled})");
    let pool = bench_pool::postgres(url).await?;
    // The drain should not pay for flushing its fill.
    sqlx::raw_sql("CHECKPOINT").execute(&pool).await?;
    let asleep = || sqlx::query_as::<_, (i64, i64)>(ASLEEP).fetch_one(&pool);
    let before = asleep().await?;
    ensure!(before.0 == i64::try_from(sleepers)?, "{} of {sleepers} are asleep", before.0);

    let drain = Drain { runtime: connect(url).await?, pool: pool.clone() };
    let rate = drain_rate(&Arc::new(drain), jobs).await?;
    let figures = json!({ "per_second": rate, "peak_mb": peak_mb() });
    ensure!(asleep().await? == before, "the drain woke workflows that were asleep");
    Ok(figures)
}
