//! `schedule list`, `history` and `explain`.

use blackops_core::app::App;
use blackops_core::calendar::Cron;
use blackops_core::context::SlotSource;
use blackops_core::scheduler::ScheduleSummary;
use blackops_core::time::parse_schedule_time;
use clap::Args;
use serde_json::json;

use super::Session;
use crate::failure::Exit;
use crate::output::{cell, seconds, table};

#[derive(Args)]
pub(crate) struct List {
    /// Start after this name. `TYPE:` leads to the run-time schedules of a type
    #[arg(long, value_name = "NAME")]
    after: Option<String>,
    /// How many to show
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
}

pub(super) async fn list(session: &Session, app: App, list: List) -> Exit {
    let runtime = session.connect(app).await?;
    let page = runtime.schedule_page(list.after.as_deref(), list.limit as usize).await?;
    session.output.ok(&page, || {
        let more = page.next.as_ref().map(|next| format!("\n\nFor more, add `--after {next}`."));
        let mut text = summary(&page.schedules);
        for name in &page.unreadable {
            text +=
                &format!("\n{name} cannot run: this binary cannot read its expression or zone.");
        }
        text + &more.unwrap_or_default()
    })
}

pub(crate) fn summary(schedules: &[ScheduleSummary]) -> String {
    let rows = schedules.iter().map(|it| {
        [
            it.name.clone(),
            it.status.to_string(),
            Cron::tidy(&it.cron),
            it.timezone.clone(),
            it.strategy.to_string(),
            cell(it.next_at.map(seconds)),
            cell(it.last.as_ref().map(|last| seconds(last.scheduled_at))),
            cell(it.last.as_ref().map(|last| last.state)),
            it.description.clone(),
        ]
    });
    table(
        ["SCHEDULE", "STATUS", "CRON", "TIMEZONE", "STRATEGY", "NEXT", "LAST", "STATE", "RUNS"],
        rows,
    )
}

pub(super) async fn history(session: &Session, app: App, name: &str, limit: u32) -> Exit {
    let occurrences = session.connect(app).await?.schedule_history(name, limit as usize).await?;
    session.output.ok(json!({ "schedule": name, "occurrences": occurrences }), || {
        let rows = occurrences.iter().map(|it| {
            let blocker = it.blocked_by.map(|id| format!("blocked by {id}"));
            let source = match (it.source, it.took_over) {
                (SlotSource::Slot, _) => String::new(),
                (source, None) => format!(" ({source})"),
                (source, Some(skip)) => format!(" ({source}, was {skip})"),
            };
            [
                seconds(it.scheduled_at),
                seconds(it.evaluated_at),
                it.state.to_string(),
                cell(it.category.as_ref()),
                cell(it.operation_id.map(|id| id.to_string()).or(blocker)) + &source,
            ]
        });
        table(["SLOT", "EVALUATED", "STATE", "CATEGORY", "OPERATION"], rows)
    })
}

pub(super) async fn explain(session: &Session, app: App, name: &str, at: Option<&str>) -> Exit {
    let at = at.map(parse_schedule_time).transpose()?;
    let explanation = session.connect(app).await?.explain_schedule(name, at).await?;
    session.output.ok(&explanation, || &explanation.sentence)
}
