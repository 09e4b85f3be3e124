//! The search box: an id, or a name or part of one.

use std::collections::BTreeSet;

use axum::response::{IntoResponse, Response};
use blackops_core::id::OperationId;
use blackops_core::scheduler::ScheduleSummary;
use maud::html;

use crate::console::page::{Answer, Page};
use crate::console::parts::table;
use crate::console::visit::{Visit, link};

const MOST_MATCHES: usize = 100;

pub(crate) async fn show(visit: Visit) -> Answer<Response> {
    let (runtime, typed) = (visit.runtime(), visit.get("q").unwrap_or_default());
    let wanted = typed.to_lowercase();
    let go = |path: &str| Ok(visit.location.redirect(path).into_response());
    if let Ok(id) = wanted.parse::<OperationId>() {
        return go(&format!("operations/{id}"));
    }

    let mut matches = BTreeSet::new();
    for (schedule, _) in visit.registry().schedules() {
        matches.insert((
            schedule.name.to_owned(),
            "schedule",
            format!("schedules/{}", schedule.name),
        ));
    }
    for name in visit.registry().operations().map(|entry| entry.definition.name) {
        matches.insert((name.into(), "operation type", link("operations", &[("type", name)])));
    }
    for name in visit.view().used_queues().await? {
        matches.insert((name.clone(), "queue", format!("queues/{name}")));
    }
    // There may be very many run-time schedules, so those are found by the start of their names.
    if typed.contains(':') {
        let exact = runtime.schedule(typed).await.ok();
        let following = runtime.schedule_page(Some(typed), MOST_MATCHES).await?.schedules;
        for ScheduleSummary { name, .. } in exact.into_iter().chain(following) {
            matches.insert((name.clone(), "schedule", format!("schedules/{name}")));
        }
    }
    matches.retain(|(name, ..)| name.to_lowercase().contains(&wanted));
    if let (1, Some((.., path))) = (matches.len(), matches.first()) {
        return go(path);
    }
    let rows = html! {
        @for (name, kind, path) in matches.iter().take(MOST_MATCHES) {
            tr { td { a.name href=(path) { (name) } } td.muted.wide { (kind) } }
        }
    };
    let if_empty = "That is not a whole id, and no schedule, type or queue has it in its name.";
    let body = html! { section.card { (table(&["Name", "What it is"], rows, if_empty)) } };
    Ok(Page::new("Find", body).into_response())
}
