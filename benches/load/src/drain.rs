//! Prepares a load, times its drain, and checks what it left.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bench_blackops::TUNED_CONCURRENCY;
use bench_harness::{Work, drain_rate};
use blackops::{Database, Runtime};
use sqlx::{PgExecutor, PgPool};

use crate::crew::Crew;
use crate::fill;
use crate::load::Load;
use crate::operations::{FAILURE_PERIOD, Sink};

/// Counting a million rows is slow, and a count that began a moment too soon would add its whole
/// length to the time. So nothing is counted while a worker still holds a lease.
const COMPLETED: &str = "SELECT CASE WHEN EXISTS (SELECT FROM blackops.leases) THEN 0
    ELSE (SELECT count(*) - $1 FROM blackops.attempts WHERE state = 'completed') END";
const NOT_COMPLETED: &str = "SELECT count(*) FROM blackops.attempts WHERE state <> 'completed'";
const WAITING: &str = "SELECT count(*) FROM blackops.ready";
const STORED: &str = "SELECT count(*) FROM blackops.operations";

enum Workers {
    Here(Runtime),
    Elsewhere(Crew),
}

struct Drain {
    workers: Workers,
    pool: PgPool,
    completed_before: i64,
}

impl Work for Drain {
    async fn work(&self) -> Result<()> {
        match &self.workers {
            Workers::Here(runtime) => work(runtime).await,
            Workers::Elsewhere(crew) => crew.work().await,
        }
    }

    async fn finished(&self, _: i64) -> Result<i64> {
        Ok(sqlx::query_scalar(COMPLETED).bind(self.completed_before).fetch_one(&self.pool).await?)
    }
}

/// Runs a tuned worker until the process ends.
pub async fn work(runtime: &Runtime) -> Result<()> {
    Ok(runtime.worker().concurrency(TUNED_CONCURRENCY).start().await.map(drop)?)
}

/// Jobs a second.
pub async fn rate(load: Load, url: &str) -> Result<f64> {
    let (jobs, others) = (load.jobs()?, load.others()?);
    Database::from_url(url)?.migrate().await?;
    let pool = bench_pool::postgres(url).await?;

    let mut snapshot = None;
    if load == Load::MillionSnapshot {
        let old = snapshot.insert(pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await?);
        // The first query takes the snapshot.
        expect(&mut **old, STORED, 0).await?;
    }
    fill::others(load, url, jobs..jobs + others).await?;
    fill::backlog(load, url, jobs).await?;
    if load.is_large() {
        // The drain should not pay for flushing its fill.
        sqlx::raw_sql("CHECKPOINT").execute(&pool).await?;
    }

    let workers = match load {
        Load::FourWorkers => Workers::Elsewhere(Crew::hire(4).await?),
        _ => Workers::Here(load.connect(url, Sink::Harness).await?),
    };
    let completed = if load == Load::BesideFinished { others } else { 0 };
    let drain = Drain { workers, pool: pool.clone(), completed_before: completed.try_into()? };
    let rate = drain_rate(&Arc::new(drain), jobs).await?;

    let failures = if load == Load::Failures { jobs.div_ceil(FAILURE_PERIOD) } else { 0 };
    expect(&pool, NOT_COMPLETED, failures).await?;
    expect(&pool, WAITING, others - completed).await?;
    if let Some(old) = &mut snapshot {
        // Seeing nothing proves that the snapshot was held throughout.
        expect(&mut **old, STORED, 0).await?;
    }
    Ok(rate)
}

async fn expect(on: impl PgExecutor<'_>, count: &'static str, expected: usize) -> Result<()> {
    let found: i64 = sqlx::query_scalar(count).fetch_one(on).await?;
    ensure!(usize::try_from(found) == Ok(expected), "`{count}` gave {found}, expected {expected}");
    Ok(())
}
