//! What someone should look at, each with a link to where they can act.

use std::time::Duration;

use blackops_core::error::Fallible;
use blackops_core::operator::{DeadLetters, Filter, Listing};
use blackops_core::rules::lifecycle::State;
use blackops_core::store::WorkerInfo;
use chrono::TimeDelta;
use maud::{Markup, html};

use super::queues::Queues;
use crate::console::parts::text::{between, counted, relative};
use crate::console::parts::{card, prose};
use crate::console::slow::Counted;
use crate::console::visit::{Visit, link};

const LONG_WAIT: TimeDelta = TimeDelta::minutes(5);
const MOST_SHOWN: usize = 8;

/// What the overview reads for this list alone.
pub(super) struct Facts {
    parked: Listing,
}

impl Facts {
    pub(super) async fn read(visit: &Visit) -> Fallible<Self> {
        let parked = Filter::new().workflows().state(State::Parked);
        Ok(Self { parked: visit.runtime().browse(parked, 1, Duration::ZERO).await? })
    }
}

struct Concern {
    /// Work is not being done, and will not be unless someone acts.
    urgent: bool,
    text: String,
    link: String,
}

pub(super) fn show(
    visit: &Visit,
    facts: &Facts,
    queues: &Queues,
    dead_letters: &Option<Counted<Vec<DeadLetters>>>,
    workers: &[WorkerInfo],
) -> Markup {
    let mut concerns = Vec::new();
    let mut note = |urgent, link: String, text| concerns.push(Concern { urgent, text, link });
    for queue in &queues.all {
        let (name, due) = (&queue.name, counted(queue.due, "operation"));
        let serves =
            |it: &WorkerInfo| it.alive && (it.queues.is_empty() || it.queues.contains(name));
        let (urgent, text) = match queue.oldest_due_at {
            None if queue.paused => (false, "is paused".into()),
            Some(_) if queue.paused => (false, format!("is paused, with {due} due")),
            Some(_) if !workers.iter().any(serves) => {
                (true, format!("has {due} due, and no worker"))
            }
            Some(at) if visit.now - at > LONG_WAIT => {
                (false, format!("has work that has waited {}", between(at, visit.now)))
            }
            _ => continue,
        };
        note(urgent, format!("queues/{name}"), format!("The queue `{name}` {text}."));
    }
    for group in dead_letters.iter().flat_map(|it| it.value.iter()) {
        let (count, latest) =
            (counted(group.count, "dead letter"), relative(group.latest_at, visit.now));
        let text = format!("`{}` has {count}, the latest {latest}.", group.operation_type);
        note(true, link("dead-letters", &[("type", &group.operation_type)]), text);
    }
    if let Some(run) = facts.parked.operations.first() {
        let others = if facts.parked.next.is_some() { ", perhaps among others" } else { "" };
        let text = format!(
            "A run of `{}` is parked{others}: its code and its history disagree.",
            run.summary.operation_type
        );
        note(true, "workflows?state=parked".into(), text);
    }
    for worker in workers.iter().filter(|worker| !worker.alive) {
        let (host, seen) = (&worker.host, relative(worker.seen_at, visit.now));
        note(false, "workers".into(), format!("A worker on `{host}` was last heard from {seen}."));
    }
    concerns.sort_by_key(|concern| !concern.urgent);

    let is_complete = queues.counts.is_some() && dead_letters.is_some();
    let (first, rest) = concerns.split_at(concerns.len().min(MOST_SHOWN));
    let body = html! {
        @if concerns.is_empty() && is_complete {
            p.concern.good { "Nothing needs attention." }
        }
        (list(first))
        @if !rest.is_empty() {
            details { summary { (rest.len()) " more" } (list(rest)) }
        }
        @if !is_complete { p.concern.idle { "Still counting…" } }
    };
    card("Needs attention", html! {}, body)
}

fn list(concerns: &[Concern]) -> Markup {
    html! {
        @for Concern { urgent, text, link } in concerns {
            a.concern.(if *urgent { "bad" } else { "warn" }) href=(link) { span { (prose(text)) } }
        }
    }
}
