//! The workflow benchmark's cases, written once for every [`Engine`].

use std::process::exit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::{Call, Payload, Tally, scaled};

/// The names of the steps of the workflow that is compared.
pub const STEPS: [&str; 3] = ["first", "second", "third"];

const MIN_WARM_UP: usize = 50;

static TALLY: OnceLock<Tally> = OnceLock::new();

/// A workflow engine, driven through its public API with durability on.
pub trait Engine: Sized + Send + Sync + 'static {
    /// How often each workflow calls [`step`].
    const STEPS_RUN: usize = STEPS.len();

    /// How many steps, children or calls [`recorded`](Self::recorded) finds for each workflow.
    const STEPS_RECORDED: usize = STEPS.len();

    /// Creates the schema and starts whatever runs workflows, with the settings for this many
    /// concurrent callers. It is never timed.
    fn set_up(url: &str, callers: usize) -> impl Future<Output = Result<Self>>;

    /// Starts a workflow and waits for its outcome, which is [`Payload::index`].
    ///
    /// Each of its [`STEPS`] only calls [`step`], and is durable before the next begins.
    fn run(&self, payload: Payload) -> impl Future<Output = Result<usize>> + Send;

    /// Counts the completed workflows and the recorded steps in the database.
    fn recorded(&self) -> impl Future<Output = Result<(i64, i64)>> + Send;
}

#[derive(Clone, Copy, Deserialize)]
enum Case {
    #[serde(rename = "callers_64")]
    Callers64,
    #[serde(rename = "callers_256")]
    Callers256,
    #[serde(rename = "callers_1000")]
    Callers1000,
    #[serde(rename = "latency")]
    Latency,
}

impl Case {
    /// How many callers there are, and how many workflows are timed.
    fn size(self) -> (usize, usize) {
        match self {
            Self::Callers64 => (64, 10_000),
            Self::Callers256 => (256, 10_000),
            // With fewer, the callers would spend much of the time starting and running out.
            Self::Callers1000 => (1000, 50_000),
            Self::Latency => (1, 501),
        }
    }
}

/// The whole body of step `number` of the workflow with this index.
pub fn step(workflow: usize, number: usize) {
    step_ran(workflow * STEPS.len() + number);
}

/// Notes that a step ran. Steps are numbered from zero across all workflows.
pub fn step_ran(index: usize) {
    TALLY.get().expect("steps are expected before they run").mark(index);
}

/// Begins to count calls of [`step_ran`].
pub fn expect_steps(steps: usize) -> &'static Tally {
    assert!(TALLY.get().is_none(), "a process runs one case");
    TALLY.get_or_init(|| Tally::new(steps))
}

/// Fails unless the database shows exactly these numbers of completed workflows and of steps.
pub fn check_recorded(found: (i64, i64), workflows: usize, steps: usize) -> Result<()> {
    let expected = (workflows.try_into()?, steps.try_into()?);
    ensure!(found == expected, "{found:?} workflows and steps were recorded, not {expected:?}");
    Ok(())
}

/// Runs the case that the command line names, and prints its figures.
pub fn main<E: Engine>() -> Result<()> {
    let Call::<Case> { case, url, .. } = Call::parse()?;
    let runtime = Runtime::new()?;
    let engine = Arc::new(runtime.block_on(E::set_up(&url, case.size().0))?);
    // Applications call from tasks. The main thread would add a wake-up to every await.
    println!("{}", runtime.block_on(runtime.spawn(measure(engine.clone(), case)))??);
    // The database is about to be dropped, so the engine has no reason to stop gracefully.
    exit(0)
}

async fn measure<E: Engine>(engine: Arc<E>, case: Case) -> Result<Value> {
    let (callers, timed) = case.size();
    // The first workflows open connections and prepare statements.
    let (warm_up, timed) = (callers.max(MIN_WARM_UP), scaled(timed)?);
    let total = warm_up + timed;
    let tally = expect_steps(total * E::STEPS_RUN);
    call(&engine, callers, 0, warm_up).await?;

    let figures = if let Case::Latency = case {
        let mut times = Vec::with_capacity(timed);
        for index in warm_up..total {
            let started = Instant::now();
            run_one(&*engine, index).await?;
            times.push(started.elapsed());
        }
        times.sort();
        json!({ "p50_ms": times[timed / 2].as_secs_f64() * 1e3 })
    } else {
        let started = Instant::now();
        call(&engine, callers, warm_up, total).await?;
        json!({ "per_second": timed as f64 / started.elapsed().as_secs_f64() })
    };
    tally.check("as a step")?;
    check_recorded(engine.recorded().await?, total, total * E::STEPS_RECORDED)?;
    Ok(figures)
}

/// Each caller runs one workflow at a time, until all from `first` to before `end` are taken.
async fn call(engine: &Arc<impl Engine>, callers: usize, first: usize, end: usize) -> Result<()> {
    let (next, mut tasks) = (Arc::new(AtomicUsize::new(first)), JoinSet::new());
    for _ in 0..callers {
        let (engine, next) = (engine.clone(), next.clone());
        tasks.spawn(async move {
            loop {
                match next.fetch_add(1, Relaxed) {
                    index if index < end => run_one(&*engine, index).await?,
                    _ => return anyhow::Ok(()),
                }
            }
        });
    }
    while let Some(ended) = tasks.join_next().await {
        ended??;
    }
    Ok(())
}

async fn run_one(engine: &impl Engine, index: usize) -> Result<()> {
    let outcome = engine.run(Payload::new(index)).await?;
    ensure!(outcome == index, "workflow {index} gave the outcome {outcome}");
    Ok(())
}
