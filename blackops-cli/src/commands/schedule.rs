//! `schedule run`, `list`, `history` and `repair`.

use blackops_core::app::App;
use blackops_core::scheduler::ScheduleSummary;
use blackops_core::task::Timing;
use serde_json::json;

use super::Session;
use crate::failure::Exit;
use crate::output::{cell, counts, seconds, table};
use crate::signals::Signals;

pub(super) async fn run(session: &Session, app: App, timing: Timing) -> Exit {
    let scheduler = session.connect(app).await?.scheduler().lease(timing.lease).grace(timing.grace);
    let report = Signals::listen().await?.supervise(scheduler.run_once()).await?;
    let status = if report.failed == 0 { "ok" } else { "failed" };
    session.output.report(status, report, || counts("Scheduled operation run completed.", &report));
    Ok(u8::from(report.failed > 0))
}

pub(super) async fn list(session: &Session, app: App) -> Exit {
    let schedules = session.connect(app).await?.schedules().await?;
    session.output.ok(json!({ "schedules": schedules }), || summary(&schedules))
}

pub(super) fn summary(schedules: &[ScheduleSummary]) -> String {
    let rows = schedules.iter().map(|it| {
        [
            it.name.clone(),
            it.cron.split_whitespace().collect::<Vec<_>>().join(" "),
            it.timezone.clone(),
            it.strategy.to_string(),
            cell(it.next_at.map(seconds)),
            cell(it.last.as_ref().map(|last| seconds(last.scheduled_at))),
            cell(it.last.as_ref().map(|last| last.state)),
        ]
    });
    table(["SCHEDULE", "CRON", "TIMEZONE", "STRATEGY", "NEXT", "LAST", "STATE"], rows)
}

pub(super) async fn history(session: &Session, app: App, name: &str, limit: u32) -> Exit {
    let occurrences = session.connect(app).await?.schedule_history(name, limit as usize).await?;
    session.output.ok(json!({ "schedule": name, "occurrences": occurrences }), || {
        let rows = occurrences.iter().map(|it| {
            let blocker = it.blocked_by.map(|id| format!("blocked by {id}"));
            [
                seconds(it.scheduled_at),
                seconds(it.evaluated_at),
                it.state.to_string(),
                cell(it.category.as_ref()),
                cell(it.operation_id.map(|id| id.to_string()).or(blocker)),
            ]
        });
        table(["SLOT", "EVALUATED", "STATE", "CATEGORY", "OPERATION"], rows)
    })
}

pub(super) async fn repair(session: &Session, app: App, name: &str) -> Exit {
    let repair = session.connect(app).await?.repair_schedule(name).await?;
    session.output.ok(repair, || match repair.repaired {
        true => format!(
            "Moved the cursor of {name} back to now.\nskips_removed: {}",
            repair.skips_removed
        ),
        false => format!("The cursor of {name} is not in the future. Nothing was changed."),
    })
}
