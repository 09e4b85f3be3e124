//! What is written in a transaction is there once if that committed, and otherwise not at all.

use std::collections::HashSet;

use application::effects::{CREDIT, DEBIT};

use super::evidence::Operation;
use super::{Check, Evidence, Findings};

fn writes_an_effect(operation: &Operation) -> bool {
    let name = &operation.type_name;
    name.starts_with("effect.") || name.starts_with("slot.") || name == "flow.order"
}

pub(super) fn check(evidence: &Evidence, findings: &mut Findings) {
    let mut found = |text| findings.add(Check::Effect, text);
    let (mut written, mut writers) = (HashSet::new(), HashSet::new());
    for effect in &evidence.effects {
        if !written.insert((effect.label.as_str(), effect.subject.as_str())) {
            found(format!("the {} of {} happened twice", effect.label, effect.subject));
        }
        writers.extend(effect.writer);
    }

    for effect in &evidence.effects {
        let (label, subject) = (effect.label.as_str(), effect.subject.as_str());
        let writer = effect.writer.map(|id| evidence.operations.get(&id));
        // The step of a workflow stands, whatever becomes of the rest.
        if writer.flatten().is_some_and(|it| it.is_workflow() && it.state() == "cancelled") {
            continue;
        }
        if writer.is_some_and(|writer| writer.and_then(Operation::outcome) != effect.run) {
            found(format!("the {label} of {subject} is from an attempt that did not complete"));
        }
        for (this, other) in [(DEBIT, CREDIT), (CREDIT, DEBIT)] {
            if label == this && !written.contains(&(other, subject)) {
                found(format!("{subject} has a {this} and no {other}"));
            }
        }
    }
    for (id, it) in &evidence.operations {
        if writes_an_effect(it) && it.state() == "completed" && !writers.contains(id) {
            found(format!("{} {id} completed without its effect", it.type_name));
        }
    }
}
