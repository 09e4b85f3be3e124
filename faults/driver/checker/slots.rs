//! Each slot is on record once, and has one operation at most.

use std::collections::{HashMap, HashSet};

use application::schedules::NAMES;

use super::{Check, Evidence, Findings};

pub(super) fn check(evidence: &Evidence, findings: &mut Findings) {
    let mut found = |text| findings.add(Check::Slot, text);
    let mut slots = HashMap::new();
    for it in &evidence.occurrences {
        let (name, minute, state) = (it.schedule.as_str(), it.minute, it.state.as_str());
        if slots.insert((name, minute), it.id).is_some() {
            found(format!("{name} has minute {minute} twice"));
        }
        match it.id.and_then(|id| evidence.operations.get(&id)) {
            Some(operation) if operation.state() == state => {}
            None if it.id.is_none() && state.starts_with("skipped") => {}
            _ => found(format!("minute {minute} of {name} is {state}, but its operation is not")),
        }
    }

    let (first, last) = evidence.minutes;
    for name in NAMES {
        for minute in (first + 1..=last).filter(|minute| !slots.contains_key(&(name, *minute))) {
            found(format!("{name} has no record of minute {minute}"));
        }
        if !evidence.occurrences.iter().any(|it| it.schedule == name && it.state == "completed") {
            found(format!("no slot of {name} completed"));
        }
    }
    // The exit codes of the backfills say nothing, because faults make them fail.
    if !evidence.occurrences.iter().any(|it| it.backfilled) {
        found("no slot was backfilled".into());
    }
    for start in evidence.starts() {
        let Some((name, minute)) = start.slot.as_deref() else { continue };
        if slots.get(&(name, *minute)) != Some(&Some(start.id)) {
            found(format!("{} ran for minute {minute} of {name}, which is not its own", start.id));
        }
    }
    let owners: HashSet<_> = slots.values().flatten().collect();
    for (id, operation) in &evidence.operations {
        if NAMES.contains(&operation.type_name.as_str()) && !owners.contains(id) {
            found(format!("{} {id} has no slot", operation.type_name));
        }
    }
}
