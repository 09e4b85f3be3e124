//! Purging history, in small transactions.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use super::Headway;
use crate::client::Client;
use crate::context::{Origin, ScheduleContext, SlotSource};
use crate::duration::MAX_DURATION;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::rules::lifecycle::State;
use crate::service::{CallId, CallStatus};
use crate::store::operations::Values;
use crate::store::search::Receipt;
use crate::store::{Store, Tx};

const BATCH: usize = 1000;

/// How long history is kept, counted from an operation's end. What has no period is kept for ever.
///
/// An operation is also kept while an idempotency key names it, or an unfinished operation has it
/// as its cause or root, or it was backfilled and no scheduler has come to its slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Retention {
    completed: Option<Duration>,
    failed: Option<Duration>,
    keys: Option<Duration>,
}

impl Retention {
    /// Keeps everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// The period for completed operations, their occurrences and calls, and for skipped slots.
    pub fn completed(self, period: Duration) -> Self {
        Self { completed: Some(period.min(MAX_DURATION)), ..self }
    }

    /// The period for rejected, failed, dead-lettered and cancelled operations and calls.
    pub fn failed(self, period: Duration) -> Self {
        Self { failed: Some(period.min(MAX_DURATION)), ..self }
    }

    /// The period for idempotency keys, after which a key can start a new operation.
    pub fn keys(self, period: Duration) -> Self {
        Self { keys: Some(period.min(MAX_DURATION)), ..self }
    }

    pub(crate) fn purges_completed(&self) -> bool {
        self.completed.is_some()
    }
}

/// What a purge deleted, or would delete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Purged {
    /// Operations, each with its journal and its occurrence.
    pub operations: u64,
    /// Idempotency keys.
    pub keys: u64,
    /// Skipped slots.
    pub skips: u64,
    /// Service calls that this namespace made, each with its idempotency key.
    pub calls: u64,
}

impl Client {
    /// Deletes what `retention` no longer keeps. With `dry_run` it only counts. It is safe beside
    /// workers and other purges, and safe to drop part of the way through.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn purge(&self, retention: Retention, dry_run: bool) -> Result<Purged, RuntimeError> {
        purge_watched(self, retention, dry_run, |_| {}).await
    }

    /// Whether a purge `ago` would have deleted any of the oldest operations.
    pub(crate) async fn is_purge_overdue(
        &self,
        retention: Retention,
        ago: TimeDelta,
    ) -> Fallible<bool> {
        let look = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let (now, purged) = (tx.now() - ago, Purged::default());
            let purge = Purge { store: store.clone(), retention, dry_run: true, now, purged };
            let oldest = tx.receipts_after(OperationId::MIN, 10 * BATCH).await?;
            let (_, expired) = purge.expired(&mut tx, oldest).await?;
            tx.commit().await.map(|()| !expired.is_empty())
        });
        look.await
    }
}

/// Tells `watch` how far it has come.
pub async fn purge_watched(
    client: &Client,
    retention: Retention,
    dry_run: bool,
    watch: impl Fn(Headway) + Send + Sync + 'static,
) -> Fallible<Purged> {
    let purge = client.store().run(|store| async move {
        let tx = store.read().await?;
        let now = tx.now();
        tx.commit().await?;
        let mut purge = Purge { store, retention, dry_run, now, purged: Purged::default() };
        purge.operations(&watch).await?;
        purge.skips(&watch).await?;
        purge.calls().await?;
        purge.gates().await?;
        Ok(purge.purged)
    });
    purge.await
}

struct Purge {
    store: Store,
    retention: Retention,
    dry_run: bool,
    now: DateTime<Utc>,
    purged: Purged,
}

impl Purge {
    fn is_past(&self, period: Option<Duration>, time: DateTime<Utc>) -> bool {
        period.is_some_and(|period| time + period <= self.now)
    }

    /// Walks from the oldest operation until a whole batch is too young for any period.
    async fn operations(&mut self, watch: &(impl Fn(Headway) + Sync)) -> Fallible<()> {
        let Retention { completed, failed, keys } = self.retention;
        let shortest = [completed, failed, keys].into_iter().flatten().min();
        let (store, mut after) = (self.store.clone(), OperationId::MIN);
        let (end, mut start) = (self.now - shortest.unwrap_or_default(), None);
        loop {
            let mut tx = store.read().await?;
            let mut receipts = tx.receipts_after(after, BATCH).await?;
            after = receipts.last().map_or(after, |last| last.id);
            receipts.retain(|receipt| self.is_past(shortest, receipt.received_at));
            let (Some(first), Some(last)) = (receipts.first(), receipts.last()) else {
                return tx.commit().await;
            };
            // Counting first would take as long as purging, so the share is one of time.
            let start = *start.get_or_insert(first.received_at);
            let share = (last.received_at - start).as_seconds_f64()
                / (end - start).as_seconds_f64().max(f64::EPSILON);
            let (keys, operations) = self.expired(&mut tx, receipts).await?;
            tx.commit().await?;

            self.purged.keys += keys.len() as u64;
            if self.dry_run {
                self.purged.operations += operations.len() as u64;
            } else if !keys.is_empty() || !operations.is_empty() {
                self.purged.operations += delete(&store, keys, operations).await?;
            }
            watch(Headway { done: self.purged.operations, share: share.clamp(0.0, 1.0) });
        }
    }

