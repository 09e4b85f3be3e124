//! Pausing, resuming and triggering a schedule.

use chrono::{DateTime, TimeDelta, Utc};
use tokio::sync::oneshot;

use super::evaluate::{evaluate, lines};
use super::plan::Plan;
use super::run::{Scope, run};
use super::tick::Tally;
use super::{Explanation, Scheduler};
use crate::calendar::floor_to_minute;
use crate::context::SlotSource;
use crate::engine;
use crate::error::{Fallible, RuntimeError};
use crate::rules::evaluation::{Allowance, initial_cursor};
use crate::rules::skip::SkipCategory;
use crate::runtime::Runtime;
use crate::store::occurrences::Skip;
use crate::store::pending::Pending;
use crate::task::{Task, Timing};

impl Runtime {
    /// Keeps a schedule's slots from running, in every process. They are recorded as
    /// `skipped_paused`. Gives `false` if it was paused already.
    ///
    /// # Errors
    ///
    /// If there is no such schedule, or the database fails.
    pub async fn pause_schedule(&self, name: &str) -> Result<bool, RuntimeError> {
        self.on_schedule(name, |runtime, name| async move {
            let mut tx = runtime.store().write().await?;
            let (_, cursor) = Plan::lock(runtime.registry(), &mut tx, &name).await?;
            if cursor.is_none() {
                tx.lock_cursors(&[&name], initial_cursor(floor_to_minute(tx.now()))).await?;
            }
            let changed = cursor.is_none_or(|cursor| cursor.paused_at.is_none());
            if changed {
                tx.set_paused(&name, true).await?;
            }
            tx.commit().await.map(|()| changed)
        })
        .await
    }

    /// Lets a paused schedule run again, from its next slot. Gives `false` if it was not paused.
    ///
    /// # Errors
    ///
    /// If there is no such schedule, or the database fails.
    pub async fn resume_schedule(&self, name: &str) -> Result<bool, RuntimeError> {
        self.on_schedule(name, |runtime, name| async move {
            let (mut batch, mut allowance) = (Vec::new(), Allowance::RUN_TIME);
            loop {
                let mut tx = runtime.store().write().await?;
                let (plan, cursor) = Plan::lock(runtime.registry(), &mut tx, &name).await?;
                let Some(cursor) = cursor.filter(|cursor| cursor.paused_at.is_some()) else {
                    return tx.commit().await.map(|()| false);
                };
                // If no scheduler ran during the pause, its slots would look missed afterwards.
                if batch.is_empty() {
                    batch.push(plan.into());
                }
                let (minute, cursors) =
                    (floor_to_minute(tx.now()), [(name.clone(), cursor)].into());
                let done = evaluate(&mut tx, minute, &mut batch, &cursors, &mut allowance).await?;
                if done.unfinished.is_empty() {
                    tx.set_paused(&name, false).await?;
                    tx.advance_lines(vec![&name]).await?;
                    return tx.commit().await.map(|()| true);
                }
                tx.commit().await?;
            }
        })
        .await
    }

    /// Like [`Scheduler::trigger`], but returns once the operation has been accepted, started or
    /// refused. An inline handler goes on in the background.
    ///
    /// # Errors
    ///
    /// If there is no such schedule, or the database fails.
    pub async fn trigger_schedule(&self, name: &str) -> Result<Explanation, RuntimeError> {
        let (at, claims) = self.on_schedule(name, claim_now).await?;
        let (scope, stop) = (Scope::Claims(claims), self.0.stop_triggers.lock().child_token());
        let (dispatched, told) = oneshot::channel();
        let work =
            run(self.clone(), Timing::DEFAULT, stop, scope, Tally::default(), Some(dispatched));
        let work = engine::spawn(self.0.triggers.track_future(work))?;
        if told.await.is_err() {
            engine::joined(work.await)?;
        }
        self.explain_schedule(name, Some(at.into())).await
    }
}

impl Scheduler {
    /// Starts a schedule's operation now, even if the schedule is paused. The occurrence has the
    /// present time as its slot, and is subject to `overlap`. The task ends when an inline handler has.
    pub fn trigger(self, name: impl Into<String>) -> Task<Explanation> {
        let (Self { runtime, timing, .. }, name) = (self, name.into());
        Task::start(|stop| async move {
            let timing = timing.check()?;
            let (at, claims) = claim_now(runtime.clone(), name.clone()).await?;
            run(runtime.clone(), timing, stop, Scope::Claims(claims), Tally::default(), None)
                .await?;
            runtime.explain_schedule(&name, Some(at.into())).await
        })
    }
}

/// Records a trigger. Gives its time, and its claim unless it is an overlap.
async fn claim_now(runtime: Runtime, name: String) -> Fallible<(DateTime<Utc>, Vec<Pending>)> {
    let mut tx = runtime.store().write().await?;
    let (plan, _) = Plan::lock(runtime.registry(), &mut tx, &name).await?;
    let (line, blocked_by) = lines(&mut tx, vec![&name]).await?.remove(&name).unwrap_or_default();
    let (now, source) = (tx.fresh_now(), SlotSource::Trigger);
    let mut at = now;
    loop {
        // The time is the occurrence's identity, and a whole minute belongs to a slot.
        if at != floor_to_minute(at) {
            let turn = plan.policy.turn(line, 0);
            let mut claims = Vec::from_iter(turn.map(|turn| plan.claim(at, source, turn, now)));
            let skip = Skip { blocked_by, source, ..plan.skip(at, SkipCategory::Overlap) };
            tx.claim_slots(&mut claims).await?;
            if !claims.is_empty() || turn.is_none() && !tx.skip(&[skip]).await?.is_empty() {
                return tx.commit().await.map(|()| (at, claims));
            }
        }
        at += TimeDelta::microseconds(1);
    }
}
