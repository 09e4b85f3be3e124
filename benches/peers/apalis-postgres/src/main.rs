//! `apalis-postgres` as a contestant.

use std::time::Duration;

use anyhow::Result;
use apalis::prelude::*;
use apalis_postgres::queries::push_tasks;
use apalis_postgres::{Config, PgTask, PostgresStorage};
use bench_harness::{Case, Contestant, Payload};
use sqlx::PgPool;
use tokio::task::JoinSet;

const QUEUE: &str = "noop";
/// A notification that arrives during a fetch can be missed, so workers also poll.
const POLL: Duration = Duration::from_millis(100);

async fn noop(payload: Payload) -> Result<(), BoxDynError> {
    bench_harness::handle(&payload);
    Ok(())
}

fn task(payload: &Payload) -> Result<PgTask> {
    Ok(TaskBuilder::new(serde_json::to_vec(payload)?).build())
}

struct Apalis {
    pool: PgPool,
    workers: usize,
    config: Config,
}

impl Contestant for Apalis {
    async fn set_up(url: &str, case: Case) -> Result<Self> {
        let pool = bench_pool::postgres(url).await?;
        PostgresStorage::setup(&pool).await?;
        let (workers, batch) = if case == Case::Drain { (4, 2_000) } else { (1, 10) };
        let config = Config::default().queue(QUEUE).batch_size(batch).lock_tasks(false);
        Ok(Self { pool, workers, config })
    }

    async fn enqueue_many(&self, payloads: Vec<Payload>) -> Result<()> {
        // The storage's own `push` wraps this one statement in a transaction: two more round trips.
        let tasks = payloads.iter().map(task).collect::<Result<_>>()?;
        Ok(push_tasks(&mut *self.pool.acquire().await?, QUEUE, tasks).await?)
    }

    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.enqueue_many(vec![payload]).await
    }

    async fn enqueue_in_transaction(&self, payload: Payload) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        push_tasks(&mut *transaction, QUEUE, vec![task(&payload)?]).await?;
        Ok(transaction.commit().await?)
    }

    async fn work(&self) -> Result<()> {
        let mut workers = JoinSet::new();
        for number in 0..self.workers {
            let storage = PostgresStorage::new(&self.pool).with_config(self.config.clone());
            let backend = storage.with_pubsub().poll_with_interval(POLL);
            let worker = WorkerBuilder::new(format!("worker-{number}")).backend(backend);
            workers.spawn(worker.build(noop).run());
        }
        Ok(workers.join_next().await.expect("there is at least one worker")??)
    }

    async fn analyze(&self) -> Result<()> {
        sqlx::query("ANALYZE").execute(&self.pool).await?;
        Ok(())
    }

    async fn stored(&self) -> Result<Vec<i64>> {
        let sql = "SELECT (convert_from(job, 'UTF8')::json->>'index')::bigint
            FROM apalis.jobs WHERE status = 'Pending'";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }

    async fn finished(&self, _: i64) -> Result<i64> {
        let sql = "SELECT count(*) FROM apalis.jobs WHERE status = 'Done'";
        Ok(sqlx::query_scalar(sql).fetch_one(&self.pool).await?)
    }
}

fn main() -> Result<()> {
    bench_harness::main::<Apalis>()
}
