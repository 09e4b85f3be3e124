//! `operation list` and `operation run`.

use blackops_core::app::App;
use blackops_core::controls::Controls;
use blackops_core::rules::lifecycle::State;
use blackops_core::task::Timing;
use serde::Serialize;
use serde_json::json;

use super::Session;
use crate::failure::Exit;
use crate::manifest::describe;
use crate::output::{cell, printable, table};
use crate::signals::Signals;
use crate::value::read_value;

pub(super) fn list(session: &Session, app: App) -> Exit {
    let registry = session.registry(app)?;
    session.output.ok(json!({ "operations": describe(&registry) }), || {
        let rows = registry.operations().map(|entry| {
            let it = &entry.definition;
            let kind = match (it.ephemeral, it.workflow) {
                (true, _) => ", ephemeral",
                (_, true) => ", workflow",
                _ => "",
            };
            let schedule = it.schedule.map(|schedule| schedule.name);
            [
                it.name.to_owned(),
                format!("{}{kind}", it.strategy),
                cell(schedule.or(it.schedulable.map(|_| "at run time"))),
                cell(it.policy_name()),
                it.place.to_owned(),
            ]
        });
        table(["TYPE", "STRATEGY", "SCHEDULE", "POLICY", "SOURCE"], rows)
    })
}

pub(super) async fn run(
    session: &Session,
    app: App,
    operation_type: &str,
    value: Option<String>,
    timing: Timing,
) -> Exit {
    #[derive(Serialize)]
    struct Body<'a> {
        operation_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        category: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        code: Option<&'a str>,
    }

    let registry = session.registry(app)?;
    let entry = registry.find(operation_type)?.clone();
    let value = entry.parse_value(value.map(read_value).transpose()?.as_deref())?;
    let task = Controls(session.open(registry).await?).run(entry, value, timing).await?;
    let run = Signals::listen().await?.supervise(task).await?;

    let (id, state) = (run.id, run.state());
    let body = Body { operation_id: id.to_string(), category: run.category(), code: run.code() };
    session.output.report(&state.to_string(), &body, || {
        let reasons = [("category", body.category), ("code", body.code)];
        let reasons = reasons
            .iter()
            .filter_map(|(name, text)| Some(format!("\n{name}: {}", printable((*text)?))));
        format!("operation_id: {id}\nstatus: {state}{}", reasons.collect::<String>())
    });
    Ok(u8::from(!matches!(state, State::Accepted | State::Completed)))
}
