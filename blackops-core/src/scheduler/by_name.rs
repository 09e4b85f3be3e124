//! Edits of schedules for the command line, which has a name and JSON that someone typed.

use super::edit::{self, Action, Edit};
use super::plan::{declaration, no_such_schedule, require_possible, schedulable};
use super::{CreateSchedule, ScheduleEdit};
use crate::error::{Fallible, RuntimeError};
use crate::runtime::Runtime;

pub fn create<'r>(
    runtime: &'r Runtime,
    name: &str,
    cron: String,
    json: Option<&str>,
) -> Fallible<CreateSchedule<'r>> {
    let edit = edit_of(runtime, name, Action::Create)?;
    let value = Some(edit.entry.parse_value(json)?);
    Ok(CreateSchedule(Edit { cron: Some(cron), value, ..edit }))
}

pub async fn change(
    runtime: &Runtime,
    name: &str,
    cron: Option<String>,
    timezone: Option<String>,
    json: Option<&str>,
) -> Fallible<ScheduleEdit> {
    let edit = edit_of(runtime, name, Action::Change)?;
    let value = json.map(|json| edit.entry.parse_value(Some(json))).transpose()?;
    Edit { cron, timezone, value, ..edit }.submit().await
}

/// Deletes a run-time schedule, or forgets one that the application no longer has.
pub async fn delete(runtime: &Runtime, name: &str) -> Fallible<()> {
    require_possible(runtime.registry(), name)?;
    refuse_declared(runtime, name)?;
    let deleted = runtime.on_schedule(name, |runtime, name| async move {
        let mut tx = runtime.store().write().await?;
        let deleted = edit::delete(&mut tx, &name).await?;
        tx.commit().await.map(|()| deleted)
    });
    if deleted.await? { Ok(()) } else { Err(no_such_schedule(runtime.registry(), name)) }
}

fn refuse_declared(runtime: &Runtime, name: &str) -> Fallible<()> {
    let Some((_, entry)) = declaration(runtime.registry(), name) else { return Ok(()) };
    Err(RuntimeError::Input(format!(
        "the schedule `{name}` is declared at {}; edit it there, or use `schedule pause`",
        entry.definition.place
    )))
}

fn edit_of<'r>(runtime: &'r Runtime, name: &str, action: Action) -> Fallible<Edit<'r>> {
    refuse_declared(runtime, name)?;
    let Some((operation_type, key)) = name.split_once(':') else {
        let example = runtime.registry().schedulable().first().copied().unwrap_or("report.send");
        return Err(RuntimeError::Input(format!(
            "the name of a run-time schedule is `TYPE:KEY`, such as `{example}:customer-42`"
        )));
    };
    let entry = runtime.registry().find(operation_type)?;
    schedulable(entry)?;
    Ok(Edit::new(runtime, entry.clone(), key.into(), action))
}
