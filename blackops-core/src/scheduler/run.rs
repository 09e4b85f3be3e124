//! One run of the scheduler.
//!
//! Every schedule moves at its own pace: first what it had left over, then its evaluation, then
//! its new occurrence. Those that reach a step together share its transaction.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio_util::sync::CancellationToken;

use super::ScheduleReport;
use super::admission::{self, Checked, Fate};
use super::evaluate::Evaluator;
use super::plan::policy_of;
use super::resume::{Leftover, Recovered, died_admitting, next_in_line, recover};
use super::tick::Tally;
use crate::app::entry::Entry;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::{Cause, Report, State, Strategy};
use crate::rules::policy::Overlap;
use crate::rules::retry::RetryPolicy;
use crate::runner::{Ended, Runner};
use crate::runtime::Runtime;
use crate::store::operations::Stored;
use crate::store::pending::Pending;
use crate::task::Timing;

/// How long a finished step waits for others to share its transaction.
const LINGER: Duration = Duration::from_millis(20);

/// What a run is for.
pub(super) enum Scope {
    /// Every schedule: its leftovers, and its slots that are due.
    All,
    /// These claims of one schedule, which an operator has made.
    Claims(Vec<Pending>),
    /// What earlier runs left of one schedule.
    Leftovers(String),
}

struct Run {
    runtime: Runtime,
    timing: Timing,
    runner: Runner,
    report: ScheduleReport,
    tally: Tally,
    /// Told once everything that was due has been admitted. Inline handlers may still be running.
    dispatched: Option<oneshot::Sender<()>>,
    /// The one schedule that this run is for.
    only: Option<String>,
    evaluator: Evaluator,
    /// Schedules to evaluate once this run is done with the operation that they had left over.
    resuming: HashMap<OperationId, String>,
    /// The types of the inline operations that it has started or put in line.
    inline: HashMap<OperationId, &'static str>,
    /// Types of which an operation may have been given its turn.
    turns: HashSet<&'static str>,
    suspects: VecDeque<Leftover>,
    checking: FuturesUnordered<BoxFuture<'static, Checked>>,
    checked: Vec<Checked>,
    /// The occurrences in `checking` and `checked`.
    admitting: HashSet<OperationId>,
    /// The suspect that is being checked, and its right to run.
    quarantine: Option<(OperationId, OwnedSemaphorePermit)>,
}

pub(super) async fn run(
    runtime: Runtime,
    timing: Timing,
    stop: CancellationToken,
    scope: Scope,
    tally: Tally,
    dispatched: Option<oneshot::Sender<()>>,
) -> Fallible<ScheduleReport> {
    let mut run = Run {
        runner: Runner::new(runtime.clone(), timing, stop),
        evaluator: Evaluator::new(runtime.clone(), tally.clone()),
        runtime,
        timing,
        report: ScheduleReport::default(),
        tally,
        dispatched,
        only: None,
        resuming: HashMap::new(),
        inline: HashMap::new(),
        turns: HashSet::new(),
        suspects: VecDeque::new(),
        checking: FuturesUnordered::new(),
        checked: Vec::new(),
        admitting: HashSet::new(),
        quarantine: None,
    };
    let result = run.work(scope).await;
    // After a stop or a failure, handlers that have started still get their results recorded.
    while run.runner.occupied() > 0 {
        if !run.runner.has_finished() {
            run.runner.changed().await;
        }
        run.settle().await?;
    }
    result.map(|()| run.report)
}

