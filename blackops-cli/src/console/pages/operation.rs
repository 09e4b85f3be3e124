//! One operation, of any kind.

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use blackops_core::error::RuntimeError;
use blackops_core::id::OperationId;
use blackops_core::journal::{Event, Inspection};
use blackops_core::rules::lifecycle::{State, Strategy};
use blackops_core::workflow::SignalRegistration;
use maud::{Markup, html};

use super::services::call_name;
use super::{attempts, history, tree};
use crate::console::page::{Answer, Page};
use crate::console::parts::forms::{Question, button};
use crate::console::parts::text::{between, words};
use crate::console::parts::{
    ago, badge, card, facts, moment, operation_link, or_dash, precise_moment, private,
    reveal_switch, statement, table,
};
use crate::console::visit::{Visit, link};

/// How many of the newest lines a long journal, history or list of attempts shows.
pub(super) const MOST_LINES: usize = 200;

pub(crate) async fn show(visit: Visit, Path(id): Path<String>) -> Answer<Response> {
    let id: OperationId = id.parse()?;
    let call = id.to_string().parse()?;
    // One more than is shown, because an attempt's wait begins at the end of the one before.
    match visit.view().inspect(id, visit.reveals(), MOST_LINES as u32 + 1).await {
        // Ids look alike, and whoever pastes one need not know what it names.
        Err(RuntimeError::NotFound(_)) if visit.view().stored_call(call).await.is_ok() => {
            Ok(visit.location.redirect(&format!("services/{call}")).into_response())
        }
        found => Ok(page(visit, found?).await?.into_response()),
    }
}

/// `earlier` counts the attempts that were not read.
async fn page(visit: Visit, (it, earlier): (Inspection, u32)) -> Answer {
    let id = it.id;
    let family = visit.view().tree(id).await?;
    // A slot that has only been claimed has no operation on record yet.
    let own = family.operation(id);
    let call =
        family.call_to(id).map(|call| html! { (call_name(call)) " from " (call.caller_namespace) });
    let workflow = own.is_some_and(|own| own.workflow);
    let records =
        if workflow { Some(visit.view().history_tail(id, MOST_LINES as u32).await?) } else { None };
    let retried_as = own.and_then(|own| own.retried_as);
    let received_at = own.map(|own| own.summary.received_at);

    let slot = it.schedule.as_ref().map(|slot| {
        html! { a href={ "schedules/" (slot.name()) } { (slot.name()) } " " span.muted { (moment(slot.scheduled_at())) } }
    });
    let took = received_at.zip(own.and_then(|own| own.ended_at));
    let body = html! {
        @if let Some(reason) = it.waiting_for() {
            @if it.state == State::Parked {
                p.notice.warn { "Parked: " (statement(reason)) }
            } @else {
                p.notice.asleep { "Waiting for " (statement(reason)) }
            }
        }
        (facts([
            ("Id", Some(html! { code.id { (id) } })),
            ("Kind", Some(html! { @if workflow { "workflow" } @else { (it.strategy) } })),
            ("Queue", it.queue.as_ref().map(|queue| html! { a href={ "queues/" (queue) } { (queue) } })),
            ("Received", received_at.map(|at| html! { (moment(at)) " " span.muted { (ago(at, visit.now)) } })),
            ("Took", took.map(|(from, to)| html! { (between(from, to)) })),
            ("Slot", slot),
            ("Caused by", call.or(it.causation_id.map(operation_link))),
            ("Retried as", retried_as.map(operation_link)),
        ]))
        (tree::show(&visit, &family, id.into()))
        (attempts::show(&visit, &it, earlier as usize, workflow))
        (data(&visit, &it, earlier > 0))
        @if let Some((records, earlier)) = &records { (history::show(&visit, records, *earlier)) }
        (journal(&it, earlier > 0))
    };
    let can_retry = matches!(it.state, State::Failed | State::DeadLettered | State::Cancelled)
        && (it.strategy == Strategy::Deferred || it.schedule.is_some());
    let tools = html! {
        a.button href=(link("operations", &[("type", &it.operation_type)])) { "Others of this type" }
        (reveal_switch(&visit))
        @if can_retry && retried_as.is_none() { (button(&visit, &format!("operations/{id}/retry"), "Retry")) }
        @if !it.state.has_ended() && own.is_some() {
            @if workflow { (signal(&visit, &it)) }
            (cancel(&visit, &it, workflow))
        }
    };
    let live = !it.state.has_ended() && !visit.reveals();
    Ok(Page { badges: badge(it.state), tools, live, ..Page::new(&it.operation_type, body) })
}

