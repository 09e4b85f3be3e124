//! One claim on a run: does what the body asks for, until it ends or can only wait.

mod begin;
mod receive;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::future::{AbortHandle, BoxFuture};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::definition::Claimed;
use super::desk::{Desk, Done};
use super::machine::{Halt, Machine};
use super::record::{Fact, Record};
use super::state::RunState;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::{Cause, NEVER, Report, Suspension};
use crate::store::mail::Letter;
use crate::sync::Lock;

const MAX_RECORDS: usize = 100_000;
const MAX_BYTES: usize = 256 << 20;

/// How many steps of one run may be under way at once.
const MAX_STEPS: usize = 1000;

/// How often a run that is busy with steps looks for letters.
const MAIL_INTERVAL: Duration = Duration::from_millis(500);

/// After this long a claim ends at the next gap between steps. Otherwise a long run of short steps
/// would meet the attempt's time-out, and use up its attempts although it is making progress.
const MAX_TURN: Duration = Duration::from_secs(60);

/// What lasts from one claim to the next, while the run stays in memory.
pub(super) struct Run<'a> {
    pub machine: Machine<'a>,
    pub pen: Arc<Mutex<i64>>,
    pub generation: i64,
    /// Sleeps, time-outs and retries, by when they are due.
    timers: BTreeSet<(DateTime<Utc>, u32)>,
    listeners: BTreeSet<u32>,
    told_to_cancel: HashSet<OperationId>,
    /// Commands that were open when the run was cancelled have been seen to.
    swept: bool,
}

impl<'a> Run<'a> {
    pub(super) fn new(machine: Machine<'a>, next_record: i64) -> Self {
        let (timers, listeners, told_to_cancel, swept) = Default::default();
        let (pen, generation) =
            (Arc::new(Mutex::new(next_record)), next_record / Record::GENERATION);
        Self { machine, pen, generation, timers, listeners, told_to_cancel, swept }
    }
}

pub(super) struct Turn<'r, 'a> {
    run: &'r mut Run<'a>,
    desk: Arc<Desk<'a>>,
    jobs: FuturesUnordered<BoxFuture<'a, Fallible<Done>>>,
    steps: HashMap<u32, AbortHandle>,
    /// A step has ended under this claim.
    stepped: bool,
    writing: bool,
    /// `None` until they have been loaded.
    letters: Option<Vec<Letter>>,
    /// Letters that have been read, which a load may still see for a moment.
    read: HashSet<Uuid>,
    next_look: tokio::time::Instant,
    /// `letters` has all that was sent before this.
    looked_at: DateTime<Utc>,
}

impl<'r, 'a> Turn<'r, 'a> {
    pub(super) fn new(run: &'r mut Run<'a>, claim: Claimed, letters: Option<Vec<Letter>>) -> Self {
        let (state, pen) = (run.machine.state.clone(), run.pen.clone());
        let (next_look, looked_at) =
            (tokio::time::Instant::now() + MAIL_INTERVAL, claim.reading.time);
        let desk =
            Arc::new(Desk { claim, state, pen, effects: Lock::default(), broken: Lock::default() });
        let (jobs, steps, stepped, writing, read) = Default::default();
        Self { run, desk, jobs, steps, stepped, writing, letters, read, next_look, looked_at }
    }

    /// Gives the report for the claim, and whether the run in memory is fit for the next one.
    pub(super) async fn take(mut self) -> Fallible<(Report, bool)> {
        loop {
            let halt = self.run.machine.catch_up().err().or_else(|| self.over_the_limit());
            if let Some(halt) = halt {
                return self.halt(halt).await.map(|report| (report, false));
            }
            if self.should_make_way() {
                self.desk.write().await?;
                let (until, reason) = (self.desk.now(), "its next turn".into());
                let suspension = Suspension { until, reason, unread: Some(0) };
                return Ok((Report::Suspended(suspension), true));
            }
            if self.next_look <= tokio::time::Instant::now() {
                self.look().await?;
            }
            self.act();
            // A step may be writing other records, and would not tell us when it has.
            if !self.writing && (self.desk.has_unwritten() || self.desk.pen.try_lock().is_err()) {
                let desk = self.desk.clone();
                self.writing = true;
                self.jobs.push(Box::pin(async move { desk.write().await.map(|()| Done::Write) }));
            }
            let next_timer = self.next_timer();
            if self.jobs.is_empty() {
                let looked = self.next_look > tokio::time::Instant::now();
                let Some(letters) = self.letters.as_ref().filter(|_| looked) else {
                    self.look().await?;
                    continue;
                };
                let reason = self.desk.state.lock().waits().unwrap_or_default();
                let suspension = Suspension {
                    until: next_timer.unwrap_or(NEVER),
                    reason,
                    unread: Some(letters.len() as u32),
                };
                return Ok((Report::Suspended(suspension), true));
            }
            self.wait(next_timer).await?;
        }
    }

