//! Changes. Each makes the call that its command makes, and goes back to its page with a notice.

use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use blackops_core::operator::Filter;
use blackops_core::rules::lifecycle::State;
use blackops_core::service::CallStatus;
use blackops_core::workflow::signal_by_name;
use serde::Deserialize;

use super::page::Answer;
use super::parts::slots::slot_link;
use super::parts::text::counted;
use super::visit::{Location, Visit, link};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    /// The page that the form was on.
    back: String,
    name: String,
    value: String,
    #[serde(rename = "type")]
    operation_type: Option<String>,
    queue: Option<String>,
}

impl Fields {
    fn done(&self, visit: &Visit, notice: &[(&str, &str)]) -> Answer<Redirect> {
        let is_ours = self.back.starts_with(|c: char| c.is_ascii_lowercase())
            && self.back.chars().all(|c| c.is_ascii_graphic());
        let back = link(if is_ours { &self.back } else { "overview" }, notice);
        Ok(visit.location.redirect(&back))
    }
}

/// The address holds only a word, so that a link cannot make the console say anything else.
pub(super) fn notice(location: &Location) -> Option<String> {
    let text = match location.get("done")? {
        "cancelled" => "Cancelled.",
        "stopping" => "It has been told to stop.",
        "too_late" => "It had already ended, so nothing was changed.",
        "retried" => "Retried, as a new operation.",
        "retried_all" => {
            let count = location.get("count")?.parse().ok()?;
            return Some(format!("Retried {}.", counted(count, "dead letter")));
        }
        "signalled" => "The signal was sent.",
        "paused" => "Paused.",
        "resumed" => "Resumed.",
        _ => return None,
    };
    Some(text.into())
}

pub(super) async fn cancel(
    visit: Visit,
    Path(id): Path<String>,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    let done = match visit.runtime().cancel(id.parse()?).await? {
        State::Cancelled => "cancelled",
        State::Running => "stopping",
        _ => "too_late",
    };
    fields.done(&visit, &[("done", done)])
}

pub(super) async fn retry(
    visit: Visit,
    Path(id): Path<String>,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    visit.runtime().retry(id.parse()?).await?;
    fields.done(&visit, &[("done", "retried")])
}

pub(super) async fn retry_dead_letters(
    visit: Visit,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    let filter = fields.operation_type.iter().fold(Filter::new(), Filter::operation_type);
    let filter = fields.queue.iter().fold(filter, Filter::queue);
    let count = visit.runtime().retry_dead_letters(filter, false).await?.retried;
    fields.done(&visit, &[("done", "retried_all"), ("count", &count.to_string())])
}

pub(super) async fn signal(
    visit: Visit,
    Path(id): Path<String>,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    let value = Some(fields.value.trim()).filter(|value| !value.is_empty());
    signal_by_name(visit.runtime(), id.parse()?, &fields.name, value)?.await?;
    fields.done(&visit, &[("done", "signalled")])
}

pub(super) async fn pause_queue(
    visit: Visit,
    Path(name): Path<String>,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    visit.runtime().pause_queue(&name).await?;
    fields.done(&visit, &[("done", "paused")])
}

pub(super) async fn resume_queue(
    visit: Visit,
    Path(name): Path<String>,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    visit.runtime().resume_queue(&name).await?;
    fields.done(&visit, &[("done", "resumed")])
}

pub(super) async fn pause_schedule(
    visit: Visit,
    Path(name): Path<String>,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    visit.runtime().pause_schedule(&name).await?;
    fields.done(&visit, &[("done", "paused")])
}

pub(super) async fn resume_schedule(
    visit: Visit,
    Path(name): Path<String>,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    visit.runtime().resume_schedule(&name).await?;
    fields.done(&visit, &[("done", "resumed")])
}

/// It may be skipped or refused, so it leads to its explanation.
pub(super) async fn trigger(visit: Visit, Path(name): Path<String>) -> Answer<Redirect> {
    let slot = visit.runtime().trigger_schedule(&name).await?;
    Ok(visit.location.redirect(&slot_link(&name, &slot)))
}

pub(super) async fn cancel_call(
    visit: Visit,
    Path(id): Path<String>,
    Form(fields): Form<Fields>,
) -> Answer<Redirect> {
    let cancelled =
        visit.runtime().cancel_service_call(id.parse()?).await?.status == CallStatus::Cancelled;
    fields.done(&visit, &[("done", if cancelled { "cancelled" } else { "too_late" })])
}
