//! `schedule create`, `change` and `delete`.

use blackops_core::app::App;
use blackops_core::scheduler::{ScheduleEdit, by_name};
use clap::{ArgGroup, Args};
use serde_json::json;

use super::Session;
use crate::failure::Exit;
use crate::output::{cell, seconds};
use crate::value::read_value;

#[derive(Args)]
pub(crate) struct Create {
    /// The operation's type and a key of your choice, such as report.send:customer-42
    #[arg(value_name = "TYPE:KEY")]
    name: String,
    /// Five fields: minute, hour, day, month and weekday
    #[arg(long, allow_hyphen_values = true)]
    cron: String,
    /// An IANA zone name
    #[arg(long, default_value = "UTC", allow_hyphen_values = true)]
    timezone: String,
    /// The value of each slot: JSON, `@FILE`, or `-` for standard input
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    value: Option<String>,
    /// Replace the schedule if it exists
    #[arg(long)]
    replace: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("changes").required(true).multiple(true))]
pub(crate) struct Change {
    /// The name of the schedule
    #[arg(value_name = "TYPE:KEY")]
    name: String,
    /// Five fields: minute, hour, day, month and weekday
    #[arg(long, group = "changes", allow_hyphen_values = true)]
    cron: Option<String>,
    /// An IANA zone name
    #[arg(long, group = "changes", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// The value of each slot: JSON, `@FILE`, or `-` for standard input
    #[arg(long, group = "changes", value_name = "JSON", allow_hyphen_values = true)]
    value: Option<String>,
}

pub(super) async fn create(session: &Session, app: App, it: Create) -> Exit {
    let value = it.value.map(read_value).transpose()?;
    let create = by_name::create(session.connect(app).await?, &it.name, it.cron, value.as_deref())?;
    let create = if it.replace { create.or_replace() } else { create };
    report(session, "Stored", &create.timezone(it.timezone).await?)
}

pub(super) async fn change(session: &Session, app: App, it: Change) -> Exit {
    let value = it.value.map(read_value).transpose()?;
    let runtime = session.connect(app).await?;
    let edit = by_name::change(runtime, &it.name, it.cron, it.timezone, value.as_deref()).await?;
    report(session, "Changed", &edit)
}

pub(super) async fn delete(session: &Session, app: App, name: &str) -> Exit {
    by_name::delete(session.connect(app).await?, name).await?;
    session.output.ok(json!({ "name": name }), || format!("Deleted {name}."))
}

fn report(session: &Session, verb: &str, edit: &ScheduleEdit) -> Exit {
    let ScheduleEdit { name, changed, next_at, .. } = edit;
    session.output.ok(edit, || {
        let heading =
            if *changed { format!("{verb} {name}.") } else { format!("{name} is so already.") };
        format!("{heading}\nnext_at: {}", cell(next_at.map(seconds)))
    })
}