impl Run {
    async fn work(&mut self, scope: Scope) -> Fallible<()> {
        match scope {
            Scope::All => self.begin().await?,
            Scope::Claims(claims) => {
                self.only = claims.first().map(|claim| claim.schedule.clone());
                self.check_all(claims)?;
            }
            Scope::Leftovers(name) => {
                let runtime = self.runtime.clone();
                let tx = runtime.store().read().await?;
                let left = recover(&runtime, tx, self.timing.lease, Some(&name)).await?;
                self.only = Some(name);
                self.take_up(left.leftovers).await?;
            }
        }
        while !self.runner.is_stopping() {
            if !self.turns.is_empty() {
                let types = std::mem::take(&mut self.turns).into_iter();
                let next = next_in_line(&self.runtime, types, self.only.as_deref()).await?;
                self.resume(next, None).await?;
            }
            if self.evaluator.is_behind() {
                let claims = self.evaluator.step(&mut self.report).await?;
                self.check_all(claims)?;
            }
            let idle = self.admitting.is_empty() && !self.evaluator.is_behind();
            if let Some(dispatched) = self.dispatched.take_if(|_| idle) {
                let _ = dispatched.send(());
            }
            let quarantine = self.runtime.0.quarantine.clone();
            let (is_done, looks_again) = (self.is_done(), self.evaluator.look_again_at.is_some());
            let has_more = self.evaluator.is_behind() || !self.turns.is_empty();
            tokio::select! {
                biased;
                Some(checked) = self.checking.next() => {
                    self.checked.push(checked);
                    self.admit().await?;
                }
                Ok(permit) = quarantine.acquire_owned(), if !self.suspects.is_empty() => {
                    self.resume_suspect(permit).await?;
                }
                () = self.runner.changed(), if !is_done => self.settle().await?,
                () = self.evaluator.look_again(), if looks_again => {}
                () = std::future::ready(()), if has_more => {}
                else => break,
            }
        }
        self.let_go().await
    }

    /// Gives up the admissions that a stop cut short. Left held, they would count as deaths.
    async fn let_go(&mut self) -> Fallible<()> {
        if self.admitting.is_empty() {
            return Ok(());
        }
        self.checking.clear();
        let mut tx = self.runtime.store().write().await?;
        let claimed = tx.lock_claimed(self.admitting.drain().collect()).await?;
        tx.let_go(claimed.into_keys().collect()).await?;
        tx.commit().await
    }

    fn is_done(&self) -> bool {
        self.runner.occupied() == 0 && self.checking.is_empty() && self.suspects.is_empty()
    }

    /// Reads where everything stands. Nothing is written before the configuration is known good.
    async fn begin(&mut self) -> Fallible<()> {
        let runtime = self.runtime.clone();
        let mut tx = runtime.store().read().await?;
        self.evaluator.begin(&mut tx, &mut self.report).await?;
        let Recovered { leftovers: left, given_up } =
            recover(&runtime, tx, self.timing.lease, None).await?;
        self.report.failed += given_up;
        self.tally.failed(given_up);

        // Only `skip` would lose a slot to the leftover. Under the others, a slot that waited to be
        // evaluated could be overtaken.
        let skips = |it: &&Leftover| {
            policy_of(&it.pending.schedule, &it.entry).is_none_or(|it| it.overlap == Overlap::Skip)
        };
        let left_by: HashMap<_, _> =
            left.iter().filter(skips).map(|it| (&it.pending.schedule, it.pending.id)).collect();
        self.resuming = left_by.into_iter().map(|(name, id)| (id, name.clone())).collect();
        self.evaluator.hold(self.resuming.values().cloned());
        self.take_up(left).await
    }

    async fn take_up(&mut self, left: Vec<Leftover>) -> Fallible<()> {
        let (suspects, others): (Vec<_>, Vec<_>) = left.into_iter().partition(|it| it.suspect);
        self.suspects = suspects.into();
        self.resume(others, None).await
    }

    fn check_all(&mut self, claims: Vec<Pending>) -> Fallible<()> {
        for claim in claims {
            let entry = self.runtime.registry().find(&claim.operation_type)?.clone();
            self.check(claim, entry);
        }
        Ok(())
    }

    fn note_inline(&mut self, id: OperationId, entry: &Entry) {
        if entry.definition.strategy == Strategy::Inline {
            self.inline.insert(id, entry.definition.name);
        }
    }

    fn check(&mut self, pending: Pending, entry: Arc<Entry>) {
        self.note_inline(pending.id, &entry);
        self.admitting.insert(pending.id);
        self.checking.push(Box::pin(admission::check(self.runtime.clone(), pending, entry)));
    }

