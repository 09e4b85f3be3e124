//! Dead letters: by type, and one by one.

use blackops_core::operator::{DeadLetters, Filter, Listed};
use blackops_core::rules::lifecycle::State;
use maud::{Markup, html};

use crate::console::page::{Answer, Page, Problem};
use crate::console::parts::forms::{Question, button};
use crate::console::parts::listing::{results, search};
use crate::console::parts::text::{number, words};
use crate::console::parts::{ago, card, operation_link, staleness, table};
use crate::console::visit::{Visit, link};

pub(crate) async fn show(visit: Visit) -> Answer {
    let (groups, listing) = tokio::try_join!(
        async { Ok::<_, Problem>(visit.dead_letters().await) },
        search(&visit, Filter::new().state(State::DeadLettered)),
    )?;
    let is_chosen = |group: &&DeadLetters| {
        visit.get("type").is_none_or(|it| it == group.operation_type)
            && visit.get("queue").is_none_or(|it| it == group.queue)
    };
    let rows = html! {
        @for group in groups.iter().flat_map(|it| it.value.iter()).filter(is_chosen) { (row(&visit, group)) }
    };
    let if_empty =
        if groups.is_some() { "No dead letter is waiting for a retry." } else { "Counting…" };
    let retry = |it: &Listed| match it.retried_as {
        Some(id) => html! { span.muted { "retried as " } (operation_link(id)) },
        None => button(&visit, &format!("operations/{}/retry", it.summary.id), "Retry"),
    };
    let body = html! {
        (card("Not retried", staleness(&groups), table(&["Type", "Queue", "Causes", "#Count", "#Latest", ""], rows, if_empty)))
        (card("Newest first", html! {}, results(&visit, &listing, ("", &retry))))
    };
    let tools = html! {
        @if let Some(only) = visit.get("type").or(visit.get("queue")) {
            span { "Only " code { (only) } } a.button href="dead-letters" { "Show all" }
        }
    };
    Ok(Page {
        tools,
        live: groups.is_none_or(|it| it.age.is_some()),
        ..Page::new("Dead letters", body)
    })
}

fn row(visit: &Visit, group: &DeadLetters) -> Markup {
    let DeadLetters { operation_type, queue, count, causes, latest_at } = group;
    let causes =
        causes.iter().map(|(cause, count)| format!("{} ({})", words(cause), number(*count)));
    let question = Question {
        id: &format!("retry-{queue}/{operation_type}"),
        action: "dead-letters/retry",
        label: "Retry all",
        title: &format!("Retry {operation_type}?"),
        body: html! {
            p { "Each of its dead letters in " code { (queue) } " that has not been retried gets a new operation. There are " (number(*count)) " now." }
            input type="hidden" name="type" value=(operation_type);
            input type="hidden" name="queue" value=(queue);
        },
        confirm: "Retry them all",
    };
    html! {
        tr {
            td { a.name href=(link("dead-letters", &[("type", operation_type), ("queue", queue)])) { (operation_type) } }
            td { (queue) }
            td.wrap.muted { (causes.collect::<Vec<_>>().join(", ")) }
            td.num { (number(*count)) }
            td.num.muted { (ago(*latest_at, visit.now)) }
            td.num { (question.show(visit)) }
        }
    }
}
