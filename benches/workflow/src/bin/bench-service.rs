//! BlackOps in the service benchmark: a workflow that awaits one call, which another process serves.

use std::process::Stdio;

use anyhow::{Context, Result, anyhow};
use bench_harness::workflow::Engine;
use bench_harness::{Call, Payload, helper};
use bench_workflow::Site;
use blackops::prelude::*;
use sqlx::PgPool;
use tokio::io::AsyncReadExt;
use tokio::process::Child;

/// Enough for the most callers that a case has.
const SERVER_SLOTS: usize = 1000;

const RECORDED: &str = "SELECT
    (SELECT count(*) FROM blackops.attempts JOIN blackops.calls ON operation_id = caller_id
        WHERE state = 'completed'),
    (SELECT count(*) FROM blackops.call_ends WHERE outcome = 'completed')";

#[contract(namespace = "server", endpoint = "bench", service = "echo", operation = "index", request = Payload, response = usize)]
struct Index;

#[operation("bench.serve")]
#[deferred]
#[serves(Index, allow = ["caller"])]
struct Serve;

impl Handler for Serve {
    type Value = Payload;
    type Outcome = usize;

    async fn handle(&self, payload: Payload, _: &ExecutionContext) -> blackops::Result<usize> {
        Ok(payload.index)
    }
}

#[workflow]
#[operation("bench.call")]
struct Caller;

#[workflow]
impl Workflow for Caller {
    type Value = Payload;
    type Outcome = usize;
    type Error = ();

    async fn run<'a>(
        &'a self,
        payload: Payload,
        flow: Flow<'a, Self>,
    ) -> Result<usize, WorkflowError<()>> {
        Ok(flow.call::<Index>(payload).completed().await?.response)
    }
}

struct BlackOps {
    site: Site,
    pool: PgPool,
    _server: Child,
}

impl Engine for BlackOps {
    const STEPS_RUN: usize = 0;
    const STEPS_RECORDED: usize = 1;

    async fn set_up(url: &str, callers: usize) -> Result<Self> {
        let site =
            Site::start(App::new().namespace("caller").only::<Caller>(), url, callers).await?;
        let mut server = helper()?.stdin(Stdio::piped()).spawn()?;
        server
            .stdout
            .as_mut()
            .context("no output")?
            .read_u8()
            .await
            .context("the server failed")?;
        Ok(Self { site, pool: bench_pool::postgres(url).await?, _server: server })
    }

    async fn run(&self, payload: Payload) -> Result<usize> {
        let handle = self.site.runtime.start::<Caller>(payload).await?;
        handle.outcome().await?.map_err(|error| anyhow!("a workflow ended with {error:?}"))
    }

    async fn recorded(&self) -> Result<(i64, i64)> {
        Ok(sqlx::query_as(RECORDED).fetch_one(&self.pool).await?)
    }
}

/// Serves until the measuring process has ended.
fn serve(url: &str) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let site = runtime.block_on(Site::start(
        App::new().namespace("server").only::<Serve>(),
        url,
        SERVER_SLOTS,
    ))?;
    runtime.block_on(site.runtime.publish_services(false))?;
    println!("ready");
    std::io::read_to_string(std::io::stdin())?;
    std::process::exit(0)
}

fn main() -> Result<()> {
    match Call::<String>::parse()? {
        Call { is_helper: true, url, .. } => serve(&url),
        _ => bench_harness::workflow::main::<BlackOps>(),
    }
}
