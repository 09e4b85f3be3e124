//! `riverqueue` as a contestant.

use anyhow::Result;
use bench_harness::{Case, Contestant, Payload};
use riverqueue::migrate::PostgresMigrator;
use riverqueue::{
    BoxError, Client, FETCH_COOLDOWN_MIN, Job, JobArgs, QueueConfig, WorkContext, WorkOutcome,
    Workers,
};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

#[derive(Clone, Deserialize, JobArgs, Serialize)]
#[river(kind = "noop")]
#[serde(transparent)]
struct Noop {
    payload: Payload,
}

async fn noop(_: WorkContext, job: Job<Noop>) -> Result<WorkOutcome, BoxError> {
    bench_harness::handle(&job.args.payload);
    Ok(WorkOutcome::Complete)
}

struct River {
    pool: PgPool,
    client: Client,
}

impl Contestant for River {
    async fn set_up(url: &str, case: Case) -> Result<Self> {
        let pool = bench_pool::postgres(url).await?;
        PostgresMigrator::new(pool.clone()).migrate_up().await?;
        let mut workers = Workers::new();
        workers.add_fn(noop)?;
        let slots = if case == Case::Drain { 2_000 } else { 100 };
        let mut builder = Client::builder(pool.clone())
            .workers(workers)
            .queue("default", QueueConfig::new(slots));
        // The cooldown also spaces out notifications, so pure producers do better with the default.
        if matches!(case, Case::Drain | Case::Pickup | Case::PickupRemote) {
            builder = builder.fetch_cooldown(FETCH_COOLDOWN_MIN);
        }
        Ok(Self { pool, client: builder.build()? })
    }

    async fn enqueue_many(&self, payloads: Vec<Payload>) -> Result<()> {
        self.client.insert_many(payloads.into_iter().map(|payload| Noop { payload })).await?;
        Ok(())
    }

    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.client.insert(Noop { payload }).await?;
        Ok(())
    }

    async fn enqueue_in_transaction(&self, payload: Payload) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        self.client.insert(Noop { payload }).tx(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }

    async fn work(&self) -> Result<()> {
        Ok(self.client.start()?.wait().await?)
    }

    async fn analyze(&self) -> Result<()> {
        sqlx::query("ANALYZE").execute(&self.pool).await?;
        Ok(())
    }

    async fn stored(&self) -> Result<Vec<i64>> {
        let sql = "SELECT (args->>'index')::bigint FROM river_job WHERE state = 'available'";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }

    async fn finished(&self, _: i64) -> Result<i64> {
        let sql = "SELECT count(*) FROM river_job WHERE state = 'completed'";
        Ok(sqlx::query_scalar(sql).fetch_one(&self.pool).await?)
    }
}

fn main() -> Result<()> {
    bench_harness::main::<River>()
}
