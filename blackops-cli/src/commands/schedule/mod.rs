//! The `schedule` commands.

mod control;
mod daemon;
mod edit;
mod look;

use blackops_core::app::App;
use blackops_core::scheduler::Scheduler;
use clap::Subcommand;

pub(super) use self::look::summary;
use super::Session;
use super::calendar;
use crate::arguments::{Next, TimingArgs};
use crate::failure::{Exit, Failure};
use crate::output::counts;
use crate::signals::Signals;

#[derive(Subcommand)]
pub(crate) enum Schedule {
    /// Evaluate every schedule once, and exit
    Run(TimingArgs),
    /// Evaluate every schedule at each minute, until stopped
    Daemon(daemon::Daemon),
    /// Show the schedules, with their next and last runs
    List(look::List),
    /// Show a schedule's occurrences, newest first
    History {
        /// The name of the schedule
        name: String,
        /// How many to show
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        limit: u32,
    },
    /// Say why a slot ran, or did not
    Explain {
        /// The name of the schedule
        name: String,
        /// A time or a date; without an offset, in the schedule's zone [default: its last slot]
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
    },
    /// Show the next slots of a cron expression
    Next(Next),
    /// Keep a schedule's slots from running
    Pause {
        /// The name of the schedule
        name: String,
    },
    /// Let a paused schedule run again, from its next slot
    Resume {
        /// The name of the schedule
        name: String,
    },
    /// Start a schedule's operation now
    Trigger {
        /// The name of the schedule
        name: String,
        #[command(flatten)]
        timing: TimingArgs,
    },
    /// Run the slots in a range that never ran, oldest first
    Backfill(control::Backfill),
    /// Make a schedule for an operation that has `#[schedulable]`
    Create(edit::Create),
    /// Change a schedule that was made at run time
    Change(edit::Change),
    /// Delete a schedule that was made at run time, or forget one that is no longer declared
    Delete {
        /// The name of the schedule
        name: String,
    },
    /// Bring back a cursor that a wrong clock left in the future
    Repair {
        /// The name of the schedule
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// Repair every schedule that needs it
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

pub(super) async fn run(session: &Session, app: App, command: Schedule) -> Exit {
    match command {
        Schedule::Run(timing) => once(session, app, &timing).await,
        Schedule::Daemon(settings) => daemon::run(session, app, settings).await,
        Schedule::List(list) => look::list(session, app, list).await,
        Schedule::History { name, limit } => look::history(session, app, &name, limit).await,
        Schedule::Explain { name, at } => look::explain(session, app, &name, at.as_deref()).await,
        Schedule::Next(next) => calendar::next(session.output, &next),
        Schedule::Pause { name } => control::pause(session, app, &name).await,
        Schedule::Resume { name } => control::resume(session, app, &name).await,
        Schedule::Trigger { name, timing } => control::trigger(session, app, &name, &timing).await,
        Schedule::Backfill(backfill) => control::backfill(session, app, backfill).await,
        Schedule::Create(create) => edit::create(session, app, create).await,
        Schedule::Change(change) => edit::change(session, app, change).await,
        Schedule::Delete { name } => edit::delete(session, app, &name).await,
        Schedule::Repair { name, .. } => control::repair(session, app, name.as_deref()).await,
    }
}

async fn once(session: &Session, app: App, timing: &TimingArgs) -> Exit {
    let scheduler = scheduler(session, app, timing).await?;
    let report = Signals::listen().await?.supervise(scheduler.run_once()).await?;
    let text = || counts("Scheduled operation run completed.", &report);
    session.output.verdict(report.failed > 0, report, text)
}

async fn scheduler(session: &Session, app: App, timing: &TimingArgs) -> Result<Scheduler, Failure> {
    let timing = timing.timing()?;
    Ok(session.connect(app).await?.scheduler().lease(timing.lease).grace(timing.grace))
}
