//! DBOS in the service benchmark: a workflow that awaits one child, both in the caller's process.

use anyhow::Result;
use bench_harness::Payload;
use bench_harness::workflow::{self, Engine};
use dbos::{DBOS, EngineOnly, WorkflowRef};
use sqlx::PgPool;

const RECORDED: &str =
    "SELECT count(*) FILTER (WHERE name = 'parent'), count(*) FILTER (WHERE name = 'child')
    FROM dbos.workflow_status WHERE status = 'SUCCESS'";

async fn child(payload: Payload) -> dbos::Result<usize> {
    Ok(payload.index)
}

struct Dbos {
    parent: WorkflowRef<Payload, usize, EngineOnly>,
    pool: PgPool,
    _instance: DBOS,
}

impl Engine for Dbos {
    const STEPS_RUN: usize = 0;
    const STEPS_RECORDED: usize = 1;

    async fn set_up(url: &str, _: usize) -> Result<Self> {
        let instance = bench_dbos::instance(url);
        let child = instance.register_workflow("child", child)?;
        let parent = instance.register_workflow("parent", move |payload: Payload| {
            let child = child.clone();
            async move { child.run(payload).await }
        })?;
        instance.launch().await?;
        Ok(Self { parent, pool: bench_pool::postgres(url).await?, _instance: instance })
    }

    async fn run(&self, payload: Payload) -> Result<usize> {
        Ok(self.parent.run(payload).await?)
    }

    async fn recorded(&self) -> Result<(i64, i64)> {
        Ok(sqlx::query_as(RECORDED).fetch_one(&self.pool).await?)
    }
}

fn main() -> Result<()> {
    workflow::main::<Dbos>()
}
