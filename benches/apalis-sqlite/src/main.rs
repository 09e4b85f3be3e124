//! `apalis-sqlite` as a contestant, in the bulk, single and drain cases.

use std::time::Duration;

use anyhow::Result;
use apalis::prelude::*;
use apalis_sqlite::{Config, SqliteStorage};
use bench_harness::{Case, Contestant, Payload};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool, SqlitePoolOptions};

const POLL: Duration = Duration::from_millis(100);

async fn noop(payload: Payload) -> Result<(), BoxDynError> {
    bench_harness::handle(&payload);
    Ok(())
}

struct Apalis {
    pool: SqlitePool,
}

impl Apalis {
    fn storage(&self) -> SqliteStorage<Payload> {
        let config = Config::default().queue("noop").batch_size(2_000).lock_tasks(false);
        SqliteStorage::new(&self.pool).with_config(config)
    }
}

impl Contestant for Apalis {
    async fn set_up(url: &str, _: Case) -> Result<Self> {
        let options = url.parse::<SqliteConnectOptions>()?.create_if_missing(true);
        // With one connection, writers queue in the pool instead of sleeping on SQLite's lock, and
        // the pragmas that `setup` sets apply to all the work.
        let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
        let pool = pool.connect_with(options).await?;
        SqliteStorage::setup(&pool).await?;
        // `setup` turns durability off.
        sqlx::query("PRAGMA synchronous = FULL").execute(&pool).await?;
        Ok(Self { pool })
    }

    async fn enqueue_many(&self, payloads: Vec<Payload>) -> Result<()> {
        Ok(self.storage().push_bulk(payloads).await?)
    }

    async fn enqueue(&self, payload: Payload) -> Result<()> {
        Ok(self.storage().push(payload).await?)
    }

    async fn work(&self) -> Result<()> {
        let backend = self.storage().poll_with_interval(POLL);
        Ok(WorkerBuilder::new("worker").backend(backend).build(noop).run().await?)
    }

    async fn analyze(&self) -> Result<()> {
        sqlx::query("ANALYZE").execute(&self.pool).await?;
        Ok(())
    }

    async fn stored(&self) -> Result<Vec<i64>> {
        let sql = "SELECT CAST(job AS TEXT)->>'index' FROM Jobs WHERE status = 'Pending'";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }

    async fn finished(&self, _: i64) -> Result<i64> {
        let sql = "SELECT count(*) FROM Jobs WHERE status = 'Done'";
        Ok(sqlx::query_scalar(sql).fetch_one(&self.pool).await?)
    }
}

fn main() -> Result<()> {
    bench_harness::main::<Apalis>()
}
