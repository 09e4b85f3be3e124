//! Records finished attempts, behind the fence.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::Runner;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::progress::Progress;
use crate::store::Tx;
use crate::store::settle::Attempt;

/// Keeps one statement far below the size that either store refuses.
const MAX_BATCH_BYTES: usize = 32 << 20;

/// For each of the first finished attempts, whether a transaction puts its result on record.
#[must_use]
pub(crate) struct Recorded(Vec<bool>);

impl Recorded {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

pub(crate) struct Ended {
    pub id: OperationId,
    /// `None` if the lease was lost first, so that the operation is another process's now.
    pub attempt: Option<Attempt>,
}

impl Runner {
    /// Writes the results so far. Call [`committed`](Self::committed) after the commit.
    pub(crate) async fn settle(&mut self, tx: &mut Tx<'_>) -> Fallible<Recorded> {
        let mut bytes = 0;
        let fits = self.finished.iter().take_while(|it| {
            let before = bytes;
            bytes += it.settlement.attempt.detail.as_ref().map_or(0, String::len);
            before < MAX_BATCH_BYTES
        });
        let count = fits.count();
        let batch = &mut self.finished[..count];
        let mut counts = HashMap::<Uuid, usize>::new();
        for run in batch.chunk_by(|a, b| a.lease == b.lease) {
            *counts.entry(run[0].lease).or_default() += run.len();
        }

        let in_doubt = self.in_doubt;
        self.in_doubt |= count > 0;
        let live = tx.fence(counts.keys().copied()).await?;
        tx.reconsider(batch.iter_mut().map(|it| &mut it.settlement).collect()).await?;
        let doubted = batch.iter().filter(|_| in_doubt).map(|it| it.settlement.id);
        let on_record = tx.settled(doubted.collect()).await?;

        let mut fresh = Vec::with_capacity(batch.len());
        let mut recorded = Vec::with_capacity(batch.len());
        for finished in &*batch {
            let attempt = &finished.settlement.attempt;
            let earlier = on_record.get(&(finished.settlement.id, attempt.claim));
            let write = earlier.is_none() && live.contains(&finished.lease);
            fresh.extend(write.then_some(&finished.settlement));
            recorded.push(write || earlier == Some(&(attempt.finished_at, attempt.state)));
        }
        let is_emptied = |id: &Uuid| self.held.get(id).map(|held| &held.open) == counts.get(id);
        let emptied: Vec<_> = live.iter().copied().filter(is_emptied).collect();
        tx.settle(&fresh, &emptied).await?;
        Ok(Recorded(recorded))
    }

    pub(crate) fn committed(&mut self, recorded: Recorded, mut ended: impl FnMut(Ended)) {
        self.in_doubt &= self.finished.len() > recorded.len();
        let on_record = self.finished.iter().zip(&recorded.0).filter(|(_, recorded)| **recorded);
        self.runtime.store().count_ends(on_record.map(|(finished, _)| &finished.settlement));
        for (finished, recorded) in self.finished.drain(..recorded.len()).zip(recorded.0) {
            if let Some(held) = self.held.get_mut(&finished.lease) {
                held.open -= 1;
                if held.open == 0 {
                    self.held.remove(&finished.lease);
                }
            }
            let (id, operation_type) = (finished.settlement.id, finished.entry.definition.name);
            if recorded {
                self.runtime.report(Progress::after(
                    id,
                    operation_type,
                    &finished.settlement.attempt,
                ));
                self.runtime.settled(operation_type, &finished.settlement);
                ended(Ended { id, attempt: Some(finished.settlement.attempt) });
            } else {
                tracing::warn!(target: "blackops", %id, operation_type, "lost the lease; this attempt's result is discarded");
                ended(Ended { id, attempt: None });
            }
        }
    }

    /// Records the results so far in transactions of their own. Results are worth waiting for, so
    /// it keeps trying for as long as the lease might hold.
    pub(crate) async fn flush(&mut self) -> Fallible<Vec<Ended>> {
        let store = self.runtime.store().clone();
        let mut backoff = Backoff::default();
        let mut ended = Vec::new();
        while self.has_finished() {
            let recorded = async {
                let mut tx = store.write().await?;
                let recorded = self.settle(&mut tx).await?;
                tx.commit().await.map(|()| recorded)
            };
            match recorded.await {
                Ok(recorded) => self.committed(recorded, |it| ended.push(it)),
                Err(error) => backoff.wait(error, self.timing.lease).await?,
            }
        }
        Ok(ended)
    }
}

/// Paces tries at a database that is failing.
#[derive(Default)]
pub(crate) struct Backoff {
    since: Option<Instant>,
    logged: Option<Instant>,
}

impl Backoff {
    /// Waits before the next try, or gives `error` back once `patience` has run out.
    pub(crate) async fn wait(&mut self, error: RuntimeError, patience: Duration) -> Fallible<()> {
        let failing_for = self.since.get_or_insert_with(Instant::now).elapsed();
        if failing_for > patience {
            return Err(error);
        }
        if self.logged.is_none_or(|logged| logged.elapsed() > Duration::from_secs(10)) {
            tracing::warn!(target: "blackops", "{error}; trying again");
            self.logged = Some(Instant::now());
        }
        let pause = (failing_for / 4).clamp(Duration::from_millis(20), Duration::from_secs(1));
        tokio::time::sleep(pause.mul_f64(1.0 - fastrand::f64() / 2.0)).await;
        Ok(())
    }
}
