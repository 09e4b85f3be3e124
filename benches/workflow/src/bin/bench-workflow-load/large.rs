//! One workflow with many steps or many children. If time grows linearly, the rate holds.

use std::time::Instant;

use anyhow::{Result, ensure};
use bench_harness::workflow::{check_recorded, expect_steps, step_ran};
use bench_workflow::Site;
use blackops::Operation;
use blackops::prelude::*;
use blackops::workflow::join_all;
use serde_json::{Value, json};

const CONCURRENCY: usize = 1000;

/// The first index, and how many follow.
type Span = (usize, usize);

/// Takes its steps one after another, and gives their number.
#[workflow]
#[operation("bench.chain")]
struct Chain;

#[workflow]
impl Workflow for Chain {
    type Value = Span;
    type Outcome = usize;
    type Error = ();

    async fn run<'a>(
        &'a self,
        (first, steps): Span,
        flow: Flow<'a, Self>,
    ) -> Result<usize, WorkflowError<()>> {
        for index in first..first + steps {
            flow.step("link", move |_| async move {
                step_ran(index);
                Ok(())
            })
            .await?;
        }
        Ok(steps)
    }
}

/// Starts children of one step each, all at once, and adds up their outcomes.
#[workflow]
#[operation("bench.fan")]
struct Fan;

#[workflow]
impl Workflow for Fan {
    type Value = Span;
    type Outcome = usize;
    type Error = ();

    async fn run<'a>(
        &'a self,
        (first, children): Span,
        flow: Flow<'a, Self>,
    ) -> Result<usize, WorkflowError<()>> {
        let children = (first..first + children).map(|index| flow.child::<Chain>((index, 1)));
        join_all(children).await.into_iter().sum()
    }
}

pub async fn steps(url: &str, steps: usize) -> Result<Value> {
    rate::<Chain>(url, steps, 0).await
}

pub async fn children(url: &str, children: usize) -> Result<Value> {
    rate::<Fan>(url, children, 1).await
}

/// Steps a second, from the start of `W` to its outcome.
async fn rate<W>(url: &str, steps: usize, children_per_step: usize) -> Result<Value>
where
    W: Operation + Workflow<Value = Span, Outcome = usize, Error = ()>,
{
    // Opening connections would otherwise slow the smaller case most, and flatter the ratio.
    const WARM_UP: usize = 100;
    let total = WARM_UP + steps;
    let tally = expect_steps(total);
    let site = Site::start(App::new().only::<Chain>().only::<Fan>(), url, CONCURRENCY).await?;
    let run = async |span: Span| {
        let started = Instant::now();
        let outcome = site.runtime.start::<W>(span).await?.outcome().await?;
        ensure!(outcome == Ok(span.1), "the workflow ended with {outcome:?}");
        Ok(started.elapsed())
    };
    run((0, WARM_UP)).await?;
    let time = run((WARM_UP, steps)).await?;

    tally.check("as a step")?;
    check_recorded(site.recorded().await?, 2 + total * children_per_step, total)?;
    Ok(json!({ "per_second": steps as f64 / time.as_secs_f64() }))
}
