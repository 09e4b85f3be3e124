//! The part of the database that comes from really running things.

use anyhow::Result;
use blackops::prelude::*;
use blackops::workflow::join_all;
use blackops::{OperationId, Runtime};

pub const QUEUES: usize = 20;
const SCHEDULES: usize = 1000;
const STEPS: usize = 10_000;
const CHILDREN: usize = 1000;

macro_rules! idle {
    ($($name:ident),+) => {$(
        impl Handler for $name {
            type Value = ();
            type Outcome = ();

            async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<()> {
                Ok(())
            }
        }
    )+};
}

#[deferred]
#[schedulable]
#[operation("bench.job")]
struct Job;

#[deferred]
#[operation("bench.rare")]
struct Rare;

idle!(Job, Rare);

#[workflow]
#[operation("bench.large")]
struct Large;

#[workflow]
impl Workflow for Large {
    type Value = ();
    type Outcome = ();
    type Error = ();

    async fn run<'a>(&'a self, (): (), flow: Flow<'a, Self>) -> Result<(), WorkflowError<()>> {
        join_all((0..STEPS).map(|_| flow.step("step", |_| async { Ok(()) }))).await;
        join_all((0..CHILDREN).map(|_| flow.enqueue::<Job>(()))).await;
        let _ = flow.call_by_name::<(), ()>("other/other/things/get", ()).await;
        Ok(())
    }
}

/// Makes the lanes, the schedules and one large workflow, whose id it gives.
pub async fn seed(runtime: &Runtime) -> Result<OperationId> {
    for queue in 0..QUEUES {
        runtime.enqueue::<Job>(()).queue(format!("queue-{queue}")).await?;
    }
    runtime.enqueue::<Rare>(()).await?;
    for key in 0..SCHEDULES {
        let schedule = runtime.create_schedule::<Job>(key.to_string(), "0 * * * *", ());
        schedule.timezone("Europe/Berlin").await?;
    }
    let run = runtime.start::<Large>(()).await?.id();
    runtime.worker().until_idle().start().await?;
    runtime.close().await;
    Ok(run)
}
