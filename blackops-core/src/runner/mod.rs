//! Runs leased attempts and collects their results, for workers and inline runs alike.

mod heartbeat;
pub(crate) mod recovery;
mod settling;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

pub(crate) use self::heartbeat::Heartbeat;
use self::heartbeat::Renewal;
pub(crate) use self::settling::{Backoff, Ended};
use crate::app::entry::Entry;
use crate::clock::Reading;
use crate::context::{ExecutionContext, Origin};
use crate::error::Fallible;
use crate::panics::reported;
use crate::rules::lifecycle::{Cause, Report, Standing, Strategy};
use crate::runtime::Runtime;
use crate::store::Tx;
use crate::store::leases::{Lease, Member};
use crate::store::operations::Stored;
use crate::store::settle::Settlement;
use crate::task::Timing;

enum Event {
    Finished(u64, Report, DateTime<Utc>),
    /// A lease is gone, or may be: its attempts must stop.
    Forfeited(Uuid, Cause),
}

/// Operations that have been leased in a transaction, to be started once it has committed.
pub(crate) struct Claim {
    lease: Lease,
    reading: Reading,
    asked_at: Instant,
    jobs: Vec<(Member, Arc<Entry>, Stored)>,
    strategy: Strategy,
    quarantine: Option<OwnedSemaphorePermit>,
}

impl Claim {
    /// Holds the right to run a suspect until the one in this claim has been settled.
    pub(crate) fn quarantined(self, permit: Option<OwnedSemaphorePermit>) -> Self {
        Self { quarantine: permit, ..self }
    }
}

struct Held {
    open: usize,
    _renewal: Renewal,
}

struct Running {
    lease: Uuid,
    member: Member,
    lane: i64,
    standing: Standing,
    entry: Arc<Entry>,
    started_at: DateTime<Utc>,
    quarantine: Option<OwnedSemaphorePermit>,
    _task: AbortOnDropHandle<()>,
}

impl Running {
    fn deadline(&self) -> DateTime<Utc> {
        self.started_at + self.standing.policy.timeout
    }
}

struct Finished {
    lease: Uuid,
    entry: Arc<Entry>,
    settlement: Settlement,
    _quarantine: Option<OwnedSemaphorePermit>,
}

enum Phase {
    Working,
    Draining(tokio::time::Instant),
}

pub(crate) struct Runner {
    runtime: Runtime,
    timing: Timing,
    stop: CancellationToken,
    phase: Phase,
    sender: UnboundedSender<Event>,
    events: UnboundedReceiver<Event>,
    held: HashMap<Uuid, Held>,
    running: HashMap<u64, Running>,
    started: u64,
    /// No running attempt times out before this.
    next_deadline: Option<DateTime<Utc>>,
    finished: Vec<Finished>,
    /// A transaction with some of `finished` failed, perhaps after its commit had landed.
    in_doubt: bool,
    reading: Reading,
}

