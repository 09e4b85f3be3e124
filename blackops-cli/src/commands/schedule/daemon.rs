//! `schedule daemon`.

use blackops_core::app::App;
use clap::Args;
use serde_json::json;

use super::{Session, scheduler};
use crate::arguments::TimingArgs;
use crate::failure::Exit;
use crate::signals::Signals;

#[derive(Args)]
pub(crate) struct Daemon {
    #[command(flatten)]
    timing: TimingArgs,
}

pub(super) async fn run(session: &Session, app: App, settings: Daemon) -> Exit {
    let signals = Signals::listen().await?;
    let scheduler = scheduler(session, app, &settings.timing).await?;
    tracing::info!(target: "blackops", "evaluating schedules at each minute");
    signals.supervise(scheduler.start()).await?;
    session.output.ok(json!({}), || "Scheduler stopped.")
}
