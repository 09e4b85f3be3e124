//! The tree that an operation or a call is in, from its slot down.

use blackops_core::operator::{Node, NodeId, Tree};
use blackops_core::word::Word;
use chrono::{DateTime, Utc};
use maud::{Markup, html};

use super::services::call_name;
use crate::console::parts::listing::name;
use crate::console::parts::text::between;
use crate::console::parts::waterfall::{Scale, track};
use crate::console::parts::{badge, card, moment, short_id, tone};
use crate::console::visit::Visit;

const MOST_INDENTS: usize = 8;

struct Row {
    kind: &'static str,
    name: Markup,
    id: Markup,
    state: &'static str,
    from: DateTime<Utc>,
    to: DateTime<Utc>,
}

impl Row {
    fn of(node: &Node, now: DateTime<Utc>) -> Self {
        match node {
            Node::Operation(it) => Self {
                kind: if it.workflow { "workflow" } else { "job" },
                name: name(it),
                id: short_id(it.summary.id),
                state: it.summary.state.word(),
                from: it.summary.received_at,
                to: it.ended_at.unwrap_or(now),
            },
            Node::Call(it) => Self {
                kind: "call",
                name: call_name(it),
                id: short_id(it.service_call_id),
                state: it.status.word(),
                from: it.requested_at,
                to: it.ended_at.unwrap_or(now),
            },
        }
    }
}

fn branch(depth: usize, kind: &str) -> Markup {
    html! {
        @for _ in 1..depth.min(MOST_INDENTS) { span.indent {} }
        @if depth > 0 { span.indent.elbow {} }
        span.kind { (kind) }
    }
}

/// Nothing for one that stands alone.
pub(super) fn show(visit: &Visit, tree: &Tree, current: NodeId) -> Markup {
    let slot = match tree.nodes.first() {
        Some((_, Node::Operation(root))) => root.schedule.as_ref(),
        _ => None,
    };
    if tree.nodes.len() <= 1 && slot.is_none() {
        return html! {};
    }
    let rows: Vec<_> = tree.nodes.iter().map(|(_, node)| Row::of(node, visit.now)).collect();
    let scale = Scale {
        from: rows.iter().map(|row| row.from).min().unwrap_or(visit.now),
        to: rows.iter().map(|row| row.to).max().unwrap_or(visit.now),
    };
    let body = html! {
        div.scroll { table {
            thead { tr {
                th scope="col" { "Name" } th scope="col" { "Id" } th scope="col" { "State" }
                th.num scope="col" { "Took" } (scale.heading())
            } }
            tbody {
                @if let Some(slot) = slot {
                    tr {
                        td { (branch(0, "slot")) a.name href={ "schedules/" (slot.name()) } { (slot.name()) } }
                        td.muted colspan="4" { (moment(slot.scheduled_at())) }
                    }
                }
                @for ((depth, node), row) in tree.nodes.iter().zip(rows) {
                    tr aria-current=[(node.id() == current).then_some("true")] {
                        td { (branch(depth + usize::from(slot.is_some()), row.kind)) (row.name) }
                        td.muted { (row.id) }
                        td { (badge(row.state)) }
                        td.num { (between(row.from, row.to)) }
                        (track(scale.bar(row.from, row.to, tone(row.state))))
                    }
                }
            }
        } }
    };
    card("Tree", html! { @if tree.truncated { "only " (tree.nodes.len()) " are shown" } }, body)
}
