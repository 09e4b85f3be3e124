//! The service catalog, the calls, and one call.

use axum::extract::Path;
use blackops_core::service::{CallFilter, CallStatus, ServiceCall};
use blackops_core::word::Word;
use maud::{Markup, html};

use super::tree;
use crate::commands::service::{describe, parse_status};
use crate::console::page::{Answer, Page};
use crate::console::parts::forms::Question;
use crate::console::parts::listing::{PAGE, paged};
use crate::console::parts::text::{between, words};
use crate::console::parts::{
    ago, badge, card, facts, moment, operation_link, or_dash, private, reveal_switch, short_id,
    table, tabs,
};
use crate::console::slow::PATIENCE;
use crate::console::visit::{Visit, link};

pub(super) fn call_name(call: &ServiceCall) -> Markup {
    html! { a.name href={ "services/" (call.service_call_id) } { (call.address) } }
}

/// What the status leaves unsaid.
fn outcome(visit: &Visit, call: &ServiceCall) -> Option<Markup> {
    if !call.status.has_ended() && call.call_deadline_at.is_some_and(|at| at <= visit.now) {
        return Some(html! { "past its deadline, and no worker has ended it yet" });
    }
    (call.status == CallStatus::Failed).then(|| {
        html! { (words(call.outcome)) @if let Some(failure) = &call.failure { ": " code { (failure) } } }
    })
}

pub(crate) async fn list(visit: Visit) -> Answer {
    let status = visit.get("status").map(parse_status).transpose()?;
    let before = visit.get("before").map(str::parse).transpose()?;
    let filter = CallFilter::new().status(status).before(before);
    let (runtime, view) = (visit.runtime(), visit.view());
    let (catalog, found) =
        tokio::try_join!(runtime.service_catalog(), view.browse_calls(filter, PAGE, PATIENCE))?;

    let entries = html! {
        @for entry in &catalog {
            @let [allowed, rules] = describe(&entry.policy);
            tr {
                td.name { (entry.address) }
                td { (or_dash(entry.operation_type.as_ref().map(|it| html! { a href=(link("operations", &[("type", it)])) { (it) } }))) }
                td { (entry.policy.mode) }
                td.wrap { (allowed) }
                td.wrap.muted { (rules) }
                td.num.muted { (ago(entry.published_at, visit.now)) }
            }
        }
    };
    let calls = html! {
        @for call in &found.items {
            tr {
                td { (call_name(call)) }
                td.muted { (short_id(call.service_call_id)) }
                td { (badge(call.status)) }
                td.wrap.muted { (outcome(&visit, call).unwrap_or_default()) }
                td { (call.caller_namespace) }
                td.num.muted { (ago(call.requested_at, visit.now)) }
                td.num { (or_dash(call.ended_at.map(|end| between(call.requested_at, end)))) }
            }
        }
    };
    let tab = |choice: Option<CallStatus>| {
        let link =
            visit.location.with(&[("status", choice.map(CallStatus::word)), ("before", None)]);
        (choice.map_or("all".into(), words), link, choice == status)
    };
    // No call is on record while it is pending.
    let statuses =
        CallStatus::ALL.iter().filter(|it| **it != CallStatus::Pending).copied().map(Some);
    let if_empty = "This namespace serves nothing, and may call nothing. `service publish` adds to the catalog.";
    let body = html! {
        (card("Catalog", html! {}, table(&["Address", "Handler", "Mode", "Allowed", "Policy", "#Published"], entries, if_empty)))
        (card(
            "Calls",
            tabs("Status", [None].into_iter().chain(statuses).map(tab)),
            paged(&visit, &found, &["Address", "Id", "Status", "Outcome", "Caller", "#Requested", "#Took"], calls),
        ))
    };
    Ok(Page::new("Services", body))
}

pub(crate) async fn show(visit: Visit, Path(id): Path<String>) -> Answer {
    let id = id.parse()?;
    let call = visit.view().stored_call(id).await?;
    let family = visit.view().tree_of_call(&call).await?;
    // The other side's operations cannot be seen from here.
    let operation =
        |id| if family.operation(id).is_some() { operation_link(id) } else { short_id(id) };
    let (allowed, rules) = call.policy.as_ref().map(|policy| describe(policy).into()).unzip();
    let text = |text: Option<String>| text.map(|text| html! { (text) });

    let body = html! {
        @if let Some(outcome) = outcome(&visit, &call) { p.notice.bad { (outcome) } }
        (facts([
            ("Id", Some(html! { code.id { (id) } })),
            ("Caller", Some(html! { (operation(call.caller_id)) " in " (call.caller_namespace) })),
            ("Handler", call.operation_id.map(operation)),
            ("Mode", Some(html! { (call.mode) })),
            ("Requested", Some(html! { (moment(call.requested_at)) " " span.muted { (ago(call.requested_at, visit.now)) } })),
            ("Took", text(call.ended_at.map(|end| between(call.requested_at, end)))),
            ("Deadline", call.call_deadline_at.map(moment)),
            ("Allowed", text(allowed)),
            ("Policy", text(rules)),
        ]))
        (tree::show(&visit, &family, id.into()))
        @if let Some(data) = call.reveal() {
            (card("Result", html! {}, html! {
                dl.data {
                    dt { @if call.status == CallStatus::Completed { "Response" } @else { "Error" } }
                    dd { (private(&visit, data)) }
                }
            }))
        }
    };
    let cancel = Question {
        id: "cancel",
        action: &format!("services/{id}/cancel"),
        label: "Cancel",
        title: "Cancel this call?",
        body: html! { p { "Its callers are told at once, and its handler is cancelled. The handler may have had effects." } },
        confirm: "Cancel it",
    };
    let is_open = !call.status.has_ended();
    let tools = if is_open {
        cancel.show(&visit)
    } else if call.reveal().is_some() {
        reveal_switch(&visit)
    } else {
        html! {}
    };
    Ok(Page { badges: badge(call.status), tools, live: is_open, ..Page::new(&call.address, body) })
}
