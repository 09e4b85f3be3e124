//! Runs leased attempts and collects their results, for workers and inline runs alike.

mod attempt;
mod claim;
mod heartbeat;
pub(crate) mod recovery;
mod settling;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::attempt::{Attempt, Outcome, Terms};
pub(crate) use self::claim::Claim;
pub(crate) use self::heartbeat::Heartbeat;
use self::heartbeat::Renewal;
pub(crate) use self::settling::{Backoff, Ended};
use crate::app::entry::Entry;
use crate::clock::Reading;
use crate::context::{Live, Origin};
use crate::id::OperationId;
use crate::rules::lifecycle::{Cause, Report, Standing, Strategy};
use crate::runtime::Runtime;
use crate::store::operations::Stored;
use crate::store::settle::Settlement;
use crate::task::Timing;

enum Event {
    Finished(u64, Outcome),
    /// A lease is gone, or may be: its attempts must stop.
    Forfeited(Uuid, Cause),
    /// Someone has asked for these operations to be cancelled.
    Cancel(HashSet<OperationId>),
}

/// How long a handler that watches for cancellation gets to return.
const WIND_DOWN: Duration = Duration::from_secs(1);

struct Held {
    open: usize,
    _renewal: Renewal,
}

struct Running {
    terms: Terms,
    entry: Arc<Entry>,
    live: Arc<Live>,
    /// Why it has been told to stop, and when it will be made to.
    stopping: Option<(Cause, tokio::time::Instant)>,
    quarantine: Option<OwnedSemaphorePermit>,
}

impl Running {
    fn deadline(&self) -> Option<DateTime<Utc>> {
        self.stopping.is_none().then(|| self.terms.started_at + self.terms.standing.policy.timeout)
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
    Releasing,
}

pub(crate) struct Runner {
    runtime: Runtime,
    timing: Timing,
    stop: CancellationToken,
    phase: Phase,
    sender: UnboundedSender<Event>,
    events: UnboundedReceiver<Event>,
    held: HashMap<Uuid, Held>,
    running: HashMap<u64, Box<Running>>,
    started: u64,
    /// No running attempt times out before this.
    next_deadline: Option<DateTime<Utc>>,
    /// No attempt's wind-down ends before this.
    next_abort: Option<tokio::time::Instant>,
    finished: Vec<Finished>,
    /// Some of `finished` may be on record already: a handler committed its own completion, or a
    /// transaction of ours failed, perhaps after its commit had landed.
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
            next_abort: None,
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

