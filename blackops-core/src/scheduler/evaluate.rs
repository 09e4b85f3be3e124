//! Records slots and moves cursors, for many schedules in one transaction.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::time::Instant;

use super::ScheduleReport;
use super::plan::{Calendars, Plan, declared_names, is_run_time};
use super::tick::Tally;
use crate::calendar::floor_to_minute;
use crate::clock::timestamp;
use crate::context::SlotSource;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::program::program;
use crate::rules::evaluation::{Allowance, initial_cursor, latest_cursor};
use crate::rules::lifecycle::State;
use crate::rules::policy::{Line, Overlap};
use crate::rules::skip::SkipCategory;
use crate::runtime::Runtime;
use crate::store::Tx;
use crate::store::cursors::Cursor;
use crate::store::occurrences::Skip;
use crate::store::operations::Values;
use crate::store::pending::Pending;

/// Keeps each transaction short after a long outage: on SQLite it blocks every other writer.
const SLOTS_PER_TRANSACTION: usize = 20_000;

/// A schedule with no more slots due than this is evaluated even in a transaction that is full.
const FEW: usize = 8;

/// How many run-time schedules one transaction takes. Replicas share out the rest.
const DUE_PER_TRANSACTION: usize = 2500;

/// How soon, and how often, a run looks again for due schedules that somebody had locked. That may
/// be an edit or a trigger, which evaluates nothing.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);
const MAX_LOOKS: u32 = 50;

/// A schedule whose cursor is behind the run's minute.
pub(super) struct Behind {
    pub plan: Plan,
    /// Counts only if it is declared.
    allowance: Allowance,
}

impl From<Plan> for Behind {
    fn from(plan: Plan) -> Self {
        Self { plan, allowance: Allowance::DECLARED }
    }
}

/// What one run has still to evaluate.
pub(super) struct Evaluator {
    runtime: Runtime,
    tally: Tally,
    minute: DateTime<Utc>,
    declared: Vec<Behind>,
    /// Schedules that are to be left alone for now, each with its plan if it is declared and behind.
    held: HashMap<String, Option<Behind>>,
    /// Run-time schedules may be due.
    more_due: bool,
    /// When to look again for run-time schedules that were locked.
    pub look_again_at: Option<Instant>,
    looks: u32,
    /// How many run-time schedules the next transaction locks.
    lock_limit: usize,
    allowance: Allowance,
    types: Vec<&'static str>,
    calendars: Calendars,
}

impl Evaluator {
    pub(super) fn new(runtime: Runtime, tally: Tally) -> Self {
        let (minute, declared, held, more_due, look_again_at, looks, types, calendars) =
            Default::default();
        Self {
            runtime,
            tally,
            minute,
            declared,
            held,
            more_due,
            look_again_at,
            looks,
            lock_limit: DUE_PER_TRANSACTION,
            allowance: Allowance::RUN_TIME,
            types,
            calendars,
        }
    }

    /// Finds the schedules that are behind, and fails those whose cursors are in the future.
    pub(super) async fn begin(
        &mut self,
        tx: &mut Tx<'_>,
        report: &mut ScheduleReport,
    ) -> Fallible<()> {
        let registry = self.runtime.registry();
        (self.minute, self.types) = (floor_to_minute(tx.now()), registry.schedulable());
        self.more_due = !self.types.is_empty();
        let latest = latest_cursor(self.minute);
        let cursors = tx.cursors(&declared_names(registry), Values::Without).await?;
        let ahead = tx.cursors_after(&self.types, latest).await?;

        let mut failed = ahead.len() as u64;
        if let Some(first) = ahead.first() {
            tracing::error!(
                target: "blackops",
                "{failed} run-time schedules, such as `{first}`, cannot run: their cursors are in \
                 the future; if the clock is right now, run `{} schedule repair --all`",
                program()
            );
        }
        for (schedule, entry) in registry.schedules() {
            report.evaluated += 1;
            match cursors.get(schedule.name).map(|cursor| cursor.at) {
                Some(cursor) if cursor > latest => {
                    tracing::error!(
                        target: "blackops",
                        "the schedule `{0}` cannot run: its cursor is in the future, at {1}; if \
                         the clock is right now, run `{2} schedule repair {0}`",
                        schedule.name, timestamp(cursor), program()
                    );
                    failed += 1;
                }
                Some(cursor) if cursor >= self.minute => {}
                _ => self.declared.push(Plan::declared(schedule, entry)?.into()),
            }
        }
        report.failed += failed;
        self.tally.failed(failed);
        Ok(())
    }

