//! The pieces that pages are made of. `maud` escapes every text that is put in them.

pub(super) mod chart;
pub(super) mod forms;
pub(super) mod listing;
pub(super) mod slots;
pub(super) mod text;
pub(super) mod waterfall;

use std::fmt::Display;

use blackops_core::clock::timestamp;
use blackops_core::id::OperationId;
use chrono::{DateTime, Utc};
use maud::{Markup, Render, html};

use super::slow::Counted;
use super::visit::Visit;

/// The most of one value that a page carries.
const MAX_SHOWN: usize = 20_000;

/// The colour class of a state, status or event.
pub(super) fn tone(word: &str) -> &'static str {
    match word {
        "completed" | "alive" | "active" | "recorded" => "good",
        "running" | "started" | "called" => "busy",
        "waiting" => "asleep",
        "retry_scheduled" | "retrying" | "parked" | "paused" | "silent" | "blocked"
        | "wait_timed_out" => "warn",
        "overdue" | "cursor_ahead" => "bad",
        "failed" | "dead_lettered" | "rejected" | "timed_out" | "application_error" => "bad",
        "handler_failed" | "idempotency_conflict" => "bad",
        _ if word.starts_with("rejected_") => "bad",
        _ => "idle",
    }
}

pub(super) fn badge(state: impl Display) -> Markup {
    let word = state.to_string();
    html! { span.badge.(tone(&word)) { (text::words(&word)) } }
}

/// A sentence in which backticks mark names and commands.
pub(super) fn prose(text: &str) -> Markup {
    with_code(text, |plain| html! { (plain) })
}

fn with_code(text: &str, plain: impl Fn(&str) -> Markup) -> Markup {
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (plain(piece)) }
        }
    }
}

/// Like [`prose`], for one of our own sentences: ids become links, and times are shortened.
pub(super) fn statement(text: &str) -> Markup {
    let word = |word: &str| {
        let inner = word.trim_matches(['(', ')', ',', '.', ';', ' ']);
        let shown = match (inner.parse(), inner.parse::<DateTime<Utc>>()) {
            (Ok(id), _) => operation_link(id),
            (_, Ok(time)) => moment(time),
            _ => return html! { (word) },
        };
        let (before, after) = word.split_once(inner).unwrap_or_default();
        html! { (before) (shown) (after) }
    };
    with_code(text, |plain| html! { @for it in plain.split_inclusive(' ') { (word(it)) } })
}

pub(super) fn ago(time: DateTime<Utc>, now: DateTime<Utc>) -> Markup {
    html! { time datetime=(timestamp(time)) title=(timestamp(time)) { (text::relative(time, now)) } }
}

pub(super) fn moment(time: DateTime<Utc>) -> Markup {
    html! { time datetime=(timestamp(time)) title=(timestamp(time)) { (time.format("%F %T").to_string()) } }
}

pub(super) fn precise_moment(time: DateTime<Utc>) -> Markup {
    html! {
        time datetime=(timestamp(time)) {
            (time.format("%F %T").to_string()) span.muted { (time.format("%.3f").to_string()) }
        }
    }
}

/// The start of an id is its time, so the end tells neighbours apart.
pub(super) fn short_id(id: impl Display) -> Markup {
    let id = id.to_string();
    html! { code title=(id) { "…" (id.rsplit('-').next().unwrap_or_default()) } }
}

pub(super) fn operation_link(id: OperationId) -> Markup {
    html! { a href={ "operations/" (id) } { (short_id(id)) } }
}

pub(super) fn or_dash(content: Option<impl Render>) -> Markup {
    html! { @if let Some(content) = content { (content) } @else { span.faint { "–" } } }
}

/// A count for a column, in which zeros step back.
pub(super) fn figure(count: u64) -> Markup {
    html! { span.faint[count == 0] { (text::number(count)) } }
}

pub(super) fn counting() -> Markup {
    html! { span.faint { "counting…" } }
}

/// Says so when a count is not of this moment.
pub(super) fn staleness<T>(count: &Option<Counted<T>>) -> Markup {
    let age = count.as_ref().and_then(|count| count.age).filter(|age| age.as_secs() > 0);
    html! { @if let Some(age) = age { "counted " (text::duration(age)) " ago" } }
}

pub(super) fn card(title: &str, aside: Markup, body: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } div.aside { (aside) } } (body) } }
}

pub(super) fn empty(text: &str) -> Markup {
    html! { p.empty { (prose(text)) } }
}

/// A heading that starts with `#` is of a column of numbers.
pub(super) fn table(headings: &[&str], rows: Markup, if_empty: &str) -> Markup {
    html! {
        @if rows.0.is_empty() {
            (empty(if_empty))
        } @else {
            div.scroll { table {
                thead { tr {
                    @for heading in headings {
                        th.num[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
                    }
                } }
                tbody { (rows) }
            } }
        }
    }
}

/// Those that have no value are left out.
pub(super) fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! {
        dl.facts.card {
            @for (name, fact) in facts {
                @if let Some(fact) = fact { div { dt { (name) } dd { (fact) } } }
            }
        }
    }
}

/// Links of which one is the present page.
pub(super) fn tabs(label: &str, tabs: impl IntoIterator<Item = (String, String, bool)>) -> Markup {
    html! {
        nav.tabs aria-label=(label) {
            @for (name, link, current) in tabs {
                a href=(link) aria-current=[current.then_some("true")] { (name) }
            }
        }
    }
}

/// Text that may be private. Until it has been asked for, it is not sent.
pub(super) fn private(visit: &Visit, text: &str) -> Markup {
    html! {
        @if visit.reveals() {
            @let shown = &text[..text.floor_char_boundary(MAX_SHOWN)];
            pre { (shown) }
            @if shown.len() < text.len() {
                p.muted { (prose("There is more. The command line's `--reveal` prints all of it.")) }
            }
        } @else {
            span.hidden { "hidden" }
        }
    }
}

pub(super) fn reveal_switch(visit: &Visit) -> Markup {
    let link = visit.location.with(&[("reveal", (!visit.reveals()).then_some("1"))]);
    html! {
        @if visit.shared.console.reveals {
            a.button #reveal href=(link) { @if visit.reveals() { "Hide values" } @else { "Reveal values" } }
        }
    }
}
