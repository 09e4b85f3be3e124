//! Claims follow one another without a gap, and journals follow the lifecycle.

use blackops::Event::{self, *};

use super::evidence::{Operation, is_ending};
use super::{Check, Evidence, Findings};

pub(super) fn check(evidence: &Evidence, findings: &mut Findings) {
    let mut found = |text| findings.add(Check::Journal, text);
    for (id, operation) in &evidence.operations {
        if !(1..).zip(&operation.claims).all(|(number, claim)| claim.number == number) {
            found(format!("the claims of {id} have a gap"));
        }
        if operation.claims.iter().rev().skip(1).any(|claim| is_ending(&claim.state)) {
            found(format!("{id} was claimed after its end"));
        }
    }
    for (id, journal) in &evidence.journals {
        if !(1..).zip(journal).all(|(number, entry)| entry.sequence == number)
            || !journal.is_sorted_by_key(|entry| entry.occurred_at)
        {
            found(format!("the journal of {id} is out of order"));
        }
        let events: Vec<_> = journal.iter().map(|entry| entry.event).collect();
        let state = evidence.operations.get(id).map_or("", Operation::state);
        if !is_legal(&events, state) {
            found(format!("the journal of {id} is {events:?}"));
        }
    }
}

/// Whether the events can be the journal of an operation whose last claim left it in `state`.
fn is_legal(events: &[Event], state: &str) -> bool {
    // A request to stop can come at any time before the end.
    let is_request = |event: &Event| matches!(event, CancelRequested | WorkflowCancelRequested);
    let steps: Vec<_> = events.iter().copied().filter(|event| !is_request(event)).collect();
    let end = steps.last().map(Event::to_string);
    events.first() == Some(&Received)
        && (!is_ending(state) || end.is_some_and(|it| it.ends_with(&format!(".{state}"))))
        && steps.windows(2).all(|pair| follows(pair[0], pair[1]))
}

fn follows(before: Event, after: Event) -> bool {
    match before {
        Received if after == Backfilled => true,
        Received | Backfilled => matches!(after, Accepted | AttemptStarted | Rejected | Failed),
        Accepted | RetryScheduled | Waiting | Parked => matches!(after, AttemptStarted | Cancelled),
        AttemptStarted => matches!(
            after,
            AttemptSucceeded | AttemptFailed | RetryScheduled | Waiting | Parked | Rejected
        ),
        AttemptSucceeded => after == Completed,
        AttemptFailed => matches!(after, RetryScheduled | Failed | DeadLettered | Cancelled),
        _ => false,
    }
}
