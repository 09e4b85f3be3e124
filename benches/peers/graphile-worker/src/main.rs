//! `graphile_worker` as a contestant.

use std::time::Duration;

use anyhow::Result;
use bench_harness::{Case, Contestant, Payload};
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext,
    WorkerOptions, WorkerUtils,
};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

#[derive(Clone, Deserialize, Serialize)]
struct Noop(Payload);

impl TaskHandler for Noop {
    const IDENTIFIER: &'static str = "noop";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        bench_harness::handle(&self.0);
    }
}

struct Graphile {
    pool: PgPool,
    utils: WorkerUtils,
    worker: Worker,
}

impl Contestant for Graphile {
    async fn set_up(url: &str, case: Case) -> Result<Self> {
        let pool = bench_pool::postgres(url).await?;
        let mut options = WorkerOptions::default()
            .pg_pool(pool.clone())
            .listen_os_shutdown_signals(false)
            .define_job::<Noop>();
        // Local queues multiply the drain rate, but the defaults pick up a lone job sooner.
        if case == Case::Drain {
            options = options
                .concurrency(500)
                .local_queue(LocalQueueConfig::default().with_size(2_000).with_queue_count(4))
                .complete_job_batch_delay(Duration::from_millis(5));
        }
        let worker = options.init().await?;
        Ok(Self { pool, utils: worker.create_utils(), worker })
    }

    async fn enqueue_many(&self, payloads: Vec<Payload>) -> Result<()> {
        let spec = JobSpec::default();
        let jobs: Vec<_> = payloads.into_iter().map(|payload| (Noop(payload), &spec)).collect();
        self.utils.add_jobs(&jobs).await?;
        Ok(())
    }

    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.utils.add_job(Noop(payload), JobSpec::default()).await?;
        Ok(())
    }

    async fn enqueue_in_transaction(&self, payload: Payload) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        let mut utils = self.utils.clone().with_executor(&mut transaction);
        utils.add_job(Noop(payload), JobSpec::default()).await?;
        Ok(transaction.commit().await?)
    }

    async fn work(&self) -> Result<()> {
        Ok(self.worker.run().await?)
    }

    async fn analyze(&self) -> Result<()> {
        sqlx::query("ANALYZE").execute(&self.pool).await?;
        Ok(())
    }

    async fn stored(&self) -> Result<Vec<i64>> {
        let sql = "SELECT (payload->>'index')::bigint FROM graphile_worker._private_jobs";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }

    async fn finished(&self, enqueued: i64) -> Result<i64> {
        // Success deletes a job's row; failure keeps it.
        let sql = "SELECT $1 - count(*) FROM graphile_worker._private_jobs";
        Ok(sqlx::query_scalar(sql).bind(enqueued).fetch_one(&self.pool).await?)
    }
}

fn main() -> Result<()> {
    bench_harness::main::<Graphile>()
}
