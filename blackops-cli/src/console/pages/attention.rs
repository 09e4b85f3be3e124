//! What someone should look at, each with a link to where they can act.

use blackops_core::doctor::{Finding, Severity, schedule_trouble, unattended_since, unstaffed};
use blackops_core::error::Fallible;
use blackops_core::operator::DeadLetters;
use blackops_core::rules::lifecycle::State;
use blackops_core::scheduler::{ScheduleStatus, ScheduleSummary};
use blackops_core::store::WorkerInfo;
use chrono::TimeDelta;
use maud::{Markup, html};

use super::queues::Queues;
use crate::console::parts::text::{between, counted, relative, words};
use crate::console::parts::{card, prose};
use crate::console::slow::Counted;
use crate::console::visit::{Visit, link};

const LONG_WAIT: TimeDelta = TimeDelta::minutes(5);
const MOST_SHOWN: usize = 6;
const MOST_LISTED: usize = 100;

/// What the overview reads for this list alone.
pub(super) struct Facts {
    /// Each with its queue.
    staffing: Vec<(String, Finding)>,
    schedules: Option<Counted<Vec<ScheduleSummary>>>,
    parked: Option<Counted<Option<String>>>,
}

impl Facts {
    pub(super) async fn read(visit: &Visit) -> Fallible<Self> {
        let (staffing, schedules, parked) =
            tokio::join!(unstaffed(visit.runtime()), visit.schedules(), visit.parked_type());
        Ok(Self { staffing: staffing?, schedules, parked })
    }
}

struct Concern {
    /// Work is not being done, and will not be unless someone acts.
    urgent: bool,
    text: String,
    link: String,
}

#[derive(Default)]
struct Concerns(Vec<Concern>);

impl Concerns {
    fn note(&mut self, urgent: bool, link: impl Into<String>, text: String) {
        self.0.push(Concern { urgent, text, link: link.into() });
    }

    /// What `doctor` says, as a sentence.
    fn found(&mut self, link: String, finding: &Finding) {
        let mut text = format!("{}.", finding.message);
        if let Some(first) = text.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        self.note(finding.severity == Severity::Problem, link, text);
    }

    fn schedules(&mut self, visit: &Visit, read: &Counted<Vec<ScheduleSummary>>) {
        let (schedules, read_at) = (&*read.value, visit.now - read.age.unwrap_or_default());
        // One dead scheduler makes them all overdue.
        let overdue: Vec<_> =
            schedules.iter().filter_map(|it| Some((it.overdue_since?, &it.name))).collect();
        if let Some((since, name)) = overdue.iter().min() {
            let others = match overdue.len() as u64 - 1 {
                0 => " is".into(),
                others => format!(" and {} are", counted(others, "other")),
            };
            let wait = between(*since, visit.now);
            let text =
                format!("The schedule `{name}`{others} overdue: no scheduler has come for {wait}.");
            self.note(true, format!("schedules/{name}"), text);
        } else if let Some(since) = unattended_since(schedules, read_at) {
            let text = format!("No scheduler has come for {}.", between(since, visit.now));
            self.note(true, "schedules", text);
        }
        for it in schedules {
            let target = format!("schedules/{}", it.name);
            if let Some(finding) =
                schedule_trouble(it).filter(|_| it.status != ScheduleStatus::Overdue)
            {
                self.found(target, &finding);
            } else if let Some(state @ (State::Failed | State::DeadLettered | State::Rejected)) =
                it.last.as_ref().map(|last| last.state).filter(|_| it.paused_at.is_none())
            {
                let text = format!(
                    "The schedule `{}` ended as {} on its last run.",
                    it.name,
                    words(state)
                );
                self.note(true, target, text);
            }
        }
    }

    fn queues(&mut self, visit: &Visit, queues: &Queues, staffing: &[(String, Finding)]) {
        let problems = || staffing.iter().filter(|(_, it)| it.severity == Severity::Problem);
        for (_, finding) in problems() {
            let operation_type = finding.subject.as_deref().unwrap_or_default();
            self.found(link("operations", &[("type", operation_type)]), finding);
        }
        for queue in &queues.all {
            let name = &queue.name;
            let text = match queue.oldest_due_at {
                None if queue.paused => "is paused".into(),
                Some(_) if queue.paused => {
                    format!("is paused, with {} due", counted(queue.due, "operation"))
                }
                Some(at) if visit.now - at > LONG_WAIT && !problems().any(|(of, _)| of == name) => {
                    format!("has work that has waited {}", between(at, visit.now))
                }
                _ => continue,
            };
            self.note(false, format!("queues/{name}"), format!("The queue `{name}` {text}."));
        }
    }

    fn endings(&mut self, visit: &Visit, dead_letters: &[DeadLetters], parked: Option<&str>) {
        for DeadLetters { operation_type, queue, count, latest_at, .. } in dead_letters {
            let (count, latest) = (counted(*count, "dead letter"), relative(*latest_at, visit.now));
            let target = link("dead-letters", &[("type", operation_type), ("queue", queue)]);
            self.note(
                true,
                target,
                format!("`{operation_type}` has {count}, the latest {latest}."),
            );
        }
        if let Some(run) = parked {
            let text =
                format!("A run of `{run}` is parked, because its code and its history disagree.");
            self.note(true, "workflows?state=parked", text);
        }
    }
}

pub(super) fn show(
    visit: &Visit,
    facts: &Facts,
    queues: &Queues,
    dead_letters: &Option<Counted<Vec<DeadLetters>>>,
    workers: &[WorkerInfo],
) -> Markup {
    let mut concerns = Concerns::default();
    if let Some(schedules) = &facts.schedules {
        concerns.schedules(visit, schedules);
    }
    concerns.queues(visit, queues, &facts.staffing);
    let parked = facts.parked.as_ref().and_then(|it| it.value.as_deref());
    concerns.endings(visit, dead_letters.as_ref().map_or(&[], |it| &it.value), parked);
    for worker in workers.iter().filter(|worker| !worker.alive) {
        let (host, seen) = (&worker.host, relative(worker.seen_at, visit.now));
        concerns.note(
            false,
            "workers",
            format!("A worker on `{host}` was last heard from {seen}."),
        );
    }
    let Concerns(mut concerns) = concerns;
    concerns.sort_by_key(|concern| !concern.urgent);

    let is_complete = queues.counts.is_some()
        && dead_letters.is_some()
        && facts.schedules.is_some()
        && facts.parked.is_some();
    let (first, rest) = concerns.split_at(concerns.len().min(MOST_SHOWN));
    let body = html! {
        @if concerns.is_empty() && is_complete { p.concern.good { "Nothing needs attention." } }
        (list(first))
        @if !rest.is_empty() { details { summary { (rest.len()) " more" } (list(rest)) } }
        @if !is_complete { p.concern.idle { "Still counting…" } }
    };
    card("Needs attention", html! {}, body)
}

fn list(concerns: &[Concern]) -> Markup {
    html! {
        @for Concern { urgent, text, link } in concerns.iter().take(MOST_LISTED) {
            a.concern.(if *urgent { "bad" } else { "warn" }) href=(link) { span { (prose(text)) } }
        }
    }
}
