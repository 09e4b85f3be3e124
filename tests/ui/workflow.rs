//! Each line or item has one mistake about workflows, and gets one error.

use std::time::{Duration, Instant, SystemTime};

use blackops::prelude::*;

#[workflow]
#[operation("flow.careless")]
struct Careless;

#[workflow]
impl Workflow for Careless {
    type Value = ();
    type Outcome = ();
    type Error = ();

    async fn run<'a>(&'a self, (): (), flow: Flow<'a, Self>) -> Result<(), WorkflowError<()>> {
        let _ = SystemTime::now();
        let _ = chrono::Utc::now();
        tokio::time::sleep(Duration::ZERO).await;
        tokio::spawn(async {});
        let _ = fastrand::u8(..);
        tokio::select! {
            _ = flow.sleep(Duration::ZERO) => {}
        }

        // Anything goes in a step, and only there.
        flow.step("free", |_| async { Ok((SystemTime::now(), fastrand::u8(..))) }).await?;
        flow.step::<u8, _, _>("typed", |_| async { Ok(fastrand::u8(..)) }).await?;
        let _ = Instant::now();
        let _ = fastrand::Rng::with_seed(flow.random());
        flow.signal::<String>().await?;
        Ok(())
    }
}

#[workflow]
#[operation("flow.unchecked")]
struct Unchecked;

impl Workflow for Unchecked {
    type Value = ();
    type Outcome = ();
    type Error = ();

    async fn run<'a>(&'a self, (): (), _: Flow<'a, Self>) -> Result<(), WorkflowError<()>> {
        Ok(())
    }
}

#[workflow]
#[deferred]
#[operation("flow.twice")]
struct Twice;

#[workflow(queue = "misplaced")]
impl Workflow for Twice {
    type Value = ();
    type Outcome = ();
    type Error = ();

    async fn run<'a>(&'a self, (): (), _: Flow<'a, Self>) -> Result<(), WorkflowError<()>> {
        Ok(())
    }
}

#[signal]
#[derive(serde::Serialize, serde::Deserialize)]
struct Nameless;

#[signal("Not A Name")]
#[derive(serde::Serialize, serde::Deserialize)]
struct Misnamed;

fn main() {}
