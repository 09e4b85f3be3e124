//! Every service call ends, and its caller gets the answer that its handler committed.

use std::collections::HashSet;

use super::{Check, Evidence, Findings};

pub(super) fn check(evidence: &Evidence, findings: &mut Findings) {
    for (id, outcome) in &evidence.calls {
        let handler = evidence.operations.get(id).map_or("missing", |it| it.state());
        match (outcome.as_str(), handler) {
            ("", _) => findings.add(Check::LeftWaiting, format!("the call {id} has not ended")),
            ("completed", "completed") | ("cancelled" | "timed_out", "cancelled" | "completed") => {
            }
            _ => findings
                .add(Check::Ending, format!("the call {id} is {outcome}, its handler {handler}")),
        }
    }

    let outcomes = |name: &'static str| {
        let operations = evidence.operations.iter().filter(move |(_, it)| it.type_name == name);
        operations.filter_map(|(id, it)| Some((id, it.outcome()?)))
    };
    let mut invoices: HashSet<_> = outcomes("effect.invoice").map(|(_, run)| run).collect();
    for (id, _) in outcomes("flow.settle").filter(|(_, run)| !invoices.remove(run)) {
        findings.add(Check::Ending, format!("{id} got an answer that was not its own"));
    }
}
