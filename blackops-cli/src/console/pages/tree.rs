//! The tree that an operation is in, from its slot down.

use blackops_core::id::OperationId;
use blackops_core::operator::{Listed, Tree};
use blackops_core::word::Word;
use maud::{Markup, html};

use crate::console::parts::listing::name;
use crate::console::parts::text::between;
use crate::console::parts::waterfall::{Scale, track};
use crate::console::parts::{badge, card, moment, short_id, tone};
use crate::console::visit::Visit;

const MOST_INDENTS: usize = 8;

fn branch(depth: usize, kind: &str) -> Markup {
    html! {
        @for _ in 1..depth.min(MOST_INDENTS) { span.indent {} }
        @if depth > 0 { span.indent.elbow {} }
        span.kind { (kind) }
    }
}

/// Nothing for an operation that stands alone.
pub(super) fn show(visit: &Visit, tree: &Tree, current: OperationId) -> Markup {
    let Some((_, root)) = tree.nodes.first() else { return html! {} };
    let slot = root.schedule.as_ref();
    if tree.nodes.len() == 1 && slot.is_none() {
        return html! {};
    }
    let end = |it: &Listed| it.ended_at.unwrap_or(visit.now);
    let to = tree.nodes.iter().map(|(_, it)| end(it)).max().unwrap_or(visit.now);
    let scale = Scale { from: root.summary.received_at, to };
    let body = html! {
        div.scroll { table.tree {
            thead { tr {
                th scope="col" { "Operation" } th scope="col" { "Id" } th scope="col" { "State" }
                th.num scope="col" { "Took" } (scale.heading())
            } }
            tbody {
                @if let Some(slot) = slot {
                    tr {
                        td { (branch(0, "slot")) a.name href={ "schedules/" (slot.name()) } { (slot.name()) } }
                        td.muted colspan="4" { (moment(slot.scheduled_at())) }
                    }
                }
                @for (depth, operation) in &tree.nodes {
                    @let it = &operation.summary;
                    tr aria-current=[(it.id == current).then_some("true")] {
                        td {
                            (branch(depth + usize::from(slot.is_some()), if operation.workflow { "workflow" } else { "job" }))
                            (name(operation))
                        }
                        td.muted { (short_id(it.id)) }
                        td { (badge(it.state)) }
                        td.num { (between(it.received_at, end(operation))) }
                        (track(scale.bar(it.received_at, end(operation), tone(it.state.word()))))
                    }
                }
            }
        } }
    };
    card(
        "Tree",
        html! { @if tree.truncated { "the first " (tree.nodes.len()) " operations" } },
        body,
    )
}
