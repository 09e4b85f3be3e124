//! The workers.

use blackops_core::store::WorkerInfo;
use maud::{Markup, html};

use crate::console::page::{Answer, Page};
use crate::console::parts::text::counted;
use crate::console::parts::{ago, badge, table};
use crate::console::visit::Visit;

const NO_WORKERS: &str = "No worker is running. `worker run` starts one.";

fn cells(visit: &Visit, worker: &WorkerInfo) -> Markup {
    html! {
        td { span.name { (worker.host) } " " span.muted title="Process id" { (worker.pid) } }
        td { (badge(if worker.alive { "alive" } else { "silent" })) }
        td {
            progress value=(worker.running) max=(worker.concurrency) aria-label="Slots in use" {}
            (worker.running) span.muted { " / " (worker.concurrency) }
        }
        td.num.muted { (ago(worker.seen_at, visit.now)) }
    }
}

pub(super) fn brief(visit: &Visit, workers: &[WorkerInfo]) -> Markup {
    let rows = html! { @for worker in workers { tr { (cells(visit, worker)) } } };
    table(&["Worker", "State", "Running", "#Seen"], rows, NO_WORKERS)
}

pub(crate) async fn show(visit: Visit) -> Answer {
    let rows = html! {
        @for worker in &visit.runtime().workers().await? {
            tr {
                (cells(&visit, worker))
                td.num.muted { (ago(worker.started_at, visit.now)) }
                td.wrap { @if worker.queues.is_empty() { span.muted { "all" } } @else { (worker.queues.join(", ")) } }
                td.wrap {
                    details { summary { (counted(worker.types.len() as u64, "type")) } (worker.types.join(", ")) }
                }
            }
        }
    };
    let headings = ["Worker", "State", "Running", "#Seen", "#Started", "Queues", "Can run"];
    Ok(Page::live("Workers", html! { section.card { (table(&headings, rows, NO_WORKERS)) } }))
}
