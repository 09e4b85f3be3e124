//! Concurrency, rates and order, by the ledger's one order of events across all processes.
//!
//! Only runs whose outcome landed count. Those held their lease throughout, while one that has lost
//! it may rightly overlap its successor.

use std::collections::HashMap;

use application::entry::{Entry, Promise};
use application::limited::PER_SECOND;

use super::{Check, Evidence, Findings};

#[derive(Default)]
struct Group {
    running: usize,
    started: usize,
}

pub(super) fn check(evidence: &Evidence, findings: &mut Findings) {
    let landed = |(id, promise)| Some((evidence.operations.get(id)?.outcome()?, promise));
    let limited = evidence.promises().filter(|it| group_of(it.1).is_some());
    let promises: HashMap<_, &Promise> = limited.filter_map(landed).collect();

    let mut groups = HashMap::<_, Group>::new();
    for entry in &evidence.ledger {
        let (run, start) = match entry {
            Entry::Started(start) => (start.run, Some(start)),
            Entry::Stopped(run) => (*run, None),
            Entry::Acknowledged(..) => continue,
        };
        let Some(promise) = promises.get(&run) else { continue };
        let group = groups.entry(group_of(promise)).or_default();
        let Some(start) = start else {
            group.running = group.running.saturating_sub(1);
            continue;
        };
        let problem = match **promise {
            Promise::Concurrent { most, .. } if group.running >= most => {
                Some(format!("started beside {} others", group.running))
            }
            Promise::Ordered { position, .. } if group.running > 0 || group.started != position => {
                Some("started out of turn".into())
            }
            // A handler may start long after its claim, so only this bound is certain.
            Promise::Paced { sent_at, .. }
                if start.at < sent_at + (group.started / PER_SECOND) as i64 * 1_000_000 =>
            {
                Some(format!("started too soon after {} others", group.started))
            }
            _ => None,
        };
        if let Some(problem) = problem {
            findings.add(Check::Limit, format!("{} {problem}", start.id));
        }
        group.running += 1;
        group.started += 1;
    }
}

fn group_of(promise: &Promise) -> Option<u64> {
    match promise {
        Promise::Concurrent { group, .. }
        | Promise::Paced { group, .. }
        | Promise::Ordered { group, .. } => Some(*group),
        _ => None,
    }
}
