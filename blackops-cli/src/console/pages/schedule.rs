//! One schedule: its timeline, and why each slot ran or did not.

use axum::extract::Path;
use blackops_core::error::RuntimeError;
use blackops_core::scheduler::{Explanation, ScheduleStatus, ScheduleSummary};
use blackops_core::time::parse_schedule_time;
use maud::{Markup, html};

use super::schedules::controls;
use crate::console::page::{Answer, Page, Problem};
use crate::console::parts::slots::{legend, slot_badge, slot_tone, strip};
use crate::console::parts::text::{duration, relative, words};
use crate::console::parts::{
    ago, badge, card, facts, moment, operation_link, prose, statement, table,
};
use crate::console::visit::{Visit, link};

const PAST: usize = 60;
const COMING: usize = 12;

/// How many of the coming slots the table has.
const COMING_ROWS: usize = 2;

pub(crate) async fn show(visit: Visit, Path(name): Path<String>) -> Answer {
    let runtime = visit.runtime();
    let it = runtime.schedule(&name).await.map_err(|error| match error {
        RuntimeError::Input(text) => Problem::not_found(text),
        other => other.into(),
    })?;
    let slots = runtime.schedule_timeline(&name, PAST, COMING).await?;
    let asked = match visit.get("at") {
        Some(at) => Some(explain(&visit, &name, at).await),
        None => None,
    };

    let past = slots.partition_point(|slot| slot.scheduled_at <= visit.now);
    let rows = html! {
        @for slot in slots.iter().take(past + COMING_ROWS).rev() {
            tr {
                td { (moment(slot.scheduled_at)) }
                td.muted { (relative(slot.scheduled_at, visit.now)) }
                td { (slot_badge(slot)) }
                td.wrap.wide { (statement(&slot.sentence)) }
            }
        }
    };
    let question = html! {
        form.filters action={ "schedules/" (name) } {
            label { "Any time or day, in " (it.timezone)
                input name="at" value=[visit.get("at")] placeholder=(visit.now.format("e.g. %F 09:00").to_string()) autocomplete="off" required;
            }
            button { "Explain" }
        }
    };
    let body = html! {
        (trouble(&visit, &it))
        @match asked {
            Some(Ok(slot)) => p.notice.(slot_tone(&slot)) role="status" { (statement(&slot.sentence)) },
            Some(Err(problem)) => p.notice.bad role="alert" { (prose(&problem.text)) },
            None => {}
        }
        (terms(&visit, &it))
        (card("Timeline", html! { (past) " past and " (slots.len() - past) " coming" }, html! {
            div.timeline {
                (strip(&name, &slots, 0, visit.now))
                div.ends {
                    span { @if let Some(first) = slots.first() { "from " (moment(first.scheduled_at)) } }
                    span { @if let Some(last) = slots.last() { "to " (moment(last.scheduled_at)) } }
                }
            }
            (legend())
        }))
        section.card { (question) (table(&["Slot", "When", "Result", "Why"], rows, "It has no slots.")) }
    };
    Ok(Page { badges: badge(it.status), tools: controls(&visit, &it), ..Page::live(&name, body) })
}

async fn explain(visit: &Visit, name: &str, at: &str) -> Answer<Explanation> {
    Ok(visit.runtime().explain_schedule(name, Some(parse_schedule_time(at)?)).await?)
}

fn trouble(visit: &Visit, it: &ScheduleSummary) -> Markup {
    html! {
        @if it.status == ScheduleStatus::CursorAhead {
            p.notice.bad { (prose(&format!("A wrong clock has left its cursor in the future. `schedule repair {}` brings it back.", it.name))) }
        } @else if let Some(since) = it.overdue_since {
            p.notice.bad { "Nobody has evaluated it since its slot " (ago(since, visit.now)) ". " (prose("Is `schedule daemon` or `schedule run` running?")) }
        } @else if let Some(id) = it.blocked_by {
            p.notice.warn { "It is held up by the operation " (operation_link(id)) ", which has not ended." }
        }
    }
}

fn terms(visit: &Visit, it: &ScheduleSummary) -> Markup {
    let policy = it.policy;
    facts([
        ("Runs", Some(html! { (it.description) })),
        ("Cron", Some(html! { code { (it.cron) } })),
        ("Zone", Some(html! { (it.timezone) })),
        (
            "Starts",
            Some(html! {
                a href=(link("operations", &[("type", &it.operation_type)])) { (it.operation_type) } " " span.muted { (it.strategy) }
            }),
        ),
        ("Next", it.next_at.map(|at| ago(at, visit.now))),
        ("Paused", it.paused_at.map(|at| ago(at, visit.now))),
        ("On overlap", Some(html! { (policy.overlap) })),
        ("In a clock gap", Some(html! { (words(policy.dst_gap)) })),
        ("Catches up", (policy.catch_up > 0).then(|| html! { (policy.catch_up) })),
        ("Latest start", policy.max_lateness.map(|it| html! { (duration(it)) " after the slot" })),
    ])
}
