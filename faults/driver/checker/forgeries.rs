//! Shows that each check can fail, by altering the evidence of a clean round.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use application::entry::{Entry, Promise, Start};
use rustix::process::Signal;

use super::{Check, Evidence, Findings, check};
use crate::Fallible;
use crate::fleet::Death;

type Forgery = fn(&mut Evidence);

const FORGERIES: [(&str, Check, Forgery); 18] = [
    ("lost operations", Check::Ending, |it| it.operations.retain(|_, it| it.is_workflow())),
    ("second endings", Check::Ending, |it| {
        it.operations.values_mut().for_each(|it| it.claims.extend(it.claims.last().cloned()));
    }),
    ("workflows that never end", Check::LeftWaiting, |it| {
        it.operations
            .values_mut()
            .filter(|it| it.is_workflow())
            .for_each(|it| drop(it.claims.pop()));
    }),
    ("calls that never end", Check::LeftWaiting, |it| {
        it.calls.iter_mut().for_each(|it| it.1.clear())
    }),
    ("wrong answers", Check::Ending, |it| {
        let callers = it.operations.values_mut().filter(|it| it.type_name == "flow.settle");
        callers.flat_map(|it| &mut it.claims).for_each(|claim| claim.run = Some(0));
    }),
    ("missing slots", Check::Slot, |it| it.occurrences.retain(|it| it.minute % 7 != 0)),
    ("second operations of a slot", Check::Slot, |it| {
        let other = it.starts().find(|start| start.slot.is_none()).map(|start| start.id);
        starts(it, |start| start.id = other.unwrap_or(start.id));
    }),
    ("overtaken outcomes", Check::StaleWrite, |it| {
        let later = |start: &Start| Start { attempt: start.attempt + 1, run: 0, ..start.clone() };
        it.ledger.extend(it.starts().map(later).map(Entry::Started).collect::<Vec<_>>());
    }),
    ("a second effect", Check::Effect, |it| it.effects.extend(it.effects.last().cloned())),
    ("lost effects", Check::Effect, |it| it.effects.clear()),
    ("too many at once", Check::Limit, |it| {
        keep(it, |promise| matches!(promise, Promise::Concurrent { .. }));
        it.ledger.retain(|entry| !matches!(entry, Entry::Stopped(_)));
    }),
    ("too many a second", Check::Limit, |it| {
        keep(it, |promise| matches!(promise, Promise::Paced { .. }));
        starts(it, |start| start.at = 0);
    }),
    ("the wrong order", Check::Limit, |it| {
        keep(it, |promise| matches!(promise, Promise::Ordered { .. }));
        it.ledger.reverse();
    }),
    ("illegal journals", Check::Journal, |it| {
        let thirds = it.journals.iter_mut().filter_map(|(_, journal)| journal.get_mut(2));
        thirds.for_each(|entry| entry.event = blackops::Event::Completed);
    }),
    ("journals without their end", Check::Journal, |it| {
        it.journals.iter_mut().for_each(|(_, journal)| journal.truncate(1));
    }),
    ("slots that were cancelled", Check::Ending, |it| {
        let slots = it.operations.values_mut().filter(|it| it.type_name == "slot.deferred");
        slots.filter_map(|it| it.claims.last_mut()).for_each(|it| it.state = "cancelled".into());
    }),
    ("backfills that never ran", Check::Slot, |it| {
        it.occurrences.iter_mut().for_each(|it| it.backfilled = false);
    }),
    ("an abort that no handler caused", Check::Recovery, |it| {
        let status = ExitStatus::from_raw(Signal::ABORT.as_raw());
        it.deaths.push(Death { name: "worker".into(), number: 0, status });
    }),
];

fn starts(evidence: &mut Evidence, alter: impl Fn(&mut Start)) {
    for entry in &mut evidence.ledger {
        if let Entry::Started(start) = entry {
            alter(start);
        }
    }
}

/// Forgets the other promises.
fn keep(evidence: &mut Evidence, wanted: fn(&Promise) -> bool) {
    evidence.ledger.retain(|entry| !matches!(entry, Entry::Acknowledged(_, it) if !wanted(it)));
}

pub fn forge(evidence: &Evidence) -> Fallible {
    for (name, expected, forgery) in FORGERIES {
        let (mut forged, mut findings) = (evidence.clone(), Findings::default());
        forgery(&mut forged);
        check(&forged, &mut findings);
        if !findings.counts.contains_key(&expected) {
            return Err(format!("the checker did not notice {name}").into());
        }
    }
    Ok(())
}
