//! Records slots and moves cursors, for many schedules in one transaction.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::ScheduleReport;
use crate::app::definition::Schedule;
use crate::app::entry::Entry;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::evaluation::{self, MAX_MISFIRES};
use crate::rules::lifecycle::State;
use crate::store::Store;
use crate::store::occurrences::{Pending, Skip};

/// Keeps each transaction short after a long outage: on SQLite it blocks every other writer.
const MISFIRES_PER_TRANSACTION: usize = 20_000;

/// A schedule whose cursor is behind the run's minute.
pub(super) struct Behind {
    pub schedule: Schedule,
    pub entry: Arc<Entry>,
    misfires: usize,
}

impl Behind {
    pub(super) fn new(schedule: Schedule, entry: Arc<Entry>) -> Self {
        Self { schedule, entry, misfires: 0 }
    }
}

/// Gives the occurrences that it claimed, and leaves in `behind` the schedules that need more.
pub(super) async fn evaluate(
    store: &Store,
    minute: DateTime<Utc>,
    behind: &mut Vec<Behind>,
    report: &mut ScheduleReport,
) -> Fallible<Vec<Pending>> {
    behind.sort_by_key(|it| it.schedule.name);
    let names: Vec<_> = behind.iter().map(|it| it.schedule.name).collect();
    let mut tx = store.write().await?;
    // A first evaluation considers its own minute only.
    let initial = minute - TimeDelta::seconds(1);
    let cursors = tx.lock_cursors(&names, initial).await?;

    let mut budget = MISFIRES_PER_TRANSACTION;
    let mut skips = Vec::new();
    let mut candidates = Vec::new();
    let mut moves = BTreeMap::<_, Vec<_>>::new();
    let mut unfinished = HashSet::new();
    for it in behind.iter_mut() {
        let name = it.schedule.name;
        let cursor = cursors.get(name).copied().unwrap_or(initial);
        // Past the budget a schedule waits for the next transaction, unless it has missed little.
        let step = evaluation::step(
            it.entry.calendar()?,
            cursor,
            minute,
            budget.max(8),
            MAX_MISFIRES - it.misfires,
        );
        if step.cursor < minute {
            unfinished.insert(name);
            if budget == 0 {
                continue;
            }
        }
        budget = budget.saturating_sub(step.misfires.len());
        it.misfires += step.misfires.len();
        let gap_after = step.misfires.last().copied().filter(|_| step.gap_follows);
        skips.extend(step.misfires.into_iter().map(|slot| Skip {
            schedule: name,
            scheduled_at: slot,
            state: State::SkippedMisfire,
            category: if Some(slot) == gap_after { "misfire_then_gap" } else { "misfire" },
            blocked_by: None,
        }));
        candidates.extend(step.candidate.map(|slot| (it.schedule, it.entry.definition.name, slot)));
        if step.cursor > cursor {
            moves.entry(step.cursor).or_default().push(name);
        }
    }

    let pending = if candidates.is_empty() { Vec::new() } else { tx.pending().await? };
    let blockers: HashMap<_, _> = pending.iter().map(|it| (it.schedule.as_str(), it.id)).collect();
    let mut claims = Vec::new();
    for (schedule, operation_type, slot) in candidates {
        match blockers.get(schedule.name) {
            Some(blocker) => skips.push(Skip {
                schedule: schedule.name,
                scheduled_at: slot,
                state: State::SkippedOverlap,
                category: "overlap",
                blocked_by: Some(*blocker),
            }),
            None => claims.push(Pending {
                id: OperationId::generate(),
                schedule: schedule.name.into(),
                scheduled_at: slot,
                state: State::Claimed,
                operation_type: operation_type.into(),
                timezone: schedule.timezone.into(),
                held_at: Some(tx.now()),
                failures: 0,
                deaths: 0,
                detail: None,
            }),
        }
    }

    let skipped = tx.skip(&skips).await?;
    let claimed: HashSet<_> = tx.claim_slots(&claims).await?.into_iter().collect();
    for (cursor, names) in moves {
        tx.move_cursors(names, cursor).await?;
    }
    tx.commit().await?;

    let count = |state| skipped.iter().filter(|it| **it == state).count() as u64;
    report.skipped_misfire += count(State::SkippedMisfire);
    report.skipped_overlap += count(State::SkippedOverlap);
    behind.retain(|it| unfinished.contains(it.schedule.name));
    claims.retain(|claim| claimed.contains(&claim.id));
    Ok(claims)
}
