//! A worker's loop: settle what has finished and claim for the free slots, in one transaction.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::fronts::Fronts;
use super::{Worker, WorkerReport};
use crate::app::entry::Entry;
use crate::clock::Reading;
use crate::engine;
use crate::error::Fallible;
use crate::rules::lifecycle::Strategy;
use crate::runner::{Backoff, Ended, Runner, recovery};
use crate::store::Tx;
use crate::store::lanes::Lane;
use crate::store::leases::Member;
use crate::store::operations::Values;
use crate::store::settle::Settlement;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Pump {
    worker: Worker,
    runner: Runner,
    fronts: Fronts,
    /// The handler and priority of each lane that has been seen to have work for us.
    lanes: HashMap<i64, (Arc<Entry>, i8)>,
    reading: Reading,
    next_survey: Instant,
    recovery: Option<AbortOnDropHandle<Fallible<Vec<Settlement>>>>,
    report: WorkerReport,
}

impl Pump {
    pub(super) fn new(worker: Worker, stop: CancellationToken) -> Self {
        Self {
            runner: Runner::new(worker.runtime.clone(), worker.timing, stop),
            worker,
            fronts: Fronts::default(),
            lanes: HashMap::new(),
            reading: Reading::new(Utc::now()),
            next_survey: Instant::now(),
            recovery: None,
            report: WorkerReport::default(),
        }
    }

    pub(super) async fn run(mut self) -> Fallible<WorkerReport> {
        let mut backoff = Backoff::default();
        loop {
            self.runner.collect();
            let stopping = self.runner.is_stopping();
            if stopping && self.runner.occupied() == 0 {
                return Ok(self.report);
            }
            match self.turn().await {
                Ok(true) => return Ok(self.report),
                Ok(false) => backoff = Backoff::default(),
                Err(error) => {
                    let patience = match (stopping, self.worker.until_idle) {
                        (true, _) => self.worker.timing.grace,
                        (_, true) => self.worker.timing.lease,
                        _ => Duration::MAX,
                    };
                    self.next_survey = Instant::now();
                    backoff.wait(error, patience).await?;
                }
            }
        }
    }

    /// Does the next thing there is to do, and says whether the worker is done.
    async fn turn(&mut self) -> Fallible<bool> {
        if !self.runner.is_stopping() && self.next_survey <= Instant::now() && self.survey().await?
        {
            return Ok(true);
        }
        let clock = self.worker.runtime.store().clock();
        let has_room =
            !self.runner.is_stopping() && self.runner.occupied() < self.worker.concurrency;
        let suspects = self.worker.runtime.0.quarantine.available_permits() > 0;
        let next_due = self.fronts.next_due(suspects).filter(|_| has_room);
        if self.runner.has_finished() || next_due.is_some_and(|due| due <= clock.now(self.reading))
        {
            return self.exchange().await.map(|()| false);
        }

        let recovery = async { self.recovery.as_mut()?.await.ok() };
        tokio::select! {
            () = self.runner.changed() => {}
            () = clock.reach(next_due, self.reading) => {}
            () = tokio::time::sleep_until(self.next_survey), if !self.runner.is_stopping() => {}
            Some(recovered) = recovery => {
                self.recovery = None;
                self.next_survey = Instant::now();
                recovered?;
            }
        }
        Ok(false)
    }

    fn handler_for(&self, lane: &Lane) -> Option<&Arc<Entry>> {
        let served = lane.strategy() == Strategy::Deferred;
        self.worker.runtime.registry().get(&lane.operation_type).filter(|_| served)
    }

