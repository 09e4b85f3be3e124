//! A search from the address, and its results.

use blackops_core::operator::{Filter, Listed, Listing};
use blackops_core::time::parse_moment;
use maud::{Markup, html};

use super::text::{between, words};
use super::{ago, badge, moment, or_dash, short_id, statement, table};
use crate::console::page::Answer;
use crate::console::slow::PATIENCE;
use crate::console::visit::Visit;

pub(crate) const PAGE: usize = 50;

/// Narrows `filter` by the parameters, which mean what the options of `operation search` do.
pub(crate) async fn search(visit: &Visit, filter: Filter) -> Answer<Listing<Listed>> {
    let time = |name| visit.get(name).map(|text| parse_moment(text, visit.now)).transpose();
    let filter = filter.since(time("since")?).until(time("until")?);
    let filter = filter.before(visit.get("before").map(str::parse).transpose()?);
    let filter = visit.get("type").into_iter().fold(filter, Filter::operation_type);
    let filter = visit.get("queue").into_iter().fold(filter, Filter::queue);
    Ok(visit.view().browse(filter, PAGE, PATIENCE).await?)
}

pub(crate) fn name(operation: &Listed) -> Markup {
    let it = &operation.summary;
    html! { a.name href={ "operations/" (it.id) } { (it.operation_type) } }
}

/// `last` is the heading and the content of the last column.
pub(crate) fn results(
    visit: &Visit,
    listing: &Listing<Listed>,
    last: (&str, &dyn Fn(&Listed) -> Markup),
) -> Markup {
    let rows = html! {
        @for operation in &listing.items {
            @let it = &operation.summary;
            tr {
                td { (name(operation)) }
                td.muted { (short_id(it.id)) }
                td { (badge(it.state)) }
                td.wrap.muted {
                    @if let Some(reason) = &it.waiting_for { (statement(reason)) }
                    @else if let Some(category) = &it.category { (words(category)) }
                }
                td { @if let Some(queue) = &it.queue { (queue) } @else { span.faint { "inline" } } }
                td.num { (it.attempts) }
                td.num.muted { (ago(it.received_at, visit.now)) }
                td.num { (last.1(operation)) }
            }
        }
    };
    let headings = ["Type", "Id", "State", "Detail", "Queue", "#Attempts", "#Received", last.0];
    paged(visit, listing, &headings, rows)
}

/// A table of what a search has found, and the way to the rest.
pub(crate) fn paged<T>(
    visit: &Visit,
    listing: &Listing<T>,
    headings: &[&str],
    rows: Markup,
) -> Markup {
    let if_empty = if listing.next.is_some() { "No match so far." } else { "Nothing matches." };
    let next = listing.next.map(|id| visit.location.with(&[("before", Some(&id.to_string()))]));
    html! {
        div #results { (table(headings, rows, if_empty)) }
        @if next.is_some() || visit.get("before").is_some() {
            nav #pager.pager aria-label="Pages" {
                @if let Some(time) = listing.stopped_at { span { "Searched back to " (moment(time)) } }
                @if visit.get("before").is_some() {
                    a.button href=(visit.location.with(&[("before", None)])) { "Newest" }
                }
                @if let Some(next) = next {
                    a.button href=(next) rel="next" data-unfinished[listing.stopped_at.is_some()] {
                        @if listing.stopped_at.is_some() { "Search further" } @else { "Older" }
                    }
                }
            }
        }
    }
}

/// From its receipt to its end.
pub(crate) fn took(operation: &Listed) -> Markup {
    or_dash(operation.ended_at.map(|end| between(operation.summary.received_at, end)))
}
