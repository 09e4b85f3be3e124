//! The first page: how work is flowing, and what needs attention.

use blackops_core::rules::tally::Tally;
use maud::{Markup, html};

use super::queues::Queues;
use super::{attention, workers};
use crate::console::page::{Answer, Page};
use crate::console::parts::chart::{charts, period_name, periods};
use crate::console::parts::text::{between, counted, duration, number};
use crate::console::parts::{card, counting, or_dash, staleness};
use crate::console::visit::Visit;

/// How many rows the tables here have room for.
const ROWS: usize = 6;

pub(crate) async fn show(visit: Visit) -> Answer {
    let (runtime, view) = (visit.runtime(), visit.view());
    let (activity, backlog, queues, dead_letters, workers, concerns) = tokio::try_join!(
        view.activity(visit.period(), None),
        async { Ok(visit.backlog(None).await) },
        Queues::read(&visit),
        async { Ok(visit.dead_letters().await) },
        runtime.workers(),
        attention::Facts::read(&visit),
    )?;

    let mut total = Tally::default();
    activity.iter().for_each(|(_, step)| total.add(step));
    let period = format!("in {}", period_name(visit.period()));
    let alive = || workers.iter().filter(|worker| worker.alive);
    let slots = alive().map(|worker| u64::from(worker.concurrency)).sum();
    let dead = dead_letters.as_ref().map(|it| it.value.iter().map(|group| group.count).sum());
    let count = |count: Option<u64>| count.map_or_else(counting, |it| html! { (number(it)) });
    let due = queues.counts.is_some().then(|| queues.all.iter().map(|it| it.due).sum());
    let oldest = queues.all.iter().filter_map(|it| it.oldest_due_at).min();

    let body = html! {
        div.stats {
            (stat("Completed", "operations?state=completed", count(Some(total.completed)), &period))
            (stat("Failed", "operations?state=unsuccessful", count(Some(total.failed)), &format!("{} retried {period}", number(total.retried))))
            (stat("Mean wait", "queues", or_dash(total.mean_wait().map(duration)), &format!("longest {}", duration(total.longest_wait))))
            (stat("Backlog", "queues", count(due), &oldest.map_or("due now".into(), |at| format!("oldest {}", between(at, visit.now)))))
            (stat(
                "Running",
                "operations?state=running",
                count(Some(queues.all.iter().map(|it| it.running).sum())),
                &format!("{} on {}", counted(slots, "slot"), counted(alive().count() as u64, "worker")),
            ))
            (stat("Dead letters", "dead-letters", count(dead), "not retried"))
        }
        (charts(visit.period(), &activity, &backlog))
        (attention::show(&visit, &concerns, &queues, &dead_letters, &workers))
        div.halves {
            (card("Queues", html! { (staleness(&queues.counts)) a href="queues" { "All " (queues.all.len()) } }, queues.busiest(&visit, ROWS)))
            (card("Workers", html! { a href="workers" { "All " (workers.len()) } }, workers::brief(&visit, &workers[..workers.len().min(ROWS)])))
        }
    };
    Ok(Page { tools: periods(&visit), ..Page::live("Overview", body) })
}

fn stat(name: &str, link: &str, value: Markup, note: &str) -> Markup {
    html! { a.stat href=(link) { span { (name) } strong { (value) } small { (note) } } }
}
