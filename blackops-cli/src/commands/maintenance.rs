//! `maintenance run` and `maintenance daemon`. Neither ever starts a schedule.

use std::time::Duration;

use blackops_core::app::App;
use blackops_core::controls::Controls;
use blackops_core::duration::parse_duration;
use blackops_core::operator::{Purged, Retention, purge_watched};
use clap::{Args, Subcommand};
use serde::Serialize;

use super::Session;
use crate::bar::with_bar;
use crate::failure::{Exit, Failure};
use crate::output::{counts, warn};
use crate::signals::Signals;

#[derive(Subcommand)]
pub(crate) enum Maintenance {
    /// Purge once, and exit
    Run {
        #[command(flatten)]
        periods: Periods,
        /// Count what would be deleted, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Purge again and again, until stopped
    Daemon {
        #[command(flatten)]
        periods: Periods,
        /// The pause between purges
        #[arg(long, default_value = "1m", value_parser = parse_duration, value_name = "DURATION")]
        interval: Duration,
    },
}

/// Each overrides the application's own period.
#[derive(Args)]
pub(crate) struct Periods {
    /// How long to keep completed operations and skipped slots, such as 7d
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    keep_completed: Option<Duration>,
    /// How long to keep operations that ended in any other way
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    keep_failed: Option<Duration>,
    /// How long to keep idempotency keys after their operation has ended
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    keep_keys: Option<Duration>,
}

#[derive(Serialize)]
struct Body {
    dry_run: bool,
    #[serde(flatten)]
    purged: Purged,
}

pub(super) async fn run(session: &Session, app: App, command: Maintenance) -> Exit {
    let (Maintenance::Run { periods, .. } | Maintenance::Daemon { periods, .. }) = &command;
    let runtime = session.connect(app).await?;
    let retention = periods
        .keep_completed
        .into_iter()
        .fold(Controls(runtime).registry().retention, Retention::completed);
    let retention = periods.keep_failed.into_iter().fold(retention, Retention::failed);
    let retention = periods.keep_keys.into_iter().fold(retention, Retention::keys);
    if retention == Retention::new() {
        warn(
            "note: no retention policy is set, so nothing is deleted; add `.retention(…)` to the `App`, or `--keep-completed 7d`",
        );
    }

    let interval = match command {
        Maintenance::Daemon { interval, .. } if interval >= Duration::from_secs(1) => interval,
        Maintenance::Daemon { .. } => {
            return Err(Failure::Configuration("the interval must be at least 1s".into()));
        }
        Maintenance::Run { dry_run, .. } => {
            let verb = if dry_run { "Counting" } else { "Purging" };
            let purged =
                with_bar(verb, |bar| purge_watched(runtime, retention, dry_run, bar)).await?;
            let heading = match dry_run {
                true => "Dry run: these would be deleted.",
                false if purged == Purged::default() => "Nothing was deleted.",
                false => "Deleted.",
            };
            return session.output.ok(Body { dry_run, purged }, || counts(heading, &purged));
        }
    };

    let signals = Signals::listen().await?;
    let mut total = Purged::default();
    let purge_for_ever = async {
        loop {
            match runtime.purge(retention, false).await {
                Ok(Purged { operations, keys, skips, calls, .. }) => {
                    tracing::info!(target: "blackops", operations, keys, skips, calls, "purged");
                    total.operations += operations;
                    total.keys += keys;
                    total.skips += skips;
                    total.calls += calls;
                }
                Err(error) => tracing::warn!(target: "blackops", "{error}; trying again"),
            }
            tokio::time::sleep(interval).await;
        }
    };
    tokio::select! {
        () = purge_for_ever => {}
        () = signals.received() => {}
    }
    session
        .output
        .ok(Body { dry_run: false, purged: total }, || counts("Maintenance stopped.", &total))
}
