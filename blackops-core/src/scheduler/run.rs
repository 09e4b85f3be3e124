//! One run of the scheduler.
//!
//! Every schedule moves at its own pace: first what it had left over, then its evaluation, then
//! its new occurrence. Those that reach a step together share its transaction.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::ScheduleReport;
use super::admission::{self, Checked, Fate};
use super::evaluate::{Behind, evaluate};
use super::resume::{Leftover, died_admitting, leftovers};
use crate::app::entry::Entry;
use crate::calendar::floor_to_minute;
use crate::clock::timestamp;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::evaluation::MAX_CURSOR_LEAD;
use crate::rules::lifecycle::{Cause, Report, State, Strategy};
use crate::rules::retry::RetryPolicy;
use crate::runner::{Ended, Runner, recovery};
use crate::runtime::Runtime;
use crate::store::occurrences::Pending;
use crate::task::Timing;

/// How long a finished step waits for others to share its transaction.
const LINGER: Duration = Duration::from_millis(20);

struct Run {
    runtime: Runtime,
    timing: Timing,
    runner: Runner,
    minute: DateTime<Utc>,
    report: ScheduleReport,
    behind: Vec<Behind>,
    /// Schedules to evaluate once this run is done with the operation that they had left over.
    resuming: HashMap<OperationId, Behind>,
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
) -> Fallible<ScheduleReport> {
    let mut run = Run {
        runner: Runner::new(runtime.clone(), timing, stop),
        runtime,
        timing,
        minute: DateTime::UNIX_EPOCH,
        report: ScheduleReport::default(),
        behind: Vec::new(),
        resuming: HashMap::new(),
        suspects: VecDeque::new(),
        checking: FuturesUnordered::new(),
        checked: Vec::new(),
        admitting: HashSet::new(),
        quarantine: None,
    };
    let result = run.work().await;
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
    async fn work(&mut self) -> Fallible<()> {
        self.begin().await?;
        while !self.runner.is_stopping() {
            if !self.behind.is_empty() {
                let store = self.runtime.store();
                for claim in
                    evaluate(store, self.minute, &mut self.behind, &mut self.report).await?
                {
                    let entry = self.runtime.registry().find(&claim.operation_type)?.clone();
                    self.check(claim, entry);
                }
            }
            let quarantine = self.runtime.0.quarantine.clone();
            tokio::select! {
                biased;
                Some(checked) = self.checking.next() => {
                    self.checked.push(checked);
                    self.admit().await?;
                }
                Ok(permit) = quarantine.acquire_owned(), if !self.suspects.is_empty() => {
                    self.resume_suspect(permit).await?;
                }
                () = self.runner.changed(), if !self.is_done() => self.settle().await?,
                () = std::future::ready(()), if !self.behind.is_empty() => {}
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
        let schedules = runtime.registry().schedules();
        let names: Vec<_> = schedules.iter().map(|(schedule, _)| schedule.name).collect();
        self.report.evaluated = names.len() as u64;

        let mut tx = runtime.store().read().await?;
        self.minute = floor_to_minute(tx.now());
        let mut left = leftovers(&runtime, &mut tx, self.timing.lease).await?;
        let cursors = tx.cursors(&names).await?;
        let abandoned = recovery::abandoned(&runtime, &mut tx).await?;
        tx.commit().await?;

        if !abandoned.is_empty() {
            let lost = recovery::recover(runtime.clone(), abandoned).await?;
            let given_up =
                lost.iter().filter(|it| it.scheduled && it.attempt.state == State::Failed);
            self.report.failed += given_up.count() as u64;
            let mut tx = runtime.store().read().await?;
            left = leftovers(&runtime, &mut tx, self.timing.lease).await?;
            tx.commit().await?;
        }

        let left_by: HashMap<_, _> =
            left.iter().map(|it| (it.pending.schedule.as_str(), it.pending.id)).collect();
        for (schedule, entry) in schedules {
            let behind = Behind::new(schedule, entry.clone());
            match (cursors.get(schedule.name), left_by.get(schedule.name)) {
                (Some(cursor), _) if *cursor > self.minute + MAX_CURSOR_LEAD => {
                    tracing::error!(
                        target: "blackops",
                        "the schedule `{0}` cannot run: its cursor is in the future, at {1}; if \
                         the clock is right now, run `blackops schedule repair {0}`",
                        schedule.name, timestamp(*cursor)
                    );
                    self.report.failed += 1;
                }
                (Some(cursor), _) if *cursor >= self.minute => {}
                (_, Some(id)) => drop(self.resuming.insert(*id, behind)),
                (_, None) => self.behind.push(behind),
            }
        }

        let (suspects, others): (Vec<_>, Vec<_>) = left.into_iter().partition(|it| it.suspect);
        self.suspects = suspects.into();
        self.resume(others, None).await
    }

    fn check(&mut self, pending: Pending, entry: Arc<Entry>) {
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
            let runtime = self.runtime.clone();
            let mut tx = runtime.store().write().await?;
            let put_down = tx.lock_claimed(put_down).await?;
            tx.take_up(put_down.into_keys().collect(), 0).await?;
            let mut members = Vec::new();
            for place in waiting.iter().filter_map(|it| it.place) {
                match tx.take_at(place).await? {
                    Some(taken) => members.push(taken.member),
                    None => self.release(place.id),
                }
            }
            let entries: HashMap<_, _> =
                waiting.iter().map(|it| (it.pending.id, &it.entry)).collect();
            let entry =
                |it: &crate::store::operations::Stored| entries.get(&it.id).copied().cloned();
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
            admission::record(&self.runtime, &mut self.runner, checked, quarantine).await?
        {
            self.admitting.remove(&id);
            self.report.accepted += u64::from(fate == Fate::Queued);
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

    /// This run is done with a leftover, so its schedule can be evaluated.
    fn release(&mut self, id: OperationId) {
        self.behind.extend(self.resuming.remove(&id));
    }
}
