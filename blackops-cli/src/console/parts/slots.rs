//! A schedule's slots: as a strip of colours, and in words.

use blackops_core::context::SlotSource;
use blackops_core::rules::lifecycle::State;
use blackops_core::scheduler::{Explanation, SlotReason};
use blackops_core::word::Word;
use chrono::{DateTime, SecondsFormat, Utc};
use maud::{Markup, html};

use super::tone;
use crate::console::visit::link;

pub(crate) fn slot_tone(slot: &Explanation) -> &'static str {
    match slot.reason {
        SlotReason::Ran => "good",
        SlotReason::Unfinished => "busy",
        SlotReason::Failed | SlotReason::Rejected => "bad",
        SlotReason::Misfire | SlotReason::Late | SlotReason::Overlap => "warn",
        SlotReason::NotEvaluated => "warn hollow",
        SlotReason::Coming => "idle hollow",
        SlotReason::Paused if slot.occurrence.is_none() => "idle hollow",
        _ => "idle",
    }
}

/// The state of its operation where that says more than the reason.
pub(crate) fn slot_badge(slot: &Explanation) -> Markup {
    let state = slot.occurrence.as_ref().map(|it| it.state);
    let (word, tone) = match state.filter(|_| slot.reason == SlotReason::Failed) {
        Some(state @ (State::DeadLettered | State::Cancelled)) => {
            (state.word(), tone(state.word()))
        }
        _ => (slot.reason.word(), slot_tone(slot)),
    };
    html! { span.badge.(tone) { (super::text::words(word)) } }
}

/// The schedule's page, with this slot explained at its top.
pub(crate) fn slot_link(name: &str, slot: &Explanation) -> String {
    let at = slot.scheduled_at.to_rfc3339_opts(SecondsFormat::AutoSi, true);
    link(&format!("schedules/{name}"), &[("at", &at)])
}

/// With room for `past` slots before the mark of the present, so that strips line up. The keyboard
/// passes over it, because the schedule's page has the same in a table.
pub(crate) fn strip(name: &str, slots: &[Explanation], past: usize, now: DateTime<Utc>) -> Markup {
    let (before, after) = slots.split_at(slots.partition_point(|slot| slot.scheduled_at <= now));
    let cell = |slot: &Explanation| {
        let by_hand = slot.occurrence.as_ref().is_some_and(|it| it.source != SlotSource::Slot);
        html! { a.(slot_tone(slot)).by-hand[by_hand] href=(slot_link(name, slot)) title=(slot.sentence) tabindex="-1" {} }
    };
    html! {
        div.strip {
            @for _ in before.len()..past { span {} }
            @for slot in before { (cell(slot)) }
            hr title="Now";
            @for slot in after { (cell(slot)) }
        }
    }
}

pub(crate) fn legend() -> Markup {
    let keys = [
        ("good", "ran"),
        ("busy", "not ended"),
        ("bad", "failed or rejected"),
        ("warn", "misfire, late or overlap"),
        ("warn hollow", "not evaluated"),
        ("idle", "paused or clock change"),
        ("idle hollow", "coming"),
        ("idle by-hand", "triggered or backfilled"),
    ];
    html! { ul.legend { @for (tone, name) in keys { li.(tone) { (name) } } } }
}
