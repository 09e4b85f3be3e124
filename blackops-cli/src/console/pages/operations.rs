//! The search for operations, and for workflows among them.

use axum::http::StatusCode;
use blackops_core::operator::{Filter, Listed, Listing};
use blackops_core::rules::lifecycle::State;
use blackops_core::word::Word;
use maud::{Markup, html};

use crate::commands::operator::{STATES, parse_state};
use crate::console::page::{Answer, Page};
use crate::console::parts::listing::{PAGE, results, search, took};
use crate::console::parts::text::words;
use crate::console::parts::{prose, tabs};
use crate::console::visit::Visit;

/// In place of a state: the three that the overview counts as failed.
const UNSUCCESSFUL: &str = "unsuccessful";

pub(crate) async fn all(visit: Visit) -> Answer<(StatusCode, Page)> {
    show(&visit, "Operations", Filter::new()).await
}

pub(crate) async fn workflows(visit: Visit) -> Answer<(StatusCode, Page)> {
    show(&visit, "Workflows", Filter::new().workflows()).await
}

async fn show(visit: &Visit, title: &str, filter: Filter) -> Answer<(StatusCode, Page)> {
    let any_failure = visit.get("state") == Some(UNSUCCESSFUL);
    let state = visit.get("state").filter(|_| !any_failure).map(parse_state).transpose()?;
    let listing = match any_failure {
        true => unsuccessful(visit, filter).await,
        false => search(visit, filter.state(state)).await,
    };
    // A mistake in a field is shown under the form, so that it can be put right there.
    let (status, found) = match listing {
        Ok(listing) => (StatusCode::OK, results(visit, &listing, ("#Took", &took))),
        Err(problem) => {
            (problem.status, html! { p.notice.bad role="alert" { (prose(&problem.text)) } })
        }
    };
    let chosen = if any_failure { Some(UNSUCCESSFUL) } else { state.map(State::word) };
    let tab = |choice: Option<&str>| {
        let link = visit.location.with(&[("state", choice), ("before", None)]);
        (choice.map_or("all".into(), words), link, choice == chosen)
    };
    let choices = STATES.map(State::word).into_iter().chain([UNSUCCESSFUL]).map(Some);
    let body = html! {
        (tabs("State", [None].into_iter().chain(choices).map(tab)))
        section.card { (form(visit, &visit.view().used_queues().await?)) (found) }
    };
    Ok((status, Page::new(title, body)))
}

async fn unsuccessful(visit: &Visit, filter: Filter) -> Answer<Listing<Listed>> {
    let of = |state: State| search(visit, filter.clone().state(state));
    let (failed, dead, rejected) =
        tokio::try_join!(of(State::Failed), of(State::DeadLettered), of(State::Rejected))?;
    Ok(Listing::merged([failed, dead, rejected], PAGE))
}

fn form(visit: &Visit, queues: &[String]) -> Markup {
    let field = |name: &str, label: &str, hint: &str, list: Option<&str>| {
        html! {
            label { (label) input name=(name) value=[visit.get(name)] placeholder=(hint) list=[list] autocomplete="off"; }
        }
    };
    html! {
        form.filters action=(visit.location.path) {
            input type="hidden" name="state" value=[visit.get("state")];
            (field("type", "Type", "any", Some("types")))
            (field("queue", "Queue", "any", Some("queues")))
            (field("since", "Since", "e.g. 2h", None))
            (field("until", "Until", &visit.now.format("e.g. %F %H:%MZ").to_string(), None))
            button.primary { "Search" }
            a.button href=(visit.location.path) { "Clear" }
            datalist #types {
                @for entry in visit.registry().operations() { option value=(entry.definition.name) {} }
            }
            datalist #queues {
                @for queue in std::collections::BTreeSet::from_iter(queues) { option value=(queue) {} }
            }
        }
    }
}
