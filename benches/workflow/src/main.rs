//! BlackOps in the workflow benchmark, with the journal and durability on.

use anyhow::{Result, anyhow};
use bench_harness::Payload;
use bench_harness::workflow::{Engine, STEPS, step};
use bench_workflow::Site;
use blackops::prelude::*;

#[workflow]
#[operation("bench.three_steps")]
struct ThreeSteps;

#[workflow]
impl Workflow for ThreeSteps {
    type Value = Payload;
    type Outcome = usize;
    type Error = ();

    async fn run<'a>(
        &'a self,
        payload: Payload,
        flow: Flow<'a, Self>,
    ) -> Result<usize, WorkflowError<()>> {
        let index = payload.index;
        for (number, name) in STEPS.into_iter().enumerate() {
            flow.step(name, move |_| async move {
                step(index, number);
                Ok(())
            })
            .await?;
        }
        Ok(index)
    }
}

struct BlackOps(Site);

impl Engine for BlackOps {
    async fn set_up(url: &str, callers: usize) -> Result<Self> {
        Site::start(App::new(), url, callers).await.map(Self)
    }

    async fn run(&self, payload: Payload) -> Result<usize> {
        let handle = self.0.runtime.start::<ThreeSteps>(payload).await?;
        handle.outcome().await?.map_err(|error| anyhow!("a workflow ended with {error:?}"))
    }

    async fn recorded(&self) -> Result<(i64, i64)> {
        self.0.recorded().await
    }
}

fn main() -> Result<()> {
    bench_harness::workflow::main::<BlackOps>()
}