    /// Starts again the inline operations among `leftovers`, and the admission of the rest.
    async fn resume(
        &mut self,
        leftovers: Vec<Leftover>,
        permit: Option<OwnedSemaphorePermit>,
    ) -> Fallible<()> {
        let (waiting, claimed): (Vec<_>, Vec<_>) =
            leftovers.into_iter().partition(|it| it.place.is_some());
        let put_down = claimed.iter().filter(|it| it.pending.held_at.is_none());
        let put_down: Vec<_> = put_down.map(|it| it.pending.id).collect();
        if !waiting.is_empty() || !put_down.is_empty() {
            waiting.iter().for_each(|it| self.note_inline(it.pending.id, &it.entry));
            let runtime = self.runtime.clone();
            let mut tx = runtime.store().write().await?;
            let put_down = tx.lock_claimed(put_down).await?;
            tx.take_up(put_down.into_keys().collect(), 0).await?;
            let taken = tx.take_all(waiting.iter().filter_map(|it| it.place).collect()).await?;
            let taken: HashMap<_, _> = taken.iter().map(|it| (it.member.id, it.member)).collect();
            let mut members = Vec::new();
            for id in waiting.iter().map(|it| it.pending.id) {
                match taken.get(&id) {
                    Some(member) => members.push(*member),
                    None => self.release(id),
                }
            }
            let entries: HashMap<_, _> =
                waiting.iter().map(|it| (it.pending.id, &it.entry)).collect();
            let entry = |it: &Stored| entries.get(&it.id).copied().cloned();
            let claim = self.runner.claim(&mut tx, Strategy::Inline, members, entry).await?;
            tx.commit().await?;
            self.runner.start(claim.map(|claim| claim.quarantined(permit)));
        }
        for Leftover { pending, entry, .. } in claimed {
            self.check(pending, entry);
        }
        Ok(())
    }

    async fn resume_suspect(&mut self, permit: OwnedSemaphorePermit) -> Fallible<()> {
        let Some(suspect) = self.suspects.pop_front() else { return Ok(()) };
        if suspect.place.is_some() {
            return self.resume(vec![suspect], Some(permit)).await;
        }

        // The death is counted before the application's code gets the chance to cause another.
        let (runtime, id) = (self.runtime.clone(), suspect.pending.id);
        let mut tx = runtime.store().write().await?;
        let pending = tx.lock_claimed(vec![id]).await?.remove(&id);
        let pending = pending.filter(|it| died_admitting(it, tx.now(), self.timing.lease));
        let pending = pending.map(|it| Pending { value: suspect.pending.value, ..it });
        tx.take_up(pending.iter().map(|it| it.id).collect(), 1).await?;
        tx.commit().await?;
        match pending {
            None => self.release(id),
            Some(pending) if pending.deaths + 1 >= RetryPolicy::inline(true).max_attempts => {
                let lost = Report::Failed(Cause::Lost, None);
                self.checked.push(admission::refused(&runtime, &pending, &suspect.entry, lost));
                self.admit().await?;
            }
            Some(pending) => {
                self.quarantine = Some((id, permit));
                self.check(pending, suspect.entry);
            }
        }
        Ok(())
    }

    async fn admit(&mut self) -> Fallible<()> {
        let others = async {
            while let Some(checked) = self.checking.next().await {
                self.checked.push(checked);
            }
        };
        let _ = tokio::time::timeout(LINGER, others).await;

        let checked = std::mem::take(&mut self.checked);
        let quarantine = self.quarantine.take_if(|(id, _)| checked.iter().any(|it| it.id() == *id));
        for (id, fate) in
            admission::record(&self.runtime, &mut self.runner, &self.tally, checked, quarantine)
                .await?
        {
            self.admitting.remove(&id);
            self.report.accepted +=
                u64::from(matches!(fate, Fate::Queued | Fate::InLine(Strategy::Deferred)));
            self.report.failed += u64::from(fate == Fate::Failed);
            if fate != Fate::Started {
                self.release(id);
            }
        }
        Ok(())
    }

    async fn settle(&mut self) -> Fallible<()> {
        self.runner.linger(LINGER).await;
        for Ended { id, attempt } in self.runner.flush().await? {
            let completed = attempt.is_some_and(|attempt| attempt.state == State::Completed);
            self.report.accepted += u64::from(completed);
            self.report.failed += u64::from(!completed);
            self.release(id);
        }
        Ok(())
    }

    /// This run is done with an operation, so its schedule can move on.
    fn release(&mut self, id: OperationId) {
        self.turns.extend(self.inline.remove(&id));
        if let Some(name) = self.resuming.remove(&id) {
            self.evaluator.release(&name);
        }
    }
}
