//! `worker run` and `worker list`.

use blackops_core::app::App;
use blackops_core::worker::DEFAULT_CONCURRENCY;
use clap::{Args, Subcommand};
use serde_json::json;

use super::Session;
use super::monitor::MonitorArgs;
use crate::arguments::TimingArgs;
use crate::failure::Exit;
use crate::output::{counts, seconds, table};
use crate::signals::Signals;

#[derive(Subcommand)]
pub(crate) enum Worker {
    /// Run deferred operations until stopped
    Run(Settings),
    /// Show the workers that are running, or were until lately
    List,
}

#[derive(Args)]
pub(crate) struct Settings {
    /// A queue to serve; repeat it, or separate names with commas [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', alias = "queues")]
    queue: Vec<String>,
    /// How many attempts may run at once
    #[arg(long, default_value_t = DEFAULT_CONCURRENCY)]
    concurrency: usize,
    /// Exit when nothing that this worker can run is due or running
    #[arg(long)]
    until_idle: bool,
    #[command(flatten)]
    timing: TimingArgs,
    #[command(flatten)]
    monitor: MonitorArgs,
}

pub(super) async fn run(session: &Session, app: App, command: Worker) -> Exit {
    match command {
        Worker::Run(settings) => work(session, app, settings).await,
        Worker::List => list(session, app).await,
    }
}

async fn work(session: &Session, app: App, settings: Settings) -> Exit {
    let timing = settings.timing.timing()?;
    let signals = Signals::listen().await?;
    let runtime = session.connect(app).await?;
    let _server = settings.monitor.serve(runtime).await?;
    let worker = runtime.worker();
    let worker = worker.concurrency(settings.concurrency).lease(timing.lease).grace(timing.grace);
    let worker = settings.queue.iter().fold(worker, |worker, queue| worker.queue(queue.trim()));
    let worker = if settings.until_idle { worker.until_idle() } else { worker };
    let report = signals.supervise(worker.start()).await?;
    session.output.ok(report, || counts("Worker stopped.", &report))
}

async fn list(session: &Session, app: App) -> Exit {
    let workers = session.connect(app).await?.workers().await?;
    session.output.ok(json!({ "workers": workers }), || {
        let rows = workers.iter().map(|it| {
            [
                it.host.clone(),
                it.pid.to_string(),
                if it.alive { "alive" } else { "silent" }.into(),
                format!("{}/{}", it.running, it.concurrency),
                if it.queues.is_empty() { "all".into() } else { it.queues.join(",") },
                seconds(it.started_at),
                seconds(it.seen_at),
            ]
        });
        table(["HOST", "PID", "STATE", "RUNNING", "QUEUES", "STARTED", "SEEN"], rows)
    })
}
