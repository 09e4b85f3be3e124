//! `schedule pause`, `resume`, `trigger`, `backfill` and `repair`.

use blackops_core::app::App;
use blackops_core::operator::Headway;
use blackops_core::scheduler::{Backfilled, SlotReason};
use blackops_core::time::parse_schedule_time;
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{Session, scheduler};
use crate::arguments::TimingArgs;
use crate::bar::with_bar;
use crate::failure::Exit;
use crate::output::seconds;
use crate::signals::Signals;

#[derive(Args)]
pub(crate) struct Backfill {
    /// The name of the schedule
    name: String,
    /// The first time or date; without an offset, in the schedule's zone
    #[arg(long, value_name = "TIME")]
    from: String,
    /// The last time or date, which is included
    #[arg(long, value_name = "TIME")]
    to: String,
    /// Count the slots that would run, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    timing: TimingArgs,
}

pub(super) async fn pause(session: &Session, app: App, name: &str) -> Exit {
    let changed = session.connect(app).await?.pause_schedule(name).await?;
    session.output.ok(json!({ "schedule": name, "changed": changed }), || match changed {
        true => format!(
            "Paused {name}. Its slots are recorded as skipped until `schedule resume {name}`."
        ),
        false => format!("{name} is paused already."),
    })
}

pub(super) async fn resume(session: &Session, app: App, name: &str) -> Exit {
    let changed = session.connect(app).await?.resume_schedule(name).await?;
    session.output.ok(json!({ "schedule": name, "changed": changed }), || match changed {
        true => format!("Resumed {name}. `schedule backfill` runs the slots that it has missed."),
        false => format!("{name} is not paused."),
    })
}

pub(super) async fn trigger(session: &Session, app: App, name: &str, timing: &TimingArgs) -> Exit {
    let scheduler = scheduler(session, app, timing).await?;
    let it = Signals::listen().await?.supervise(scheduler.trigger(name)).await?;
    let unanswered = it.occurrence.as_ref().is_some_and(|it| it.accepted_at.is_none());
    let failed = unanswered || !matches!(it.reason, SlotReason::Ran | SlotReason::Unfinished);
    session.output.verdict(failed, &it, || &it.sentence)
}

pub(super) async fn backfill(session: &Session, app: App, settings: Backfill) -> Exit {
    #[derive(Serialize)]
    struct Body<'a> {
        dry_run: bool,
        #[serde(flatten)]
        done: &'a Backfilled,
    }

    let Backfill { name, from, to, dry_run, timing } = settings;
    let (from, to) = (parse_schedule_time(&from)?, parse_schedule_time(&to)?);
    let backfill =
        scheduler(session, app, &timing).await?.backfill(name, from, to).dry_run(dry_run);
    let signals = Signals::listen().await?;
    let done = with_bar("Backfilling", |bar| {
        signals.supervise(backfill.on_progress(move |done, of| bar(Headway::of(done, of))).start())
    });
    let done = done.await?;

    let failed = done.failed + done.remaining > 0;
    session.output.verdict(failed, Body { dry_run, done: &done }, || {
        let heading = match (done.first_at.map(seconds).zip(done.last_at.map(seconds)), dry_run) {
            (None, _) => "No slot in that range is left to run.".into(),
            (Some(_), _) if done.remaining > 0 => "Stopped. The same command carries on.".into(),
            (Some((first, last)), true) => format!("Would backfill from {first} to {last}."),
            (Some((first, last)), false) => format!("Backfilled from {first} to {last}."),
        };
        let Backfilled { slots, already_ran, purged, backfilled, taken_over, failed, remaining, .. } = done;
        format!(
            "{heading}\nslots: {slots}\nalready_ran: {already_ran}\npurged: {purged}\n\
             backfilled: {backfilled}\ntaken_over: {taken_over}\nfailed: {failed}\nremaining: {remaining}"
        )
    })
}

pub(super) async fn repair(session: &Session, app: App, name: Option<&str>) -> Exit {
    let runtime = session.connect(app).await?;
    let repair = match name {
        Some(name) => runtime.repair_schedule(name).await?,
        None => runtime.repair_schedules().await?,
    };
    let counts =
        format!("skips_removed: {}\ncancelled: {}", repair.skips_removed, repair.cancelled);
    session.output.ok(repair, || match (name, repair.repaired) {
        (Some(name), true) => {
            format!("Moved the cursor of {name} back to now.\n{counts}")
        }
        (Some(name), false) => {
            format!("The cursor of {name} is not in the future. Nothing was changed.")
        }
        (None, true) => format!("Moved the cursors that were in the future back to now.\n{counts}"),
        (None, false) => "No cursor is in the future. Nothing was changed.".into(),
    })
}
