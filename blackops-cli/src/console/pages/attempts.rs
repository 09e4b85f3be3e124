//! An operation's attempts as a waterfall.

use blackops_core::journal::{Event, Inspection, JournalEntry};
use blackops_core::rules::lifecycle::State;
use chrono::{DateTime, Utc};
use maud::{Markup, html};

use super::operation::{newest, the_last};
use crate::console::parts::text::{between, relative, words};
use crate::console::parts::waterfall::{Scale, track};
use crate::console::parts::{badge, card, empty, or_dash, precise_moment, tone};
use crate::console::visit::Visit;

struct Attempt<'a> {
    /// The receipt, or the end of the attempt before.
    waited_from: DateTime<Utc>,
    start: &'a JournalEntry,
    end: Option<&'a JournalEntry>,
}

impl Attempt<'_> {
    fn result(&self) -> String {
        let Some(end) = self.end else { return "running".into() };
        match end.event {
            Event::AttemptSucceeded => "completed".into(),
            Event::AttemptFailed => "failed".into(),
            // It was snoozed or released, at no cost in attempts.
            Event::RetryScheduled => end.category.clone().unwrap_or_default(),
            event => event.to_string().rsplit('.').next().unwrap_or_default().into(),
        }
    }
}

fn attempts(timeline: &[JournalEntry]) -> Vec<Attempt<'_>> {
    let mut attempts = Vec::<Attempt>::new();
    for entry in timeline {
        match (entry.event, attempts.last_mut()) {
            (Event::CancelRequested | Event::WorkflowCancelRequested, _) => {}
            (Event::AttemptStarted, last) => {
                let before = last.and_then(|last| last.end).unwrap_or(&timeline[0]);
                attempts.push(Attempt { waited_from: before.occurred_at, start: entry, end: None });
            }
            (_, Some(last)) => last.end = last.end.or(Some(entry)),
            (_, None) => {}
        }
    }
    attempts
}

pub(super) fn show(visit: &Visit, it: &Inspection, earlier: usize, workflow: bool) -> Markup {
    let all = attempts(&it.timeline);
    let (attempts, count) = (newest(&all), earlier + all.len());
    let note = the_last(attempts.len(), count);
    let title = if workflow { "Turns on a worker" } else { "Attempts" };
    let (Some(first), Some(last)) = (attempts.first(), attempts.last()) else {
        let text = if it.state.has_ended() {
            "It ended without an attempt."
        } else {
            "It has not started yet."
        };
        return card(title, note, empty(text));
    };
    let end = |attempt: &Attempt| attempt.end.map_or(visit.now, |end| end.occurred_at);
    let scale = Scale { from: first.waited_from, to: end(last) };
    let retry_at = it.timeline.last().and_then(|last| last.retry_at);
    let note = html! {
        (note)
        @if let Some(at) = retry_at.filter(|_| it.state == State::RetryScheduled) {
            span { "the next is due " (relative(at, visit.now)) }
        }
    };
    let body = html! {
        div.scroll { table {
            thead { tr {
                th scope="col" { "#" } th scope="col" { "Started" } th scope="col" { "Result" } th scope="col" { "Cause" }
                th.num scope="col" { "Waited" } th.num scope="col" { "Ran" } (scale.heading())
            } }
            tbody {
                @for (turn, attempt) in (count - attempts.len() + 1..).zip(attempts) {
                    @let (started_at, result) = (attempt.start.occurred_at, attempt.result());
                    tr {
                        td.muted { @if workflow { (turn) } @else { (or_dash(attempt.start.attempt)) } }
                        td { (precise_moment(started_at)) }
                        td { (badge(&result)) }
                        td.muted { (or_dash(attempt.end.and_then(|end| end.category.as_ref()).map(words))) }
                        td.num.muted { (between(attempt.waited_from, started_at)) }
                        td.num { (between(started_at, end(attempt))) }
                        (track(html! {
                            (scale.thread(attempt.waited_from, started_at))
                            (scale.bar(started_at, end(attempt), tone(&result)))
                        }))
                    }
                }
            }
        } }
    };
    card(title, note, body)
}