    /// Whether settling will lock gates. A claim would lock more, in no order, so it must wait.
    pub(crate) fn will_lock_gates(&self) -> bool {
        self.finished.iter().any(|finished| finished.settlement.gate.is_some())
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub(crate) fn start(&mut self, claim: Option<Claim>) {
        let Some(Claim { lease, reading, jobs, strategy, mut quarantine }) = claim else {
            return;
        };
        if jobs.is_empty() {
            return;
        }
        let heartbeat = &self.runtime.0.heartbeat;
        let renewal =
            heartbeat.keep(lease.id, self.timing.lease, reading.taken, self.sender.clone());
        self.held.insert(lease.id, Held { open: jobs.len(), _renewal: renewal });
        self.reading = reading;
        if strategy == Strategy::Deferred {
            let claims = jobs.iter().map(|(member, _, operation)| (operation.lane, *member));
            self.runtime.store().count_starts(lease.claimed_at, claims);
        }

        let mut attempts = Vec::with_capacity(jobs.len());
        for (member, entry, Stored { lane, policy, origin, value, .. }) in jobs {
            let origin = origin.map(|origin| Box::new(Origin::decode(Some(&origin))));
            let known = origin.as_deref().and_then(|origin| origin.as_ref().ok());
            let standing = Standing::new(strategy, policy, known, member);
            let terms = Terms {
                lease: lease.id,
                member,
                lane,
                standing,
                started_at: lease.claimed_at,
                reading,
            };
            let live = Arc::new(Live {
                interrupt: Default::default(),
                transaction: Default::default(),
                timeout: policy.timeout,
                lease: lease.id,
                claim: member.claim,
                reading,
            });

            self.started += 1;
            let quarantine = quarantine.take_if(|_| member.suspect);
            let running = Running {
                terms,
                entry: entry.clone(),
                live: live.clone(),
                stopping: None,
                quarantine,
            };
            self.next_deadline = self.next_deadline.into_iter().chain(running.deadline()).min();
            self.running.insert(self.started, Box::new(running));
            let alive = self.runtime.0.attempts.clone();
            attempts.push(Attempt { key: self.started, terms, entry, live, origin, value, alive });
        }
        attempt::spawn_all(&self.runtime, attempts, &self.sender);
    }

    /// Waits until an attempt ends, or a stop is asked for. It is safe to cancel.
    pub(crate) async fn changed(&mut self) {
        let grace_ends = match self.phase {
            Phase::Draining(end) => Some(end),
            _ => None,
        };
        let alarm = async {
            match grace_ends.into_iter().chain(self.next_abort).min() {
                Some(time) => tokio::time::sleep_until(time).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            Some(event) = self.events.recv() => self.handle(event),
            () = self.stop.cancelled(), if matches!(self.phase, Phase::Working) => {}
            () = alarm => {}
            () = self.runtime.store().clock().reach(self.next_deadline, self.reading) => {}
        }
        self.collect();
    }

    /// Takes in what has happened, without waiting.
    pub(crate) fn collect(&mut self) {
        while let Ok(event) = self.events.try_recv() {
            self.handle(event);
        }
        let (now, instant) = (self.now(), tokio::time::Instant::now());
        if self.next_deadline.is_some_and(|deadline| deadline <= now) {
            self.interrupt(Cause::Timeout, |running| {
                running.deadline().is_some_and(|it| it <= now)
            });
            self.next_deadline = self.running.values().filter_map(|it| it.deadline()).min();
        }
        if self.is_stopping() && matches!(self.phase, Phase::Working) {
            self.phase = Phase::Draining(instant + self.timing.grace);
        }
        if matches!(self.phase, Phase::Draining(end) if end <= instant) {
            self.phase = Phase::Releasing;
        }
        if matches!(self.phase, Phase::Releasing) {
            self.interrupt(Cause::Released, |_| true);
        }
        if self.next_abort.is_some_and(|abort| abort <= instant) {
            self.abort_overdue();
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
            Event::Finished(key, outcome) => {
                if let Some(running) = self.running.remove(&key) {
                    self.finish(*running, outcome);
                }
            }
            Event::Forfeited(lease, cause) => self.interrupt(cause, |it| it.terms.lease == lease),
            Event::Cancel(ids) => {
                self.interrupt(Cause::Cancelled, |it| ids.contains(&it.terms.member.id))
            }
        }
    }

    fn interrupt(&mut self, cause: Cause, which: impl Fn(&Running) -> bool) {
        let now = tokio::time::Instant::now();
        for running in self.running.values_mut().filter(|it| it.stopping.is_none() && which(it)) {
            // After a lost lease another process may be running it, so there is no time to give.
            let watched = running.live.interrupt.raise() && cause != Cause::Lost;
            running.stopping = Some((cause, if watched { now + WIND_DOWN } else { now }));
        }
        self.abort_overdue();
    }

    fn abort_overdue(&mut self) {
        let now = tokio::time::Instant::now();
        let overdue = self.running.extract_if(|_, it| it.stopping.is_some_and(|(_, at)| at <= now));
        for (_, running) in overdue.collect::<Vec<_>>() {
            // It may have been stopped in the middle of committing its own completion.
            let maybe_recorded = running.live.transaction.was_begun();
            let report = Report::Failed(Cause::Error, None);
            running.live.interrupt.abandon();
            self.finish(*running, Outcome { report, at: self.now(), maybe_recorded });
        }
        self.next_abort = self.running.values().filter_map(|it| Some(it.stopping?.1)).min();
    }

    fn finish(&mut self, running: Running, outcome: Outcome) {
        let Running { terms, entry, stopping, quarantine, .. } = running;
        let report = match (stopping, outcome.report) {
            (Some((cause, _)), Report::Failed(Cause::Error, text)) => Report::Failed(cause, text),
            (_, report) => report,
        };
        self.in_doubt |= outcome.maybe_recorded;
        let settlement = terms.settlement(&entry, report, outcome.at);
        self.finished.push(Finished {
            lease: terms.lease,
            entry,
            settlement,
            _quarantine: quarantine,
        });
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.running.values().for_each(|running| running.live.interrupt.abandon());
    }
}