    /// Finds the head of every lane afresh, which also picks up whatever the hints have missed.
    /// Says whether a worker that runs until idle is done.
    async fn survey(&mut self) -> Fallible<bool> {
        let runtime = self.worker.runtime.clone();
        let started = Instant::now();
        let mut tx = runtime.store().read().await?;
        self.reading = tx.reading;
        self.fronts = Fronts::default();
        for head in tx.heads().await? {
            if let Some(entry) = self.handler_for(&head.lane).cloned() {
                self.lanes.insert(head.lane.id, (entry, head.lane.priority));
                self.fronts.expect(head.track, head.lane.priority, head.due_at);
            }
        }
        let abandoned = recovery::abandoned(&runtime, &mut tx).await?;
        let idle = self.worker.until_idle
            && self.runner.occupied() == 0
            && abandoned.is_empty()
            && self.fronts.next_due(true).is_none_or(|due| due > tx.now())
            && !self.runs_elsewhere(&mut tx).await?;
        tx.commit().await?;

        if !abandoned.is_empty() && self.recovery.as_ref().is_none_or(|it| it.is_finished()) {
            let recovery = engine::spawn(recovery::recover(runtime.clone(), abandoned))?;
            self.recovery = Some(AbortOnDropHandle::new(recovery));
        }
        // Dead rows that an old snapshot keeps make a survey slow. It must not crowd out the work.
        let pause = (started.elapsed() * 20).clamp(POLL_INTERVAL, POLL_INTERVAL * 20);
        self.next_survey = Instant::now() + pause;
        Ok(idle)
    }

    /// Whether another process, alive or not, holds work that this worker could run.
    async fn runs_elsewhere(&self, tx: &mut Tx<'_>) -> Fallible<bool> {
        let mut leases = tx.leases().await?;
        tx.keep_open_members(&mut leases).await?;
        let ids: Vec<_> = leases.iter().flat_map(|it| &it.members).map(|it| it.id).collect();
        let operations = tx.operations(ids.into_iter(), Values::Without).await?;
        let lanes = tx.lanes(operations.values().map(|operation| operation.lane)).await?;
        Ok(lanes.values().any(|lane| self.handler_for(lane).is_some()))
    }

    async fn exchange(&mut self) -> Fallible<()> {
        let runtime = self.worker.runtime.clone();
        let mut tx = runtime.store().write().await?;
        self.reading = tx.reading;
        let recorded = self.runner.settle(&mut tx).await?;

        let mut members = Vec::new();
        let mut quarantine = None;
        let free =
            (self.worker.concurrency + recorded.len()).saturating_sub(self.runner.occupied());
        if !self.runner.is_stopping() && free > 0 {
            quarantine = runtime.0.quarantine.clone().try_acquire_owned().ok();
            if quarantine.is_some() {
                members = self.take(&mut tx, true, 1).await?;
            }
            quarantine = quarantine.filter(|_| !members.is_empty());
            members.extend(self.take(&mut tx, false, free - members.len()).await?);
        }
        let lanes = &self.lanes;
        let claim = self.runner.claim(&mut tx, Strategy::Deferred, members, |operation| {
            lanes.get(&operation.lane).map(|(entry, _)| entry.clone())
        });
        let claim = claim.await?;
        tx.commit().await?;

        let worked = recorded.len() > 0;
        self.runner.start(claim.map(|claim| claim.quarantined(quarantine)));
        self.runner.committed(recorded, |ended| {
            let Ended::Settled(settlement) = ended else { return };
            self.report.count(settlement.attempt.state);
            if let Some(place) = settlement.retry_place()
                && let Some((_, priority)) = self.lanes.get(&place.track.abs())
            {
                self.fronts.expect(place.track, *priority, place.due_at);
            }
        });
        if worked && self.worker.until_idle && self.runner.occupied() == 0 {
            self.next_survey = Instant::now();
        }
        Ok(())
    }

    async fn take(
        &mut self,
        tx: &mut Tx<'_>,
        suspects: bool,
        limit: usize,
    ) -> Fallible<Vec<Member>> {
        let starts = self.fronts.due(suspects, tx.now());
        if limit == 0 || starts.is_empty() {
            return Ok(Vec::new());
        }
        let mut taken = tx.take(&starts, limit).await?;
        self.fronts.advance(&starts, limit, &mut taken);
        Ok(taken.into_iter().map(|taken| taken.member).collect())
    }
}