impl Runner {
    pub(crate) fn new(runtime: Runtime, timing: Timing, stop: CancellationToken) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        Self {
            runtime,
            timing,
            stop,
            phase: Phase::Working,
            sender,
            events,
            held: HashMap::new(),
            running: HashMap::new(),
            started: 0,
            next_deadline: None,
            finished: Vec::new(),
            in_doubt: false,
            reading: Reading::new(Utc::now()),
        }
    }

    /// Attempts that are running, or whose result has not been recorded.
    pub(crate) fn occupied(&self) -> usize {
        self.running.len() + self.finished.len()
    }

    pub(crate) fn has_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub(crate) fn has_finished(&self) -> bool {
        !self.finished.is_empty()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Leases `members`. An operation for which `entry` has no handler is left to recovery.
    pub(crate) async fn claim(
        &self,
        tx: &mut Tx<'_>,
        strategy: Strategy,
        members: Vec<Member>,
        entry: impl Fn(&Stored) -> Option<Arc<Entry>>,
    ) -> Fallible<Option<Claim>> {
        if members.is_empty() {
            return Ok(None);
        }
        let asked_at = Instant::now();
        let lease = Lease {
            id: Uuid::now_v7(),
            owner: self.runtime.0.owner,
            claimed_at: tx.now(),
            expires_at: tx.now() + self.timing.lease,
            crowded: self.runtime.has_live_attempts(),
            members,
        };
        let mut operations = tx.lease(&lease).await?;
        operations.sort_unstable_by_key(|operation| operation.id);
        let ids: Vec<_> = operations.iter().map(|operation| operation.id).collect();
        let mut operations: Vec<_> = operations.into_iter().map(Some).collect();
        let job = |member: &Member| {
            let operation = operations[ids.binary_search(&member.id).ok()?].take()?;
            Some((*member, entry(&operation)?, operation))
        };
        let jobs = lease.members.iter().filter_map(job).collect();
        Ok(Some(Claim { lease, reading: tx.reading, asked_at, jobs, strategy, quarantine: None }))
    }

    pub(crate) fn start(&mut self, claim: Option<Claim>) {
        let Some(Claim { lease, reading, asked_at, jobs, strategy, mut quarantine }) = claim else {
            return;
        };
        if jobs.is_empty() {
            return;
        }
        let heartbeat = &self.runtime.0.heartbeat;
        let renewal = heartbeat.keep(lease.id, self.timing.lease, asked_at, self.sender.clone());
        self.held.insert(lease.id, Held { open: jobs.len(), _renewal: renewal });
        self.reading = reading;

        for (member, entry, Stored { lane, policy, origin, value, .. }) in jobs {
            let origin = Origin::decode(origin.as_deref());
            let scheduled = origin.as_ref().is_ok_and(|origin| origin.schedule.is_some());
            self.started += 1;
            let running = Running {
                lease: lease.id,
                member,
                lane,
                standing: Standing {
                    strategy,
                    scheduled,
                    policy,
                    attempt: member.attempt,
                    suspect: member.suspect,
                },
                started_at: lease.claimed_at,
                quarantine: quarantine.take_if(|_| member.suspect),
                _task: self.spawn(entry.clone(), member, origin, value),
                entry,
            };
            self.next_deadline = self.next_deadline.into_iter().chain([running.deadline()]).min();
            self.running.insert(self.started, running);
        }
    }

    fn spawn(
        &self,
        entry: Arc<Entry>,
        member: Member,
        origin: Fallible<Origin>,
        value: String,
    ) -> AbortOnDropHandle<()> {
        let (key, reading, sender) = (self.started, self.reading, self.sender.clone());
        let clock = self.runtime.store().clock().clone();
        let alive = self.runtime.0.attempts.clone();
        let context = origin.map(|origin| ExecutionContext {
            id: member.id,
            operation_type: entry.definition.name,
            attempt: member.attempt,
            origin,
        });
        AbortOnDropHandle::new(self.runtime.0.handlers.spawn(async move {
            let report = match &context {
                Ok(context) => match reported(entry.attempt(value, context)).await {
                    Ok(outcome) => Report::Succeeded(outcome),
                    Err(report) => report,
                },
                Err(error) => Report::Failed(Cause::Undecodable, Some(error.to_string())),
            };
            drop(alive);
            let _ = sender.send(Event::Finished(key, report, clock.now(reading)));
        }))
    }

    /// Waits until an attempt ends, or a stop is asked for. It is safe to cancel.
    pub(crate) async fn changed(&mut self) {
        let grace_ends = match self.phase {
            Phase::Draining(end) if self.has_running() => Some(end),
            _ => None,
        };
        tokio::select! {
            biased;
            Some(event) = self.events.recv() => self.handle(event),
            () = self.stop.cancelled(), if matches!(self.phase, Phase::Working) => {}
            () = async { tokio::time::sleep_until(grace_ends.unwrap_or_else(tokio::time::Instant::now)).await }, if grace_ends.is_some() => {}
            () = self.runtime.store().clock().reach(self.next_deadline, self.reading) => {}
        }
        self.collect();
    }

    /// Takes in what has happened, without waiting.
    pub(crate) fn collect(&mut self) {
        while let Ok(event) = self.events.try_recv() {
            self.handle(event);
        }
        let now = self.now();
        if self.next_deadline.is_some_and(|deadline| deadline <= now) {
            self.cancel(Cause::Timeout, |running| running.deadline() <= now);
            self.next_deadline = self.running.values().map(Running::deadline).min();
        }
        if self.is_stopping() && matches!(self.phase, Phase::Working) {
            self.phase = Phase::Draining(tokio::time::Instant::now() + self.timing.grace);
        }
        if matches!(self.phase, Phase::Draining(end) if end <= tokio::time::Instant::now()) {
            self.cancel(Cause::Released, |_| true);
        }
    }

    /// Gives attempts that are about to end a moment to do so, so that they share a transaction.
    pub(crate) async fn linger(&mut self, limit: Duration) {
        let all_finished = async {
            while self.has_running() {
                self.changed().await;
            }
        };
        let _ = tokio::time::timeout(limit, all_finished).await;
    }

    fn now(&self) -> DateTime<Utc> {
        self.runtime.store().clock().now(self.reading)
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Finished(key, report, at) => {
                if let Some(running) = self.running.remove(&key) {
                    self.finish(running, report, at);
                }
            }
            Event::Forfeited(lease, cause) => self.cancel(cause, |running| running.lease == lease),
        }
    }

    fn cancel(&mut self, cause: Cause, which: impl Fn(&Running) -> bool) {
        let cancelled: Vec<_> = self.running.extract_if(|_, running| which(running)).collect();
        for (_, running) in cancelled {
            self.finish(running, Report::Failed(cause, None), self.now());
        }
    }

    fn finish(&mut self, running: Running, report: Report, at: DateTime<Utc>) {
        let Running { lease, member, lane, standing, entry, started_at, quarantine, .. } = running;
        let verdict = standing.verdict(&report, at);
        let settlement = Settlement {
            ephemeral: entry.definition.ephemeral,
            ..Settlement::of_claim(
                member,
                lane,
                standing.scheduled,
                started_at,
                (report, verdict, at),
            )
        };
        self.finished.push(Finished { lease, entry, settlement, _quarantine: quarantine });
    }
}
