//! DBOS in the workflow benchmark.

use anyhow::Result;
use bench_harness::Payload;
use bench_harness::workflow::{self, Engine, STEPS};
use dbos::{DBOS, EngineOnly, WorkflowRef};
use sqlx::PgPool;

const RECORDED: &str = "SELECT
    (SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'),
    (SELECT count(*) FROM dbos.operation_outputs WHERE error IS NULL)";

async fn three_steps(payload: Payload) -> dbos::Result<usize> {
    let index = payload.index;
    for (number, name) in STEPS.into_iter().enumerate() {
        let step = move || async move {
            workflow::step(index, number);
            dbos::Result::<()>::Ok(())
        };
        dbos::step(name, step).await?;
    }
    Ok(index)
}

struct Dbos {
    workflow: WorkflowRef<Payload, usize, EngineOnly>,
    pool: PgPool,
    _instance: DBOS,
}

impl Engine for Dbos {
    async fn set_up(url: &str, _: usize) -> Result<Self> {
        let instance = bench_dbos::instance(url);
        let workflow = instance.register_workflow("three_steps", three_steps)?;
        instance.launch().await?;
        Ok(Self { workflow, pool: bench_pool::postgres(url).await?, _instance: instance })
    }

    /// It runs in the caller's process, which is its fastest way: no queue, and no polling.
    async fn run(&self, payload: Payload) -> Result<usize> {
        Ok(self.workflow.run(payload).await?)
    }

    async fn recorded(&self) -> Result<(i64, i64)> {
        Ok(sqlx::query_as(RECORDED).fetch_one(&self.pool).await?)
    }
}

fn main() -> Result<()> {
    workflow::main::<Dbos>()
}
