//! `schedule daemon`.

use blackops_core::app::App;
use clap::Args;
use serde_json::json;

use super::Session;
use crate::arguments::TimingArgs;
use crate::commands::monitor::MonitorArgs;
use crate::failure::Exit;
use crate::signals::Signals;

#[derive(Args)]
pub(crate) struct Daemon {
    #[command(flatten)]
    timing: TimingArgs,
    #[command(flatten)]
    monitor: MonitorArgs,
}

pub(super) async fn run(session: &Session, app: App, settings: Daemon) -> Exit {
    let signals = Signals::listen().await?;
    let (timing, runtime) = (settings.timing.timing()?, session.connect(app).await?);
    let _server = settings.monitor.serve(runtime).await?;
    let scheduler = runtime.scheduler().lease(timing.lease).grace(timing.grace);
    tracing::info!(target: "blackops", "evaluating schedules at each minute");
    signals.supervise(scheduler.start()).await?;
    session.output.ok(json!({}), || "Scheduler stopped.")
}
