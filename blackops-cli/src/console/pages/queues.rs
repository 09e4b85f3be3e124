//! The queues, and one queue.

use std::cmp::Reverse;

use axum::extract::Path;
use blackops_core::error::Fallible;
use blackops_core::operator::QueueInfo;
use maud::{Markup, html};

use crate::console::page::{Answer, Page, Problem};
use crate::console::parts::chart::{charts, periods};
use crate::console::parts::forms::{Question, button};
use crate::console::parts::text::{between, number};
use crate::console::parts::{
    badge, card, counting, facts, figure, moment, or_dash, staleness, table,
};
use crate::console::slow::Counted;
use crate::console::visit::{Visit, link};

const NO_QUEUES: &str = "Nothing has been enqueued yet.";

/// The queues as they are now, with their backlogs as last counted.
pub(super) struct Queues {
    pub all: Vec<QueueInfo>,
    pub counts: Option<Counted<Vec<QueueInfo>>>,
}

impl Queues {
    pub(super) async fn read(visit: &Visit) -> Fallible<Self> {
        let (all, counts) =
            tokio::join!(async { visit.view().queues_uncounted().await }, visit.counted_queues());
        let mut all = all?;
        for count in counts.iter().flat_map(|counts| counts.value.iter()) {
            if let Ok(index) = all.binary_search_by_key(&&count.name, |queue| &queue.name) {
                let queue = &mut all[index];
                (queue.due, queue.later) = (count.due, count.later);
                queue.oldest_due_at = count.oldest_due_at;
            }
        }
        Ok(Self { all, counts })
    }

    fn count(&self, count: u64) -> Markup {
        if self.counts.is_some() { figure(count) } else { counting() }
    }

    fn cells(&self, visit: &Visit, queue: &QueueInfo) -> Markup {
        html! {
            td { a.name href={ "queues/" (queue.name) } { (queue.name) } }
            td { (state(queue)) }
            td.num { (figure(queue.running)) }
            td.num { (self.count(queue.due)) }
            td.num { (longest_wait(visit, queue)) }
        }
    }

    pub(super) fn busiest(&self, visit: &Visit, rows: usize) -> Markup {
        let mut queues: Vec<_> = self.all.iter().collect();
        queues.sort_by_key(|queue| Reverse((queue.due, queue.running)));
        let rows =
            html! { @for queue in queues.iter().take(rows) { tr { (self.cells(visit, queue)) } } };
        table(&["Queue", "State", "#Running", "#Due", "#Oldest"], rows, NO_QUEUES)
    }
}

fn state(queue: &QueueInfo) -> Markup {
    badge(if queue.paused { "paused" } else { "active" })
}

fn longest_wait(visit: &Visit, queue: &QueueInfo) -> Markup {
    or_dash(queue.oldest_due_at.map(|at| between(at, visit.now)))
}

fn switch(visit: &Visit, QueueInfo { name, paused, .. }: &QueueInfo) -> Markup {
    if *paused {
        return button(visit, &format!("queues/{name}/resume"), "Resume");
    }
    let question = Question {
        id: &format!("pause-{name}"),
        action: &format!("queues/{name}/pause"),
        label: "Pause",
        title: &format!("Pause {name}?"),
        body: html! { p { "No worker will claim in this queue. Running attempts go on, and so do enqueues." } },
        confirm: "Pause the queue",
    };
    question.show(visit)
}

pub(crate) async fn list(visit: Visit) -> Answer {
    let queues = Queues::read(&visit).await?;
    let rows = html! {
        @for queue in &queues.all {
            tr {
                (queues.cells(&visit, queue))
                td.num { (queues.count(queue.later)) }
                td.muted { (or_dash(queue.limit.map(|limit| limit.to_string()))) }
                td.num { (switch(&visit, queue)) }
            }
        }
    };
    let headings = ["Queue", "State", "#Running", "#Due", "#Oldest", "#Not yet due", "Limit", ""];
    let body = html! { section.card { (table(&headings, rows, NO_QUEUES)) } };
    Ok(Page { tools: staleness(&queues.counts), ..Page::live("Queues", body) })
}

pub(crate) async fn show(visit: Visit, Path(name): Path<String>) -> Answer {
    let (runtime, view) = (visit.runtime(), visit.view());
    let missing = || Problem::not_found("Nothing has ever been enqueued in a queue of that name.");
    // Checked first, so that only real names get a count that is remembered.
    view.queues_uncounted().await?.iter().find(|it| it.name == name).ok_or_else(missing)?;
    let (queues, activity, backlog, events) = tokio::try_join!(
        Queues::read(&visit),
        view.activity(visit.period(), Some(name.clone())),
        async { Ok(visit.backlog(Some(&name)).await) },
        runtime.queue_history(&name, 20),
    )?;
    let queue = queues.all.iter().find(|queue| queue.name == name).ok_or_else(missing)?;

    let events = html! {
        @for it in &events {
            tr {
                td { (moment(it.occurred_at)) }
                td { code { (it.event) } }
                td.muted { (or_dash(it.limit.map(|limit| limit.to_string()))) }
            }
        }
    };
    let body = html! {
        (facts([
            ("Running", Some(html! { (number(queue.running)) })),
            ("Due", Some(queues.count(queue.due))),
            ("Oldest", Some(longest_wait(&visit, queue))),
            ("Not yet due", Some(queues.count(queue.later))),
            ("Limit", Some(or_dash(queue.limit.map(|limit| limit.to_string())))),
        ]))
        (charts(visit.period(), &activity, &backlog))
        (card("Changes", html! {}, table(&["Time", "Event", "Limit"], events, "It has never been paused or limited.")))
    };
    let tools = html! {
        (staleness(&queues.counts))
        (periods(&visit))
        a.button href=(link("operations", &[("queue", &name)])) { "Operations" }
        (switch(&visit, queue))
    };
    Ok(Page { badges: state(queue), tools, ..Page::live(&name, body) })
}
