//! A worker's loop: settle what has finished and claim for the free slots, in one transaction.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::claim::{Claimer, Served};
use super::fronts::Fronts;
use super::handoff::Vacancy;
use super::{Worker, WorkerReport, chores};
use crate::app::entry::Entry;
use crate::clock::Reading;
use crate::engine;
use crate::error::Fallible;
use crate::monitor::Pulse;
use crate::rules::lifecycle::Strategy;
use crate::runner::{Backoff, Claim, Runner, recovery};
use crate::store::lanes::Lane;
use crate::store::leases::{Lease, Member};
use crate::store::operations::{NewOperation, Stored};
use crate::store::ready::Place;
use crate::store::settle::Settlement;
use crate::store::wake::{Inbox, News};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Pump {
    worker: Worker,
    runner: Runner,
    claimer: Claimer,
    inbox: Arc<Inbox>,
    /// The inbox of the worker's other pump.
    partner: Option<Arc<Inbox>>,
    leads: bool,
    /// The lanes with no limit, in which an enqueue may hand its operations straight to us.
    plain_lanes: Arc<HashSet<i64>>,
    /// The last claim filled every free slot.
    saturated: bool,
    /// Lanes whose news has prompted a survey, and that did not turn out to be ours.
    ignored: HashSet<i64>,
    reading: Reading,
    next_survey: Instant,
    /// Nothing has been claimed or settled since the last survey.
    surveyed: bool,
    /// That survey found nothing for us that is running elsewhere or waiting for recovery.
    quiet_elsewhere: bool,
    recovery: Option<AbortOnDropHandle<Fallible<Vec<Settlement>>>>,
    report: WorkerReport,
}

impl Pump {
    pub(super) fn new(worker: Worker, stop: CancellationToken) -> Self {
        Self {
            runner: Runner::new(worker.runtime.clone(), worker.timing, stop),
            inbox: worker.runtime.store().inbox(),
            partner: None,
            leads: true,
            plain_lanes: Arc::default(),
            saturated: false,
            worker,
            claimer: Claimer::default(),
            ignored: HashSet::new(),
            reading: Reading::new(Utc::now()),
            next_survey: Instant::now(),
            surveyed: false,
            quiet_elsewhere: false,
            recovery: None,
            report: WorkerReport::default(),
        }
    }

    /// A second pump, which hears only what this one is too busy for.
    pub(super) fn partner(&mut self, worker: Worker, stop: CancellationToken) -> Self {
        let inbox = self.partner.get_or_insert_default().clone();
        let mut partner =
            Self { inbox, partner: Some(self.inbox.clone()), ..Self::new(worker, stop) };
        (partner.claimer.trail, partner.leads) = (self.claimer.trail.clone(), false);
        partner
    }

