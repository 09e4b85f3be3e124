//! What the workflow cases of BlackOps share.

use anyhow::Result;
use blackops::{App, Database, Runtime, Task, WorkerReport};
use sqlx::PgPool;

/// No step fails here, so a step has one record.
const RECORDED: &str = "SELECT
    (SELECT count(*) FROM blackops.attempts WHERE state = 'completed'),
    (SELECT count(*) FROM blackops.history WHERE kind = 'step')";

/// An application with a worker in the same process.
pub struct Site {
    pub runtime: Runtime,
    pool: PgPool,
    _worker: Task<WorkerReport>,
}

impl Site {
    pub async fn start(app: App, url: &str, concurrency: usize) -> Result<Self> {
        let database = Database::from_url(url)?;
        database.migrate().await?;
        let runtime = app.connect(database).await?;
        let worker = runtime.worker().concurrency(concurrency).start();
        Ok(Self { runtime, pool: bench_pool::postgres(url).await?, _worker: worker })
    }

    /// Counts the completed operations and the recorded steps.
    pub async fn recorded(&self) -> Result<(i64, i64)> {
        Ok(sqlx::query_as(RECORDED).fetch_one(&self.pool).await?)
    }
}
