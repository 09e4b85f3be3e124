//! Tallies: counted in memory as attempts start and end, and added to their table now and then.
//!
//! The same figures from `attempts` would need an index by time, which every job would pay for. A
//! process that dies loses its last few seconds here, and nothing but charts depends on them.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::column::Row;
use super::leases::Member;
use super::settle::Settlement;
use super::sql::{sql, table};
use super::{Store, Tx};
use crate::engine;
use crate::error::Fallible;
use crate::rules::lifecycle::{Cause, State};
use crate::rules::tally::{Period, Tally};
use crate::sync::Lock;
use crate::word::Word;

const SAVE_AFTER: Duration = Duration::from_secs(5);

/// A process that is ending does not wait longer for a database that is locked or gone.
const LAST_SAVE: Duration = Duration::from_secs(1);

/// By lane, and minute since the epoch.
type Counts = BTreeMap<(i64, i64), Tally>;

#[derive(Default)]
pub(super) struct Unsaved {
    counts: Lock<Counts>,
    saving: tokio::sync::Mutex<()>,
}

fn tally_at(counts: &mut Counts, lane: i64, time: DateTime<Utc>) -> &mut Tally {
    counts.entry((lane, time.timestamp().div_euclid(60))).or_default()
}

impl Store {
    /// Counts claims on queued operations, each with its lane.
    pub(crate) fn count_starts(
        &self,
        at: DateTime<Utc>,
        claims: impl Iterator<Item = (i64, Member)>,
    ) {
        self.count(|counts| {
            for (lane, member) in claims {
                let due_at = member.due_at.map_or(at, |due_at| due_at.min(at));
                let wait = (at - due_at).to_std().unwrap_or_default();
                tally_at(counts, lane, due_at).fell_due += 1;
                let start =
                    Tally { started: 1, waited: wait, longest_wait: wait, ..Tally::default() };
                tally_at(counts, lane, at).add(&start);
            }
        });
    }

    /// Counts attempts whose end has been committed.
    pub(crate) fn count_ends<'a>(&self, settled: impl Iterator<Item = &'a Settlement>) {
        self.count(|counts| {
            for Settlement { track, attempt, .. } in settled {
                let tally = tally_at(counts, track.abs(), attempt.finished_at);
                match attempt.state {
                    State::Completed => tally.completed += 1,
                    State::Failed | State::Rejected | State::DeadLettered => tally.failed += 1,
                    State::RetryScheduled if attempt.cause().is_some_and(Cause::spends_attempt) => {
                        tally.retried += 1;
                    }
                    _ => {}
                }
            }
        });
    }

    fn count(&self, add: impl FnOnce(&mut Counts)) {
        let mut counts = self.shared.tallies.counts.lock();
        let was_empty = counts.is_empty();
        add(&mut counts);
        if was_empty && !counts.is_empty() {
            let store = self.clone();
            let _ = engine::spawn(async move {
                tokio::time::sleep(SAVE_AFTER).await;
                store.save_tallies().await;
            });
        }
    }

    pub(super) async fn save_last_tallies(&self) {
        let _ = tokio::time::timeout(LAST_SAVE, self.save_tallies()).await;
    }

    /// A save that fails is not repeated, because it may have been committed.
    async fn save_tallies(&self) {
        let _saving = self.shared.tallies.saving.lock().await;
        let counts = std::mem::take(&mut *self.shared.tallies.counts.lock());
        if counts.is_empty() {
            return;
        }
        let save = async {
            let mut tx = self.write().await?;
            tx.add_tallies(&counts).await?;
            tx.commit().await
        };
        if let Err(error) = save.await {
            tracing::debug!(target: "blackops", "the charts will miss some attempts: {error}");
        }
    }
}