fn cancel(visit: &Visit, it: &Inspection, workflow: bool) -> Markup {
    let effect = match (workflow, it.state) {
        (true, _) => "A run that has begun is told, and runs on to compensate.",
        (_, State::Running) => {
            "The attempt is told to stop, and is not retried. It may have had effects."
        }
        _ => "It will not be attempted again.",
    };
    let question = Question {
        id: "cancel",
        action: &format!("operations/{}/cancel", it.id),
        label: "Cancel",
        title: &format!("Cancel {}?", it.operation_type),
        body: html! { p { (effect) } },
        confirm: "Cancel it",
    };
    question.show(visit)
}

fn signal(visit: &Visit, it: &Inspection) -> Markup {
    let names = SignalRegistration::names();
    let is_awaited = |name| it.waiting_for().is_some_and(|it| it.contains(&format!("`{name}`")));
    let question = Question {
        id: "signal",
        action: &format!("operations/{}/signal", it.id),
        label: "Signal",
        title: "Send a signal",
        body: html! {
            label { "Name" select name="name" {
                @for name in &names { option selected[is_awaited(name)] { (name) } }
            } }
            label { "Value, as JSON" textarea name="value" rows="5" spellcheck="false" {} }
        },
        confirm: "Send",
    };
    if names.is_empty() {
        html! {}
    } else {
        question.show(visit)
    }
}

pub(super) fn newest<T>(all: &[T]) -> &[T] {
    &all[all.len().saturating_sub(MOST_LINES)..]
}

fn cut_note(is_cut: bool) -> Markup {
    html! { @if is_cut { "only the latest" } }
}

pub(super) fn the_last(shown: usize, all: usize) -> Markup {
    html! { @if shown < all { "the last " (shown) " of " (all) } }
}

fn journal(it: &Inspection, is_cut: bool) -> Markup {
    let note = cut_note(is_cut || it.timeline.len() > MOST_LINES);
    let rows = html! {
        @for entry in newest(&it.timeline) {
            tr {
                td { (precise_moment(entry.occurred_at)) }
                td { code { (entry.event) } }
                td.num { (or_dash(entry.attempt)) }
                td.wrap.wide.muted {
                    @if let Some(category) = &entry.category { (words(category)) " " }
                    @if let Some(text) = &entry.code {
                        @if entry.event == Event::Rejected { code { (text) } } @else { (statement(text)) }
                    }
                    @if let Some(at) = entry.retry_at { "· due " (moment(at)) }
                    @if let Some(id) = entry.retried_as { "as " (operation_link(id)) }
                }
            }
        }
    };
    card(
        "Journal",
        note,
        table(&["Time", "Event", "#Attempt", "Note"], rows, "It has not been received yet."),
    )
}

fn data(visit: &Visit, it: &Inspection, is_cut: bool) -> Markup {
    let data = it.reveal();
    let note = cut_note(is_cut || data.errors.len() > MOST_LINES);
    let body = html! {
        dl.data {
            @for (name, text) in [("Value", &data.value), ("Outcome", &data.outcome)] {
                @if let Some(text) = text { dt { (name) } dd { (private(visit, text)) } }
            }
            @for (attempt, text) in newest(&data.errors).iter().rev() {
                dt { @if *attempt == 0 { "Error before acceptance" } @else { "Error in attempt " (attempt) } }
                dd { (private(visit, text)) }
            }
        }
    };
    card("Values and errors", note, body)
}