    /// The operations whose keys may go, and those that may go themselves.
    async fn expired(
        &self,
        tx: &mut Tx<'_>,
        mut receipts: Vec<Receipt>,
    ) -> Fallible<(Vec<OperationId>, Vec<Receipt>)> {
        let ours = tx
            .lanes(receipts.iter().map(|receipt| receipt.lane).collect::<Vec<_>>().into_iter())
            .await?;
        receipts.retain(|receipt| ours.contains_key(&receipt.lane));
        let ids: Vec<_> = receipts.iter().map(|receipt| receipt.id).collect();
        let (keyed, needed) = (tx.keyed(&ids).await?, tx.needed_by_descendants(&ids).await?);
        let ends = tx.last_attempts(ids, Values::Without).await?;

        let mut keys = Vec::new();
        receipts.retain(|receipt| {
            let Some(end) = ends.get(&receipt.id).filter(|end| end.state.has_ended()) else {
                return false;
            };
            if keyed.contains(&receipt.id) {
                if !self.is_past(self.retention.keys, end.finished_at) {
                    return false;
                }
                keys.push(receipt.id);
            }
            let period = if end.state == State::Completed {
                self.retention.completed
            } else {
                self.retention.failed
            };
            self.is_past(period, end.finished_at) && !needed.contains(&receipt.id)
        });
        // Until the cursor has passed a slot, only its occurrence keeps it from running again.
        let mut slots: Vec<_> =
            receipts.iter().filter_map(|it| Some((it.id, slot_of(it)?))).collect();
        slots.retain(|(_, slot)| slot.source() != SlotSource::Trigger);
        let names: Vec<_> = slots.iter().map(|(_, slot)| slot.name()).collect();
        let cursors = tx.cursors(&names, Values::Without).await?;
        slots.retain(|(_, slot)| {
            cursors.get(slot.name()).is_some_and(|it| it.at < slot.scheduled_at())
        });
        receipts.retain(|receipt| slots.iter().all(|(id, _)| *id != receipt.id));
        Ok((keys, receipts))
    }

    /// A call is its caller's record, and is kept until the runs that had a part in it have ended.
    async fn calls(&mut self) -> Fallible<()> {
        let Retention { completed, failed, keys } = self.retention;
        let (store, mut after) = (self.store.clone(), CallId(OperationId::MIN));
        loop {
            let mut tx = store.read().await?;
            let mut calls = tx.calls_after(after, BATCH).await?;
            after = calls.first().map_or(after, |newest| newest.answer.id);
            calls.retain(|call| {
                [completed, failed].iter().any(|it| self.is_past(*it, call.requested_at))
            });
            if calls.is_empty() {
                return tx.commit().await;
            }
            calls.retain(|call| {
                let period =
                    if call.answer.status == CallStatus::Completed { completed } else { failed };
                let expired =
                    |at| self.is_past(period, at) && (!call.keyed || self.is_past(keys, at));
                call.caller_namespace == store.namespace() && call.ended_at.is_some_and(expired)
            });
            let mut ids: Vec<_> = calls.iter().map(|call| call.answer.id).collect();
            let needed = tx.needed_by_callers(&ids).await?;
            tx.commit().await?;
            ids.retain(|id| !needed.contains(id));
            if self.dry_run || ids.is_empty() {
                self.purged.calls += ids.len() as u64;
                continue;
            }
            let mut tx = store.write().await?;
            self.purged.calls += tx.delete_calls(ids).await? as u64;
            tx.commit().await?;
        }
    }

    async fn skips(&mut self, watch: &(impl Fn(Headway) + Sync)) -> Fallible<()> {
        let Some(period) = self.retention.completed else { return Ok(()) };
        let (mut names, mut last) = (Vec::new(), Some(String::new()));
        while let Some(after) = last {
            let mut tx = self.store.read().await?;
            let page = tx.schedules_after(&after, self.now - period, BATCH).await?;
            tx.commit().await?;
            last = page.last().map(|(name, _)| name.clone());
            names
                .extend(page.into_iter().filter_map(|(name, has_skips)| has_skips.then_some(name)));
        }
        for name in names {
            let mut after = DateTime::UNIX_EPOCH;
            loop {
                let mut tx = self.store.read().await?;
                let slots = tx.old_skips(&name, after, self.now - period, BATCH).await?;
                tx.commit().await?;
                let Some(last) = slots.last() else { break };
                after = *last;
                self.purged.skips += slots.len() as u64;
                if !self.dry_run {
                    let mut tx = self.store.write().await?;
                    tx.delete_skips(&name, slots).await?;
                    tx.commit().await?;
                }
                watch(Headway { done: self.purged.operations + self.purged.skips, share: 1.0 });
            }
        }
        Ok(())
    }

    /// A rate's counters are no history, so they go with or without a policy once they have run out.
    async fn gates(&self) -> Fallible<()> {
        let mut after = (!self.dry_run).then_some(0);
        while let Some(start) = after {
            let mut tx = self.store.write().await?;
            let stale = tx.lock_stale_gates(start, BATCH).await?;
            after = stale.last().copied();
            tx.drop_idle_gates(stale).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

/// A retry has the slot too, but the occurrence belongs to the first operation.
fn slot_of(receipt: &Receipt) -> Option<ScheduleContext> {
    let origin = Origin::decode(receipt.origin.as_deref()).ok()?;
    origin.schedule.filter(|_| origin.causation_id.is_none())
}

async fn delete(store: &Store, keys: Vec<OperationId>, operations: Vec<Receipt>) -> Fallible<u64> {
    let mut tx = store.write().await?;
    // A retry may have begun to refer to one since it was looked at.
    let mut ids = tx.lock_operations(operations.iter().map(|it| it.id).collect()).await?;
    let needed = tx.needed_by_descendants(&ids).await?;
    ids.retain(|id| !needed.contains(id));
    let doomed = operations.iter().filter(|it| ids.binary_search(&it.id).is_ok());
    let slots: Vec<_> = doomed.filter_map(slot_of).collect();
    tx.delete_keys_of(keys).await?;
    tx.delete_operations(&ids, &slots).await?;
    tx.commit().await?;
    Ok(ids.len() as u64)
}
