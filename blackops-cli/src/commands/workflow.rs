//! `workflow start`, `find`, `signal`, `cancel`, `list`, `history` and `replay`.

use blackops_core::app::App;
use blackops_core::clock::timestamp;
use blackops_core::controls::Controls;
use blackops_core::id::OperationId;
use blackops_core::operator::View;
use blackops_core::workflow::{HistoryEntry, signal_by_name};
use clap::Subcommand;
use serde::Serialize;
use serde_json::json;

use super::{Session, operator};
use crate::failure::{Exit, Failure};
use crate::output::{cell, more, printable, seconds, table};
use crate::value::read_value;

#[derive(Subcommand)]
pub(crate) enum Workflow {
    /// Start a workflow, for a worker to run
    Start {
        /// The workflow's type
        #[arg(value_name = "TYPE")]
        operation_type: String,
        /// Its value: JSON, `@FILE`, or `-` for standard input
        #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
        value: Option<String>,
        /// A business id: starting again with the same id and value gives the same run
        #[arg(long, value_name = "KEY")]
        id: Option<String>,
    },
    /// Give the operation id of the run that was started with a business id
    Find {
        /// The workflow's type
        #[arg(value_name = "TYPE")]
        operation_type: String,
        /// The business id
        #[arg(value_name = "KEY")]
        id: String,
    },
    /// Send a signal to a run
    Signal {
        /// The run's operation id
        id: String,
        /// The signal's name
        name: String,
        /// Its value: JSON, `@FILE`, or `-` for standard input
        #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
        value: Option<String>,
    },
    /// Ask a run to compensate and end
    Cancel {
        /// The run's operation id
        id: String,
    },
    /// Find runs, newest first
    List(operator::Search),
    /// Show what a run has recorded
    History {
        /// The run's operation id
        id: String,
        /// Also show results and the text of errors
        #[arg(long)]
        reveal: bool,
    },
    /// Check every open run against this binary's code, and change nothing
    Replay,
}

pub(super) async fn run(session: &Session, app: App, command: Workflow) -> Exit {
    match command {
        Workflow::Start { operation_type, value, id } => {
            let registry = session.registry(app)?;
            let entry = registry.find(&operation_type)?.clone();
            let value = entry.parse_value(value.map(read_value).transpose()?.as_deref())?;
            let id = Controls(session.open(registry).await?).start(entry, value, id).await?;
            session.output.ok(json!({ "operation_id": id }), || format!("operation_id: {id}"))
        }
        Workflow::Signal { id, name, value } => {
            let (id, value): (OperationId, _) = (id.parse()?, value.map(read_value).transpose()?);
            signal_by_name(session.connect(app).await?, id, &name, value.as_deref())?.await?;
            session.output.ok(json!({ "operation_id": id, "signal": name }), || {
                format!("Sent {name} to {id}.")
            })
        }
        Workflow::Cancel { id } => {
            let (id, runtime) = (id.parse()?, session.connect(app).await?);
            // This refuses an operation that is no workflow.
            View::of(runtime).history_tail(id, 0).await?;
            operator::cancel(session, runtime, id).await
        }
        Workflow::Find { operation_type, id } => {
            let runtime = session.connect(app).await?;
            Controls(runtime).registry().find(&operation_type)?;
            let found = View::of(runtime).keyed(&operation_type, &id).await?;
            let missing = format!("no run of `{operation_type}` has that business id");
            let id = found.ok_or(Failure::NotFound(missing))?;
            session.output.ok(json!({ "operation_id": id }), || format!("operation_id: {id}"))
        }
        Workflow::List(search) => list(session, app, search).await,
        Workflow::History { id, reveal } => history(session, app, id.parse()?, reveal).await,
        Workflow::Replay => replay(session, app).await,
    }
}

async fn list(session: &Session, app: App, search: operator::Search) -> Exit {
    let (filter, limit) = search.filter();
    let page = session.connect(app).await?.search(filter.workflows(), limit).await?;
    session.output.ok(json!({ "workflows": page.operations, "next": page.next }), || {
        let rows = page.operations.iter().map(|it| {
            [
                it.id.to_string(),
                it.operation_type.clone(),
                it.state.to_string(),
                seconds(it.received_at),
                cell(it.waiting_for.as_ref()),
            ]
        });
        table(["OPERATION", "TYPE", "STATE", "STARTED", "WAITING FOR"], rows) + &more(page.next)
    })
}

async fn history(session: &Session, app: App, id: OperationId, reveal: bool) -> Exit {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        entry: &'a HistoryEntry,
        #[serde(skip_serializing_if = "Option::is_none")]
        data: Option<&'a str>,
    }

    let history = session.connect(app).await?.workflow_history(id).await?;
    let lines: Vec<_> = history
        .iter()
        .map(|entry| Line { entry, data: entry.reveal().filter(|_| reveal) })
        .collect();
    session.output.ok(json!({ "operation_id": id, "history": lines }), || {
        let rows = lines.iter().map(|Line { entry, data }| {
            let until = entry.until.map(|until| format!("until {}", seconds(until)));
            let id = entry
                .child
                .map(|id| id.to_string())
                .or(entry.service_call_id.map(|id| id.to_string()));
            let notes = [until, id, data.map(String::from)];
            [
                cell(entry.position),
                timestamp(entry.recorded_at),
                entry.kind.into(),
                entry.name.clone(),
                entry.event.into(),
                notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
            ]
        });
        table(["POSITION", "TIME", "KIND", "NAME", "EVENT", "NOTE"], rows)
    })
}

async fn replay(session: &Session, app: App) -> Exit {
    let report = session.connect(app).await?.replay_workflows().await?;
    session.output.verdict(!report.problems.is_empty(), &report, || {
        let problems = report
            .problems
            .iter()
            .map(|it| format!("{} {}: {}\n", it.id, it.operation_type, printable(&it.message)));
        format!(
            "{}checked: {}\nproblems: {}\nunknown: {}",
            problems.collect::<String>(),
            report.checked,
            report.problems.len(),
            report.unknown
        )
    })
}