impl Tx<'_> {
    async fn add_tallies(&mut self, counts: &Counts) -> Fallible<()> {
        let lanes = self.lanes(counts.keys().map(|(lane, _)| *lane)).await?;
        // In one order, so that two processes cannot deadlock.
        let mut sums = BTreeMap::<_, Tally>::new();
        for ((lane, minute), tally) in counts {
            let time = DateTime::from_timestamp(minute * 60, 0);
            let Some((lane, time)) = lanes.get(lane).zip(time) else { continue };
            for period in Period::ALL.iter().filter(|it| time >= it.start(self.now())) {
                sums.entry((*period, period.floor(time), &lane.queue)).or_default().add(tally);
            }
        }
        let rows = table(&sums)
            .column("period", |((period, ..), _)| *period)
            .column("at", |((_, at, _), _)| *at)
            .column("queue", |((.., queue), _)| *queue)
            .column("completed", |(_, it)| it.completed as usize)
            .column("retried", |(_, it)| it.retried as usize)
            .column("failed", |(_, it)| it.failed as usize)
            .column("started", |(_, it)| it.started as usize)
            .column("fell_due", |(_, it)| it.fell_due as usize)
            .column("waited_ms", |(_, it)| it.waited)
            .column("longest_wait_ms", |(_, it)| it.longest_wait);
        let add = sql(
            "INSERT INTO blackops.tallies AS t (namespace, period, at, queue, completed, retried, failed,
                                                started, fell_due, waited_ms, longest_wait_ms)
             SELECT ?, r.* FROM ? r WHERE true ON CONFLICT (namespace, period, at, queue) DO UPDATE SET
                 completed = t.completed + excluded.completed, retried = t.retried + excluded.retried,
                 failed = t.failed + excluded.failed, started = t.started + excluded.started,
                 fell_due = t.fell_due + excluded.fell_due, waited_ms = t.waited_ms + excluded.waited_ms,
                 longest_wait_ms = {greatest}[max](t.longest_wait_ms, excluded.longest_wait_ms)",
        );
        self.execute(add.bind(self.namespace()).table(rows)).await?;

        // Well behind any row that another process may be adding to.
        let old = Period::ALL.iter().map(|period| {
            sql("DELETE FROM blackops.tallies WHERE namespace = ? AND period = ? AND at < ?")
                .bind(self.namespace())
                .bind(*period)
                .bind(self.now() - period.length() * 2)
        });
        self.execute_all(old.collect()).await
    }

    /// Every step of a period, oldest first: for one queue, or for all operations.
    pub(crate) async fn tallies(
        &mut self,
        period: Period,
        queue: Option<&str>,
    ) -> Fallible<BTreeMap<DateTime<Utc>, Tally>> {
        let select = sql(
            "SELECT at, completed, retried, failed, started, fell_due, waited_ms, longest_wait_ms
             FROM blackops.tallies WHERE namespace = ? AND period = ? AND at >= ? AND queue = coalesce(?, queue)",
        );
        let select = select.bind(self.namespace()).bind(period).bind(period.start(self.now()));
        let read = |row: &mut Row| {
            let at: DateTime<Utc> = row.get()?;
            let tally = Tally {
                completed: row.get()?,
                retried: row.get()?,
                failed: row.get()?,
                started: row.get()?,
                fell_due: row.get()?,
                waited: row.get()?,
                longest_wait: row.get()?,
            };
            Ok((at, tally))
        };
        let mut steps: BTreeMap<_, _> =
            period.steps(self.now()).map(|at| (at, Tally::default())).collect();
        for (at, tally) in self.fetch(select.bind(queue), read).await? {
            steps.entry(at).and_modify(|step| step.add(&tally));
        }
        Ok(steps)
    }

    /// How many of the operations that wait in `lanes` fell due in each minute. Those from before
    /// `start` count towards it.
    pub(crate) async fn due_by_minute(
        &mut self,
        lanes: &[i64],
        start: DateTime<Utc>,
    ) -> Fallible<Vec<(DateTime<Utc>, u64)>> {
        let due = sql(
            "SELECT {date_trunc('minute', greatest(due_at, }[substr(max(due_at, ]?{))}[), 1, 16) || ':00Z'], count(*)
             FROM (SELECT due_at FROM blackops.ready WHERE lane IN ? AND due_at <= ? UNION ALL
                   SELECT due_at FROM blackops.tickets WHERE state = 'parked' AND abs(lane) IN ? AND due_at <= ?) w
             GROUP BY 1",
        );
        let due = due.bind(start).list(lanes.iter().flat_map(|lane| [*lane, -lane])).now();
        self.fetch(due.list(lanes.iter().copied()).now(), |row| Ok((row.get()?, row.get()?))).await
    }
}
