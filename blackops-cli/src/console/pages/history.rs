//! What a workflow has recorded.

use blackops_core::workflow::HistoryEntry;
use maud::{Markup, html};

use super::operation::the_last;
use crate::console::parts::text::words;
use crate::console::parts::{
    badge, card, moment, operation_link, or_dash, precise_moment, private, short_id, table,
};
use crate::console::visit::Visit;

pub(super) fn show(visit: &Visit, records: &[HistoryEntry], earlier: usize) -> Markup {
    let note = the_last(records.len(), earlier + records.len());
    let rows = html! {
        @for record in records {
            tr {
                td.muted { (or_dash(record.position)) }
                td { (precise_moment(record.recorded_at)) }
                td { span.kind { (words(record.kind)) } span.name { (record.name) } }
                td { (badge(record.event)) }
                td.wrap.wide {
                    @if let Some(until) = record.until { span.muted { "until " (moment(until)) } " " }
                    @if let Some(child) = record.child { (operation_link(child)) }
                    @if let Some(call) = record.service_call_id { a href={ "services/" (call) } { (short_id(call)) } " " }
                    @if let Some(data) = record.reveal() { (private(visit, data)) }
                }
            }
        }
    };
    card(
        "History",
        note,
        table(
            &["Position", "Time", "Command", "Event", "Detail"],
            rows,
            "It has recorded nothing yet.",
        ),
    )
}