    pub(super) async fn run(mut self, pulse: &Pulse) -> Fallible<WorkerReport> {
        let mut backoff = Backoff::default();
        loop {
            self.runner.collect();
            let stopping = self.runner.is_stopping();
            if stopping && self.runner.occupied() == 0 {
                return Ok(self.report);
            }
            let turn = self.turn().await;
            pulse.beat(turn.is_ok());
            match turn {
                Ok(true) => {
                    // It may be waiting for the end of what this one was running.
                    self.tell_partner(&News::survey());
                    return Ok(self.report);
                }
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
        self.read_news();
        if !self.runner.is_stopping() && self.next_survey <= Instant::now() {
            self.survey().await?;
        }
        let clock = self.worker.runtime.store().clock();
        let has_room =
            !self.runner.is_stopping() && self.runner.occupied() < self.worker.concurrency;
        let suspects = self.worker.runtime.0.quarantine.available_permits() > 0;
        let next_due = self.claimer.fronts.next_due(suspects).filter(|_| has_room);
        let now = clock.now(self.reading);
        if let Some(starts) = self.plain_starts(next_due, now) {
            return self.claim_at_once(starts).await.map(|()| false);
        }
        if self.runner.has_finished() || next_due.is_some_and(|due| due <= now) {
            return self.exchange().await.map(|()| false);
        }
        if self.worker.until_idle && self.runner.occupied() == 0 {
            if !self.surveyed {
                self.next_survey = Instant::now();
                return Ok(false);
            }
            if self.quiet_elsewhere
                && self.claimer.fronts.next_due(true).is_none_or(|due| due > now)
            {
                return Ok(true);
            }
        }

        let (taker, mut handoff) = oneshot::channel();
        if has_room && self.leads {
            let (lanes, slots) =
                (self.plain_lanes.clone(), self.worker.concurrency - self.runner.occupied());
            *self.worker.runtime.store().vacancy().lock() = Some(Vacancy { lanes, slots, taker });
        }
        let recovery = async { self.recovery.as_mut()?.await.ok() };
        tokio::select! {
            biased;
            Ok(handoff) = &mut handoff => {
                let stored = self.accept(handoff.operations).await;
                let _ = handoff.stored.send(stored);
            }
            () = self.runner.changed() => {}
            () = self.inbox.arrival() => {}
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

    fn read_news(&mut self) {
        let news = self.inbox.take();
        if self.leads && self.saturated && news.is_for_workers() {
            self.tell_partner(&news);
        }
        let mut survey = news.survey;
        for (track, due_at) in news.tracks {
            match self.claimer.lanes.get(&track.abs()) {
                Some(served) => self.claimer.fronts.expect(track, served.lane.priority, due_at),
                None => survey |= self.ignored.insert(track.abs()),
            }
        }
        if survey {
            self.next_survey = Instant::now();
        }
    }

    fn handler_for(&self, lane: &Lane) -> Option<&Arc<Entry>> {
        let queues = &self.worker.queues;
        let served = lane.strategy() == Strategy::Deferred
            && (queues.is_empty() || queues.contains(&lane.queue));
        self.worker.runtime.registry().get(&lane.operation_type).filter(|_| served)
    }

    /// Finds the head of every lane afresh, which also picks up whatever the hints have missed.
    async fn survey(&mut self) -> Fallible<()> {
        let runtime = self.worker.runtime.clone();
        let started = Instant::now();
        let mut tx = runtime.store().read().await?;
        self.reading = tx.reading;
        self.claimer.fronts = Fronts::default();
        for head in tx.heads().await? {
            let Some(entry) = self.handler_for(&head.lane).cloned() else { continue };
            if !head.paused {
                self.claimer.fronts.expect(head.track, head.lane.priority, head.due_at);
            }
            self.claimer
                .lanes
                .insert(head.lane.id, Served { lane: head.lane, entry, limited: head.limited });
        }
        let plain = self.claimer.lanes.values().filter(|it| !it.limited && !it.lane.gated);
        self.plain_lanes = Arc::new(plain.map(|served| served.lane.id).collect());
        let abandoned = recovery::abandoned(&runtime, &mut tx).await?;
        self.quiet_elsewhere = self.worker.until_idle
            && self.runner.occupied() == 0
            && abandoned.is_empty()
            && !tx.running_lanes().await?.iter().any(|lane| self.handler_for(lane).is_some());
        let has_chores = tx.has_chores().await?;
        tx.commit().await?;
        self.surveyed = !has_chores;

        if !abandoned.is_empty() && self.recovery.as_ref().is_none_or(|it| it.is_finished()) {
            let recovery = engine::spawn(recovery::recover(runtime.clone(), abandoned))?;
            self.recovery = Some(AbortOnDropHandle::new(recovery));
        }
        // Dead rows that an old snapshot keeps make a survey slow. It must not crowd out the work.
        let pause = (started.elapsed() * 20).clamp(POLL_INTERVAL, POLL_INTERVAL * 20);
        self.next_survey = Instant::now() + pause;
        if has_chores {
            if chores::run(&runtime).await? {
                self.claimer.fronts = Fronts::default();
            }
            self.next_survey = Instant::now();
        }
        Ok(())
    }

    /// Where to claim, if that is all there is to do and no limit or suspect is involved.
    fn plain_starts(
        &self,
        next_due: Option<DateTime<Utc>>,
        now: DateTime<Utc>,
    ) -> Option<Vec<Place>> {
        let fronts = &self.claimer.fronts;
        if self.runner.has_finished()
            || next_due? > now
            || !self.worker.runtime.store().is_postgres()
        {
            return None;
        }
        let plain = |start: &Place| {
            self.claimer.lanes.get(&start.track).is_some_and(|it| !it.limited && !it.lane.gated)
        };
        Some(fronts.due(false, now))
            .filter(|it| !it.is_empty() && it.iter().all(plain) && fronts.due(true, now).is_empty())
    }

    /// An idle worker's pickup is one round trip.
    async fn claim_at_once(&mut self, starts: Vec<Place>) -> Fallible<()> {
        let (runtime, free) =
            (self.worker.runtime.clone(), self.worker.concurrency - self.runner.occupied());
        let mut tx = runtime.store().write_once().await?;
        let mut lease = self.runner.new_lease(&tx, Vec::new());
        let (mut taken, operations) = tx.take_and_lease(&starts, free, &mut lease).await?;
        let reading = tx.reading;
        tx.commit().await?;

        self.claimer.fronts.advance(&starts, free, &mut taken);
        self.note_claim(taken.len(), free);
        lease.members = taken.iter().map(|taken| taken.member).collect();
        self.start(lease, reading, operations);
        Ok(())
    }

    async fn accept(&mut self, operations: Vec<NewOperation>) -> Fallible<bool> {
        let runtime = self.worker.runtime.clone();
        let mut tx = runtime.store().write_once().await?;
        let mut lease =
            self.runner.new_lease(&tx, operations.iter().map(|it| Member::first(it.id)).collect());
        let stored = tx.receive_leased(&operations, &mut lease).await?;
        let reading = tx.reading;
        tx.commit().await?;
        if stored {
            self.surveyed = false;
            self.start(lease, reading, operations.into_iter().map(Stored::from).collect());
        }
        Ok(stored)
    }

    fn start(&mut self, lease: Lease, reading: Reading, operations: Vec<Stored>) {
        let entry =
            |it: &Stored| self.claimer.lanes.get(&it.lane).map(|served| served.entry.clone());
        self.runner.start(Some(Claim::new(lease, reading, Strategy::Deferred, operations, entry)));
    }

    fn note_claim(&mut self, claimed: usize, free: usize) {
        self.surveyed &= claimed == 0;
        let was_saturated = std::mem::replace(&mut self.saturated, claimed == free);
        if self.leads && self.saturated && !was_saturated {
            self.tell_partner(&News::survey());
        }
    }

    fn tell_partner(&self, news: &News) {
        self.partner.iter().for_each(|partner| partner.put(news));
    }

    async fn exchange(&mut self) -> Fallible<()> {
        let runtime = self.worker.runtime.clone();
        let mut tx = runtime.store().write().await?;
        self.reading = tx.reading;
        self.runner.collect();
        let may_claim = !self.runner.is_stopping() && !self.runner.will_lock_gates();
        let recorded = self.runner.settle(&mut tx).await?;
        if recorded.len() > 0 {
            self.claimer.fronts.release_holds();
            self.surveyed = false;
        }

        let free =
            (self.worker.concurrency + recorded.len()).saturating_sub(self.runner.occupied());
        let mut claim = None;
        if may_claim && !tx.holds_lines && free > 0 {
            let quarantine = runtime.0.quarantine.clone().try_acquire_owned().ok();
            let members = self.claimer.claim(&mut tx, free, quarantine.is_some()).await?;
            self.note_claim(members.len(), free);
            let quarantine = quarantine.filter(|_| members.iter().any(|member| member.suspect));
            let lanes = &self.claimer.lanes;
            let claimed = self.runner.claim(&mut tx, Strategy::Deferred, members, |operation| {
                lanes.get(&operation.lane).map(|served| served.entry.clone())
            });
            claim = claimed.await?.map(|claim| claim.quarantined(quarantine));
        }
        tx.commit().await?;

        self.runner.start(claim);
        self.runner.committed(recorded, |ended| {
            if let Some(attempt) = ended.attempt {
                self.report.count(attempt.state);
            }
        });
        Ok(())
    }
}
