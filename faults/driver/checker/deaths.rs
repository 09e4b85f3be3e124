//! No process crashes, and no daemon exits, unless a fault makes it.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;

use application::entry::{Promise, RUNS_PER_PROCESS};
use rustix::process::Signal;

use super::{Check, Evidence, Findings};
use crate::fleet::Death;

pub(super) fn check(evidence: &Evidence, findings: &mut Findings) {
    let doomed = evidence.promises().filter(|(_, it)| matches!(it, Promise::DeadLettered));
    let doomed: HashSet<_> = doomed.map(|(id, _)| id).collect();
    let aborts = evidence.starts().filter(|start| doomed.contains(&start.id));
    let aborted: HashSet<_> = aborts.map(|start| start.run / RUNS_PER_PROCESS).collect();
    for Death { name, number, status } in &evidence.deaths {
        if status.signal() != Some(Signal::ABORT.as_raw()) || !aborted.contains(number) {
            findings.add(Check::Recovery, format!("{name} ended by itself: {status}"));
        }
    }
}