    fn should_make_way(&self) -> bool {
        let state = self.desk.state.lock();
        self.stepped
            && self.jobs.is_empty()
            && !state.fresh.is_empty()
            && state.outbox.iter().all(|record| matches!(record.fact, Fact::Value(_)))
            && self.desk.now() >= self.desk.claim.reading.time + MAX_TURN
    }

    async fn wait(&mut self, next_timer: Option<DateTime<Utc>>) -> Fallible<()> {
        let Claimed { context, reading, .. } = &self.desk.claim;
        let clock = context.client.store().clock();
        // A timer that is due already is waiting for a write, not for the time.
        let next_timer = next_timer.filter(|at| *at > self.desk.now());
        let mut done = tokio::select! {
            biased;
            done = self.jobs.next() => done,
            () = clock.reach(next_timer, *reading) => None,
            () = tokio::time::sleep_until(self.next_look) => None,
        };
        while let Some(job) = done {
            match job? {
                Done::Step(position) => self.stepped |= self.steps.remove(&position).is_some(),
                Done::Write => self.writing = false,
                Done::Other => {}
            }
            done = futures_util::FutureExt::now_or_never(self.jobs.next()).flatten();
        }
        Ok(())
    }

    async fn look(&mut self) -> Fallible<()> {
        let Claimed { context, .. } = &self.desk.claim;
        self.looked_at = self.desk.now();
        let mut letters = context.client.scribe().load(context.id, i64::MAX).await?.letters;
        letters.retain(|letter| !self.read.contains(&letter.id));
        (self.letters, self.next_look) =
            (Some(letters), tokio::time::Instant::now() + MAIL_INTERVAL);
        Ok(())
    }

    fn over_the_limit(&self) -> Option<Halt> {
        let state = self.desk.state.lock();
        (state.records > MAX_RECORDS || state.bytes > MAX_BYTES)
            .then(|| {
                Halt::Mismatch(format!(
                    "its history has passed the limit of {MAX_RECORDS} records or {} MiB; use `flow.continue_as_new` sooner",
                    MAX_BYTES >> 20
                ))
            })
    }

    fn next_timer(&mut self) -> Option<DateTime<Utc>> {
        let state = self.desk.state.lock();
        while self.run.timers.first().is_some_and(|(_, position)| !is_idle(&state, *position)) {
            self.run.timers.pop_first();
        }
        self.run.timers.first().map(|(at, _)| *at)
    }

    /// Starts what the body has asked for, and records what has come of its waits.
    fn act(&mut self) {
        let desk = self.desk.clone();
        let (mut state, now) = (desk.state.lock(), desk.now());
        self.steps
            .iter()
            .filter(|(at, _)| !state.commands.contains_key(at))
            .for_each(|(_, step)| step.abort());

        if state.cancelled && !std::mem::replace(&mut self.run.swept, true) {
            let open: Vec<_> = state.awaited.iter().copied().collect();
            state.fresh.extend(open);
        }
        while self.steps.len() < MAX_STEPS
            && let Some(position) = state.fresh.pop_front()
        {
            self.begin(&mut state, position, now);
        }
        // What comes from outside is recorded only when the body has seen all that came before. So
        // a signal is never given to a wait that an earlier result is about to make it drop.
        let settled =
            !self.writing && state.outbox.iter().all(|it| !matches!(it.fact, Fact::Ended(_)));
        if settled && desk.pen.try_lock().is_ok() {
            self.receive(&mut state, now);
        }
    }

    async fn halt(mut self, halt: Halt) -> Fallible<Report> {
        // A write that is under way must be allowed to end, but steps are of no more use.
        self.steps.values().for_each(AbortHandle::abort);
        if matches!(halt, Halt::Mismatch(_) | Halt::Ended(Report::Failed(Cause::Panic, _))) {
            // What the wrong code was given must not bind the right one.
            self.desk.state.lock().outbox.retain(|record| !matches!(record.fact, Fact::Value(_)));
        }
        while let Some(job) = self.jobs.next().await {
            job?;
        }
        let desk = &self.desk;
        let report = match halt {
            Halt::Mismatch(reason) => {
                return Ok(Report::Suspended(Suspension::parked(reason, desk.now())));
            }
            Halt::Ended(report @ Report::Failed(Cause::Panic, _)) => return Ok(report),
            Halt::Ended(report) => {
                desk.write().await?;
                desk.cancel(desk.open_children()).await?;
                report
            }
            Halt::Continued(json) => {
                desk.write().await?;
                desk.cancel(desk.open_children()).await?;
                desk.begin_generation(json).await?;
                Report::Suspended(Suspension {
                    until: desk.now(),
                    reason: "its next generation".into(),
                    unread: Some(0),
                })
            }
        };
        Ok(report)
    }
}

/// Whether the code awaits a command that nothing is being done about.
fn is_idle(state: &RunState<'_>, position: u32) -> bool {
    state.awaited.contains(&position) && state.commands.get(&position).is_some_and(|it| !it.busy)
}
