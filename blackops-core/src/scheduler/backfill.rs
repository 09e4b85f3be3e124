//! Running past slots that never ran.

use std::collections::{HashMap, HashSet};
use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::plan::Plan;
use super::run::{Scope, run};
use super::tick::Tally;
use super::{ScheduleTime, Scheduler};
use crate::clock;
use crate::context::SlotSource;
use crate::error::{Fallible, RuntimeError};
use crate::rules::lifecycle::{State, Strategy};
use crate::rules::policy::Turn;
use crate::task::Task;

/// The most slots in the range of one backfill: over two months of minutes.
const MAX_SLOTS: usize = 100_000;

/// How many slots of a deferred operation share a transaction.
const BATCH: usize = 500;

/// A backfill that has not started yet.
#[must_use = "a backfill does nothing until it is started"]
pub struct Backfill {
    scheduler: Scheduler,
    name: String,
    from: ScheduleTime,
    to: ScheduleTime,
    dry_run: bool,
    on_progress: Box<dyn Fn(u64, u64) + Send + Sync>,
}

/// What a backfill did, or would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Backfilled {
    /// The slots in the range, up to the present time.
    pub slots: u64,
    /// Those that have an operation already, however it ended.
    pub already_ran: u64,
    /// Those that are left alone because a purge may have deleted the record of their run.
    pub purged: u64,
    /// Those that were given an operation.
    pub backfilled: u64,
    /// Those of the backfilled that had been recorded as skipped.
    pub taken_over: u64,
    /// Those of the backfilled that were refused, or whose handler has failed by now, and likewise
    /// those that an earlier run had left unfinished.
    pub failed: u64,
    /// Those that a stop left undone, or cut short.
    pub remaining: u64,
    /// The first slot that never ran.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub first_at: Option<DateTime<Utc>>,
    /// The last slot that never ran.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub last_at: Option<DateTime<Utc>>,
}

impl Scheduler {
    /// Runs the slots from `from` to `to`, both included, that never ran. They run one at a time,
    /// oldest first, and no slot runs twice however often this is called.
    pub fn backfill(
        self,
        name: impl Into<String>,
        from: impl Into<ScheduleTime>,
        to: impl Into<ScheduleTime>,
    ) -> Backfill {
        let (name, from, to) = (name.into(), from.into(), to.into());
        Backfill {
            scheduler: self,
            name,
            from,
            to,
            dry_run: false,
            on_progress: Box::new(|_, _| ()),
        }
    }
}

impl Backfill {
    /// Only counts, and changes nothing.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Tells `observer` how many slots are done, and of how many. It is called on the engine's
    /// thread, so it must not block.
    pub fn on_progress(self, observer: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { on_progress: Box::new(observer), ..self }
    }

    /// The task ends when deferred operations have been accepted, or inline ones have run.
    pub fn start(self) -> Task<Backfilled> {
        Task::start(|stop| self.work(stop))
    }

    async fn work(self, stop: CancellationToken) -> Fallible<Backfilled> {
        let (runtime, timing) = (&self.scheduler.runtime, self.scheduler.timing.check()?);
        let (plan, slots, mut done) = self.survey().await?;
        if self.dry_run {
            return Ok(done);
        }
        let total = slots.len() as u64;
        (done.backfilled, done.taken_over, done.remaining) = (0, 0, total);
        (self.on_progress)(0, total);
        // What a stop or a death left unfinished is at the head of the line.
        let earlier = Scope::Leftovers(self.name.clone());
        let earlier = run(runtime.clone(), timing, stop.clone(), earlier, Tally::default(), None);
        done.failed += earlier.await?.failed;

        // An inline slot is claimed only when its turn has come, so that a stop leaves no more to run.
        let batch = if plan.entry.definition.strategy == Strategy::Inline { 1 } else { BATCH };
        for slots in slots.chunks(batch).take_while(|_| !stop.is_cancelled()) {
            let mut tx = runtime.store().write().await?;
            let (plan, _) = Plan::lock(runtime.registry(), &mut tx, &self.name).await?;
            let claim = |slot: &_| plan.claim(*slot, SlotSource::Backfill, Turn::Later, tx.now());
            let mut claims: Vec<_> = slots.iter().map(claim).collect();
            tx.claim_slots(&mut claims).await?;
            tx.commit().await?;

            done.remaining -= slots.len() as u64;
            done.already_ran += (slots.len() - claims.len()) as u64;
            done.backfilled += claims.len() as u64;
            done.taken_over += claims.iter().filter(|it| it.took_over.is_some()).count() as u64;
            let ids: HashSet<_> = claims.iter().map(|claim| Some(claim.id)).collect();
            let scope = Scope::Claims(claims);
            run(runtime.clone(), timing, stop.clone(), scope, Tally::default(), None).await?;

            let mut tx = runtime.store().read().await?;
            let rows = tx.occurrences_between(&self.name, slots[0], slots[slots.len() - 1]).await?;
            tx.commit().await?;
            let ours = || rows.iter().filter(|it| ids.contains(&it.operation_id));
            let failed = ours().filter(|it| it.category.is_some() && it.state != State::Completed);
            done.failed += failed.count() as u64;
            if stop.is_cancelled() {
                let cut_short =
                    ours().filter(|it| matches!(it.state, State::Claimed | State::Running));
                done.remaining += cut_short.count() as u64;
            }
            (self.on_progress)(total - done.remaining, total);
        }
        Ok(done)
    }

    /// The slots that never ran, and the counts that running them all would give.
    async fn survey(&self) -> Fallible<(Plan, Vec<DateTime<Utc>>, Backfilled)> {
        let runtime = &self.scheduler.runtime;
        let mut tx = runtime.store().read().await?;
        let (plan, _) = Plan::find(runtime.registry(), &mut tx, &self.name).await?;
        let (from, to) = (*self.from.span(&plan)?.start(), *self.to.span(&plan)?.end());
        if from > to {
            return Err(RuntimeError::Input("the range ends before it starts".into()));
        }
        let to = to.min(tx.now());
        let slots =
            plan.calendar.after(from - TimeDelta::microseconds(1)).take_while(|it| *it <= to);
        let mut slots: Vec<_> = slots.take(MAX_SLOTS + 1).collect();
        if slots.len() > MAX_SLOTS {
            return Err(RuntimeError::Input(format!(
                "the range has more than {MAX_SLOTS} slots; backfill it in parts"
            )));
        }
        let rows = tx.occurrences_between(&self.name, from, to).await?;
        let ran: HashMap<_, _> =
            rows.iter().map(|it| (it.scheduled_at, it.operation_id.is_some())).collect();
        let purged = tx.purged_span(&self.name).await?;
        tx.commit().await?;

        let mut counts = Backfilled { slots: slots.len() as u64, ..Backfilled::default() };
        slots.retain(|slot| {
            let (count, runs) = match ran.get(slot) {
                Some(true) => (&mut counts.already_ran, false),
                Some(false) => (&mut counts.taken_over, true),
                None if purged.as_ref().is_some_and(|span| span.contains(slot)) => {
                    (&mut counts.purged, false)
                }
                None => return true,
            };
            *count += 1;
            runs
        });
        counts.backfilled = slots.len() as u64;
        (counts.first_at, counts.last_at) = (slots.first().copied(), slots.last().copied());
        Ok((plan, slots, counts))
    }
}

impl fmt::Debug for Backfill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backfill").field("name", &self.name).finish_non_exhaustive()
    }
}