    /// Leaves these schedules alone until each is released.
    pub(super) fn hold(&mut self, names: impl Iterator<Item = String>) {
        self.held = names.map(|name| (name, None)).collect();
        for behind in std::mem::take(&mut self.declared) {
            match self.held.get_mut(&behind.plan.name) {
                Some(place) => *place = Some(behind),
                None => self.declared.push(behind),
            }
        }
    }

    pub(super) fn release(&mut self, name: &str) {
        self.declared.extend(self.held.remove(name).flatten());
        self.more_due |= is_run_time(name);
    }

    /// Waits for `look_again_at`. It is safe to cancel.
    pub(super) async fn look_again(&mut self) {
        if let Some(time) = self.look_again_at {
            tokio::time::sleep_until(time).await;
            (self.look_again_at, self.more_due) = (None, true);
            self.looks += 1;
        }
    }

    pub(super) fn is_behind(&self) -> bool {
        !self.declared.is_empty() || self.more_due
    }

    /// One transaction's worth. Gives the occurrences that it claimed.
    pub(super) async fn step(&mut self, report: &mut ScheduleReport) -> Fallible<Vec<Pending>> {
        let runtime = self.runtime.clone();
        let mut tx = runtime.store().write().await?;
        let at_run_time = self.declared.is_empty();
        let (mut batch, cursors) = match at_run_time {
            true => self.lock_due(&mut tx, report).await?,
            false => {
                let mut batch = std::mem::take(&mut self.declared);
                batch.sort_by(|a, b| a.plan.name.cmp(&b.plan.name));
                let names: Vec<_> = batch.iter().map(|it| it.plan.name.as_str()).collect();
                let cursors = tx.lock_cursors(&names, initial_cursor(self.minute)).await?;
                (batch, cursors)
            }
        };
        let done =
            evaluate(&mut tx, self.minute, &mut batch, &cursors, &mut self.allowance).await?;
        if at_run_time {
            // After an outage, few fit in a transaction. The others would be locked for nothing.
            self.lock_limit = match done.unfinished.len() {
                0 => (self.lock_limit * 2).min(DUE_PER_TRANSACTION),
                left => (batch.len() - left).max(1),
            };
        }
        if at_run_time && !self.more_due && self.looks < MAX_LOOKS && done.unfinished.is_empty() {
            let held = self.held.keys().map(String::as_str).collect();
            let locked = tx.any_due(&self.types, self.minute, held).await?;
            self.look_again_at = locked.then(|| Instant::now() + LOOK_AGAIN_AFTER);
        }
        tx.commit().await?;

        for behind in batch {
            match (behind.plan.is_declared(), done.unfinished.contains(&behind.plan.name)) {
                (true, true) => self.declared.push(behind),
                (true, false) => {}
                (false, true) => self.more_due = true,
                (false, false) => report.evaluated += 1,
            }
        }
        for same in done.skipped.chunk_by(PartialEq::eq) {
            let ((name, category), count) = (&same[0], same.len() as u64);
            self.tally.skipped(name, category.reason(), count);
            match category.state() {
                State::SkippedMisfire => report.skipped_misfire += count,
                State::SkippedOverlap => report.skipped_overlap += count,
                _ => {}
            }
        }
        Ok(done.claims)
    }

