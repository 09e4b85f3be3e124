//! Each operation ends once, as it was promised to, by the write of the worker that held it.

use std::collections::HashMap;

use application::entry::{Promise, Start};
use blackops::OperationId;

use super::evidence::{Operation, is_ending};
use super::{Check, Evidence, Findings};

/// What an order starts, and so what may be cancelled with it.
const DESCENDANTS: [&str; 4] = ["flow.settle", "effect.post", "effect.invoice", "job.ignoring"];

pub(super) fn check(evidence: &Evidence, findings: &mut Findings) {
    let promises: HashMap<_, _> = evidence.promises().collect();
    let mut starts = HashMap::<_, Vec<_>>::new();
    evidence.starts().for_each(|start| starts.entry(&start.id).or_default().push(start));

    for id in promises.keys().chain(starts.keys()) {
        if !evidence.operations.contains_key(id) {
            findings.add(Check::Ending, format!("{id} is in the ledger, but not in the database"));
        }
    }
    for (id, operation) in &evidence.operations {
        ending(id, operation, promises.get(id).copied(), findings);
        if !operation.is_workflow() {
            writer(id, operation, starts.get(id).map_or(&[], Vec::as_slice), findings);
        }
    }
    for leftover in &evidence.leftovers {
        findings.add(Check::LeftWaiting, format!("{leftover} never went"));
    }
}

fn ending(
    id: &OperationId,
    operation: &Operation,
    promise: Option<&Promise>,
    found: &mut Findings,
) {
    let (name, state) = (&operation.type_name, operation.state());
    let allowed: &[&str] = match promise {
        Some(Promise::DeadLettered) => &["dead_lettered"],
        Some(Promise::Cancelled) => &["cancelled"],
        Some(_) => &["completed"],
        // An inline handler gets no retry when the database fails under it.
        None if name == "slot.inline" => &["completed", "failed"],
        None if DESCENDANTS.contains(&name.as_str()) => &["completed", "cancelled"],
        None => &["completed"],
    };
    match operation.claims.iter().filter(|claim| is_ending(&claim.state)).count() {
        0 => found.add(Check::LeftWaiting, format!("{name} {id} is still {state}")),
        1 if allowed.contains(&state) => {}
        1 => found.add(Check::Ending, format!("{name} {id} is {state}, not {}", allowed[0])),
        count => found.add(Check::Ending, format!("{name} {id} ended {count} times")),
    }
}

fn writer(id: &OperationId, operation: &Operation, starts: &[&Start], findings: &mut Findings) {
    let (started, claimed) = (starts.len(), operation.claims.len());
    if started > claimed && is_ending(operation.state()) {
        findings.add(Check::Ending, format!("{id} started {started} times in {claimed} claims"));
    }
    let newest = starts.iter().map(|start| start.attempt).max().unwrap_or(0);
    for claim in operation.claims.iter().filter(|claim| claim.state == "completed") {
        match starts.iter().find(|start| Some(start.run) == claim.run).map(|start| start.attempt) {
            None => {
                findings.add(Check::Ending, format!("{id} has an outcome that no handler gave"))
            }
            Some(attempt) if attempt == newest && attempt == claim.attempt => {}
            Some(attempt) => findings.add(
                Check::StaleWrite,
                format!("{id} has the outcome of attempt {attempt}, but attempt {newest} started"),
            ),
        }
    }
}
