//! BlackOps in the queue benchmark, with the journal and durability on.

use anyhow::Result;
use bench_blackops::TUNED_CONCURRENCY;
use bench_harness::{Case, Contestant, Payload};
use blackops::prelude::*;
use blackops::{Database, Runtime};
use sqlx::{PgPool, SqlitePool};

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

/// For the caller's transactions, and for checking the results.
enum Pool {
    Postgres(PgPool),
    Sqlite(SqlitePool),
}

struct BlackOps {
    runtime: Runtime,
    pool: Pool,
    case: Case,
}

impl BlackOps {
    async fn numbers(
        &self,
        on_postgres: &'static str,
        on_sqlite: &'static str,
    ) -> Result<Vec<i64>> {
        Ok(match &self.pool {
            Pool::Postgres(pool) => sqlx::query_scalar(on_postgres).fetch_all(pool).await?,
            Pool::Sqlite(pool) => sqlx::query_scalar(on_sqlite).fetch_all(pool).await?,
        })
    }
}

impl Contestant for BlackOps {
    async fn set_up(url: &str, case: Case) -> Result<Self> {
        let database = Database::from_url(url)?;
        database.migrate().await?;
        let pool = match url.starts_with("sqlite") {
            true => Pool::Sqlite(SqlitePool::connect(url).await?),
            false => Pool::Postgres(bench_pool::postgres(url).await?),
        };
        Ok(Self { runtime: App::new().connect(database).await?, pool, case })
    }

    async fn enqueue_many(&self, payloads: Vec<Payload>) -> Result<()> {
        Ok(self.runtime.enqueue_many::<Job>(payloads).await.map(drop)?)
    }

    async fn enqueue(&self, payload: Payload) -> Result<()> {
        Ok(self.runtime.enqueue::<Job>(payload).await.map(drop)?)
    }

    async fn enqueue_in_transaction(&self, payload: Payload) -> Result<()> {
        let Pool::Postgres(pool) = &self.pool else { anyhow::bail!("this case is for PostgreSQL") };
        let mut tx = pool.begin().await?;
        self.runtime.enqueue::<Job>(payload).within(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    async fn work(&self) -> Result<()> {
        let worker = self.runtime.worker();
        let worker =
            if self.case == Case::Drain { worker.concurrency(TUNED_CONCURRENCY) } else { worker };
        Ok(worker.start().await.map(drop)?)
    }

    /// Its plans must hold without statistics.
    async fn analyze(&self) -> Result<()> {
        Ok(())
    }

    async fn stored(&self) -> Result<Vec<i64>> {
        self.numbers(
            "SELECT (value::json->>'index')::bigint FROM blackops.ready JOIN blackops.operations USING (id)",
            "SELECT value->>'index' FROM blackops_ready JOIN blackops_operations USING (id)",
        )
        .await
    }

    async fn finished(&self, _: i64) -> Result<i64> {
        let count = self.numbers(
            "SELECT count(*) FROM blackops.attempts WHERE state = 'completed'",
            "SELECT count(*) FROM blackops_attempts WHERE state = 'completed'",
        );
        Ok(count.await?.iter().sum())
    }
}

fn main() -> Result<()> {
    bench_harness::main::<BlackOps>()
}
