//! The schedules, each with its latest and next slots.

use blackops_core::scheduler::ScheduleSummary;
use maud::{Markup, html};

use crate::console::page::{Answer, Page};
use crate::console::parts::forms::{Question, button};
use crate::console::parts::slots::{legend, strip};
use crate::console::parts::{ago, badge, or_dash, table};
use crate::console::visit::Visit;

const PAGE: usize = 20;
const PAST: usize = 30;
const COMING: usize = 5;

pub(crate) async fn list(visit: Visit) -> Answer {
    let (runtime, after) = (visit.runtime(), visit.get("after"));
    let page = runtime.schedule_page(after, PAGE).await?;
    let mut rows = html! {};
    for it in &page.schedules {
        // One that has been deleted meanwhile has an empty strip.
        let slots = runtime.schedule_timeline(&it.name, PAST, COMING).await.unwrap_or_default();
        let row = html! {
            tr {
                td.wrap {
                    a.name href={ "schedules/" (it.name) } { (it.name) }
                    div.muted title=(it.cron) { (it.description) @if it.timezone != "UTC" { ", " (it.timezone) } }
                }
                td { (badge(it.status)) }
                td { (strip(&it.name, &slots, PAST, visit.now)) }
                td.num.muted { (or_dash(it.next_at.map(|at| ago(at, visit.now)))) }
                td.num { (controls(&visit, it)) }
            }
        };
        rows.0 += &row.0;
    }
    let if_empty = "The application has no schedules. `#[scheduled_by]` declares one.";
    let if_empty = if after.is_some() { "No name comes after that." } else { if_empty };
    let has_pages = after.is_some() || page.next.is_some();
    let body = html! {
        section.card {
            (table(&["Schedule", "Status", "Slots", "#Next", ""], rows, if_empty))
            @if !page.schedules.is_empty() { footer { (legend()) } }
            @if has_pages {
                nav.pager aria-label="Pages" {
                    @if after.is_some() { a.button href="schedules" { "First" } }
                    @if let Some(next) = &page.next {
                        a.button rel="next" href=(visit.location.with(&[("after", Some(next))])) { "Next" }
                    }
                }
            }
        }
    };
    Ok(Page::live("Schedules", body))
}

pub(super) fn controls(visit: &Visit, schedule: &ScheduleSummary) -> Markup {
    let name = &schedule.name;
    let trigger = Question {
        id: &format!("trigger-{name}"),
        action: &format!("schedules/{name}/trigger"),
        label: "Trigger",
        title: &format!("Trigger {name}?"),
        body: html! { p { "This starts " code { (schedule.operation_type) } " now, outside the schedule's slots." } },
        confirm: "Start it now",
    };
    let pause = Question {
        id: &format!("pause-{name}"),
        action: &format!("schedules/{name}/pause"),
        label: "Pause",
        title: &format!("Pause {name}?"),
        body: html! { p { "Its slots are recorded as skipped until it is resumed." } },
        confirm: "Pause the schedule",
    };
    html! {
        (trigger.show(visit))
        @if schedule.paused_at.is_some() {
            (button(visit, &format!("schedules/{name}/resume"), "Resume"))
        } @else {
            (pause.show(visit))
        }
    }
}
