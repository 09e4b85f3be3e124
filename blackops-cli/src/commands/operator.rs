//! `operation search`, `cancel` and `retry`.

use blackops_core::app::App;
use blackops_core::id::OperationId;
use blackops_core::mistake::{Mistake, quoted};
use blackops_core::operator::{Filter, retry_watched};
use blackops_core::rules::lifecycle::State;
use blackops_core::runtime::Runtime;
use blackops_core::word::Word;
use chrono::{DateTime, Utc};
use clap::Args;
use serde_json::json;

use super::Session;
use crate::bar::with_bar;
use crate::failure::Exit;
use crate::output::{cell, counts, more, seconds, table};

/// Those that an operation can be in. The others belong to occurrences.
pub(crate) const STATES: [State; 10] = [
    State::Accepted,
    State::Running,
    State::RetryScheduled,
    State::Waiting,
    State::Parked,
    State::Completed,
    State::Failed,
    State::DeadLettered,
    State::Rejected,
    State::Cancelled,
];

#[derive(Args)]
struct Conditions {
    /// Only this type
    #[arg(long = "type", value_name = "TYPE")]
    operation_type: Option<String>,
    /// Only this queue
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Only those received since then: a time with its offset, or a duration ago such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    since: Option<DateTime<Utc>>,
    /// Only those received before then
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    until: Option<DateTime<Utc>>,
}

impl Conditions {
    fn filter(self) -> Filter {
        let filter = Filter::new().since(self.since).until(self.until);
        let filter = self.operation_type.into_iter().fold(filter, Filter::operation_type);
        self.queue.into_iter().fold(filter, Filter::queue)
    }
}

#[derive(Args)]
pub(crate) struct Search {
    /// Only this state: accepted, running, retry_scheduled, waiting, parked, completed, rejected, failed,
    /// dead_lettered or cancelled
    #[arg(long, value_parser = parse_state)]
    state: Option<State>,
    #[command(flatten)]
    conditions: Conditions,
    /// How many to show
    #[arg(long, default_value_t = 50)]
    limit: usize,
    /// Continue after the page that ended with this id
    #[arg(long, value_name = "ID")]
    before: Option<OperationId>,
}

#[derive(Args)]
pub(crate) struct Retry {
    /// The operation's id
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "dry_run", "Conditions"])]
    id: Option<OperationId>,
    /// Retry every dead letter that matches, and has not been retried
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    conditions: Conditions,
    /// Count them, and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn parse_moment(text: &str) -> Result<DateTime<Utc>, Mistake> {
    blackops_core::time::parse_moment(text, Utc::now())
}

pub(crate) fn parse_state(text: &str) -> Result<State, Mistake> {
    State::from_word(&text.trim().to_lowercase().replace('-', "_")).ok_or_else(|| {
        let help = format!("write one of {}", STATES.map(State::word).join(", "));
        Mistake::new(format!("unknown state {}", quoted(text)), help)
    })
}

impl Search {
    pub(super) fn filter(self) -> (Filter, usize) {
        (self.conditions.filter().state(self.state).before(self.before), self.limit)
    }
}

pub(super) async fn search(session: &Session, app: App, search: Search) -> Exit {
    let (filter, limit) = search.filter();
    let page = session.connect(app).await?.search(filter, limit).await?;
    session.output.ok(&page, || {
        let rows = page.operations.iter().map(|it| {
            [
                it.id.to_string(),
                it.operation_type.clone(),
                cell(it.queue.as_ref()),
                it.state.to_string(),
                it.attempts.to_string(),
                cell(it.category.as_ref()),
                seconds(it.received_at),
            ]
        });
        table(["OPERATION", "TYPE", "QUEUE", "STATE", "ATTEMPTS", "CATEGORY", "RECEIVED"], rows)
            + &more(page.next)
    })
}

pub(super) async fn cancel(session: &Session, runtime: &Runtime, id: OperationId) -> Exit {
    let state = runtime.cancel(id).await?;
    let too_late = !matches!(state, State::Cancelled | State::Running);
    session.output.verdict(
        too_late,
        json!({ "operation_id": id, "state": state }),
        || match state {
            State::Cancelled => format!("{id} is cancelled."),
            State::Running => format!("{id} has been told to stop, and has not ended yet."),
            _ => format!("{id} had already ended as {state}."),
        },
    )
}

pub(super) async fn retry(session: &Session, app: App, retry: Retry) -> Exit {
    let runtime = session.connect(app).await?;
    if let Some(old) = retry.id {
        let new = runtime.retry(old).await?;
        let body = json!({ "operation_id": new, "retries": old });
        return session.output.ok(body, || format!("operation_id: {new}\nretries: {old}"));
    }
    let filter = retry.conditions.filter();
    let retried = |bar| retry_watched(runtime, filter, retry.dry_run, bar);
    let retried = with_bar("Retrying", retried).await?;
    let heading =
        if retry.dry_run { "Dry run: nothing was changed." } else { "Dead letters retried." };
    let body = json!({ "dry_run": retry.dry_run, "retried": retried.retried, "already_retried": retried.already_retried });
    session.output.ok(body, || counts(heading, &retried))
}