    async fn lock_due(
        &mut self,
        tx: &mut Tx<'_>,
        report: &mut ScheduleReport,
    ) -> Fallible<(Vec<Behind>, HashMap<String, Cursor>)> {
        let held = self.held.keys().map(String::as_str).collect();
        let due = tx.lock_due(&self.types, self.minute, held, self.lock_limit).await?;
        self.more_due = due.len() == self.lock_limit;
        let (mut batch, mut cursors) = (Vec::new(), HashMap::new());
        for mut cursor in due {
            let Some(terms) = cursor.terms.take() else { continue };
            match Plan::stored(self.runtime.registry(), &cursor.name, &terms, &mut self.calendars) {
                Ok(plan) => batch.push(plan.into()),
                // A newer binary may have stored a zone that this one does not have.
                Err(error) => {
                    tracing::error!(target: "blackops", "the schedule `{}` cannot run: {error}", cursor.name);
                    self.held.insert(cursor.name.clone(), None);
                    report.failed += 1;
                    self.tally.failed(1);
                }
            }
            cursors.insert(cursor.name.clone(), cursor);
        }
        Ok((batch, cursors))
    }
}

pub(super) struct Evaluated {
    claims: Vec<Pending>,
    /// The schedule and category of each skip.
    skipped: Vec<(String, SkipCategory)>,
    /// The schedules that need another transaction.
    pub unfinished: HashSet<String>,
}

/// Evaluates `batch`, whose cursors the transaction has locked. Its run-time schedules take their
/// misfires out of `shared_allowance`.
pub(super) async fn evaluate(
    tx: &mut Tx<'_>,
    minute: DateTime<Utc>,
    batch: &mut [Behind],
    cursors: &HashMap<String, Cursor>,
    shared_allowance: &mut Allowance,
) -> Fallible<Evaluated> {
    let now = tx.now();
    let mut budget = SLOTS_PER_TRANSACTION;
    let (mut skips, mut due, mut moves) = (Vec::new(), Vec::new(), Vec::new());
    let mut unfinished = HashSet::new();
    for Behind { plan, allowance } in batch {
        let plan = &*plan;
        let Some(cursor) = cursors.get(&plan.name) else { continue };
        let missed_much = || plan.calendar.after(cursor.at).nth(FEW).is_some_and(|it| it <= minute);
        if budget == 0 && missed_much() {
            unfinished.insert(plan.name.clone());
            continue;
        }
        let allowance = if plan.is_declared() { allowance } else { &mut *shared_allowance };
        let step = plan.position(cursor).step(minute, now, budget.max(FEW + 1), allowance);
        if step.cursor < minute {
            unfinished.insert(plan.name.clone());
        }
        budget = budget.saturating_sub(step.skips.len() + step.candidates.len().saturating_sub(1));
        skips.extend(step.skips.into_iter().map(|(slot, why)| plan.skip(slot, why)));
        if step.cursor > cursor.at || !plan.is_declared() {
            moves.push(plan.wake(step.cursor));
        }
        due.extend(Some((plan, step.candidates)).filter(|(_, slots)| !slots.is_empty()));
    }

    let serial = due.iter().filter(|(plan, _)| plan.policy.overlap != Overlap::Allow);
    let lines = lines(tx, serial.map(|(plan, _)| plan.name.as_str()).collect()).await?;
    let mut claims = Vec::new();
    for (plan, slots) in due {
        let (line, blocked_by) = lines.get(&plan.name).copied().unwrap_or_default();
        for (ahead, slot) in slots.into_iter().enumerate() {
            match plan.policy.turn(line, ahead) {
                Some(turn) => claims.push(plan.claim(slot, SlotSource::Slot, turn, now)),
                None => skips.push(Skip { blocked_by, ..plan.skip(slot, SkipCategory::Overlap) }),
            }
        }
    }

    let skipped = tx.skip(&skips).await?;
    tx.claim_slots(&mut claims).await?;
    tx.move_cursors(&moves).await?;
    Ok(Evaluated { claims, skipped, unfinished })
}

/// What is unfinished in each schedule that has anything, and the operation at the head of it.
pub(super) async fn lines(
    tx: &mut Tx<'_>,
    names: Vec<&str>,
) -> Fallible<HashMap<String, (Line, Option<OperationId>)>> {
    let mut pending = tx.pending_of(names).await?;
    pending.sort_by_key(|it| (it.state == State::Queued, it.scheduled_at));
    let mut lines = HashMap::new();
    for Pending { schedule, id, source, .. } in pending {
        let (line, _) = lines.entry(schedule).or_insert((Line::default(), Some(id)));
        *if source == SlotSource::Backfill { &mut line.backfilled } else { &mut line.regular } += 1;
    }
    Ok(lines)
}
