//! `awa` as a contestant, on its queue storage engine.

use std::future::pending;
use std::time::Duration;

use anyhow::Result;
use awa::model::insert::params;
use awa::{Client, JobArgs, JobResult, QueueConfig, QueueStorage, QueueStorageConfig};
use bench_harness::{CONNECTIONS, Case, Contestant, Payload};
use serde::{Deserialize, Serialize};
use sqlx::postgres::{PgPool, PgPoolOptions};

const QUEUE: &str = "default";
const SHARDS: i16 = 16;

#[derive(Deserialize, JobArgs, Serialize)]
#[serde(transparent)]
struct Noop {
    payload: Payload,
}

#[derive(Deserialize, JobArgs, Serialize)]
struct Opener {}

struct Awa {
    pool: PgPool,
    storage: QueueStorage,
    client: Client,
}

/// Shards the queue, and opens each shard with a job that no case counts: concurrent first
/// enqueues to a shard fail with a conflict.
async fn shard(pool: &PgPool, storage: &QueueStorage) -> Result<()> {
    let sql = "INSERT INTO awa.queue_meta (queue, enqueue_shards) VALUES ($1, $2)";
    sqlx::query(sql).bind(QUEUE).bind(SHARDS).execute(pool).await?;
    for _ in 0..SHARDS {
        // Successive batches go to successive shards.
        storage.enqueue_params_batch(pool, &[params(&Opener {})?]).await?;
    }
    Ok(())
}

impl Contestant for Awa {
    async fn set_up(url: &str, case: Case) -> Result<Self> {
        // The same pool as `bench-pool` makes, on awa's version of sqlx.
        let pool = PgPoolOptions::new().max_connections(CONNECTIONS).test_before_acquire(false);
        let pool = pool.connect(url).await?;
        let storage = QueueStorage::new(QueueStorageConfig::default())?;
        // Installing again would take locks from under a worker in the other process.
        if awa::migrations::current_version(&pool).await? == 0 {
            awa::migrations::run(&pool).await?;
            storage.install(&pool).await?;
        }
        // Concurrent producers otherwise wait for one another on the queue's head.
        if matches!(case, Case::Single | Case::SingleTx) {
            shard(&pool, &storage).await?;
        }
        let config = QueueConfig {
            max_workers: 1_024,
            deadline_duration: Duration::ZERO,
            ..QueueConfig::default()
        };
        let client = Client::builder(pool.clone())
            .queue(QUEUE, config)
            .register(|job: Noop, _| async move {
                bench_harness::handle(&job.payload);
                Ok(JobResult::Completed)
            })
            .build()?;
        Ok(Self { pool, storage, client })
    }

    async fn enqueue_many(&self, payloads: Vec<Payload>) -> Result<()> {
        let jobs = payloads.into_iter().map(|payload| params(&Noop { payload }));
        let jobs = jobs.collect::<Result<Vec<_>, _>>()?;
        self.storage.enqueue_params_copy(&self.pool, &jobs).await?;
        Ok(())
    }

    async fn enqueue(&self, payload: Payload) -> Result<()> {
        // Faster than `awa::insert`, but it cannot join a caller's transaction.
        self.storage.enqueue_params_batch(&self.pool, &[params(&Noop { payload })?]).await?;
        Ok(())
    }

    async fn enqueue_in_transaction(&self, payload: Payload) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        awa::insert(&mut *transaction, &Noop { payload }).await?;
        Ok(transaction.commit().await?)
    }

    async fn work(&self) -> Result<()> {
        self.client.start().await?;
        pending().await
    }

    async fn analyze(&self) -> Result<()> {
        sqlx::query("ANALYZE").execute(&self.pool).await?;
        Ok(())
    }

    async fn stored(&self) -> Result<Vec<i64>> {
        let sql = "SELECT (args->>'index')::bigint FROM awa.ready_entries WHERE kind = 'noop'";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }

    async fn finished(&self, _: i64) -> Result<i64> {
        // `queue_counts` takes seconds after a drain, which would be charged to awa. A success is
        // in a batch or a row of its own, and in a running total once the ring has turned.
        let sql = "SELECT (
            (SELECT coalesce(sum(completed_count), 0) FROM awa.receipt_completion_batches)
            + (SELECT count(*) FROM awa.done_entries WHERE state = 'completed')
            + (SELECT coalesce(sum(pruned_completed_count), 0) FROM awa.queue_terminal_rollups)
        )::bigint";
        Ok(sqlx::query_scalar(sql).fetch_one(&self.pool).await?)
    }
}

fn main() -> Result<()> {
    bench_harness::main::<Awa>()
}
