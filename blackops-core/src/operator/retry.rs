//! Doing the work of an ended operation again, as a new operation that it causes.

use std::sync::Arc;

use serde::Serialize;

use super::{Filter, Headway};
use crate::client::Client;
use crate::context::Origin;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::journal::Event;
use crate::rules::lifecycle::{State, Strategy};
use crate::store::operations::{NewOperation, Values, chunks};
use crate::store::{Store, Tx};

/// Small, because each value may be large.
const BATCH: usize = 200;

/// What [`Client::retry_dead_letters`] did, or would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Retried {
    /// Dead letters that got a new operation.
    pub retried: u64,
    /// Dead letters that had one already.
    pub already_retried: u64,
}

impl Client {
    /// Makes a new operation with the value, actor and schedule context of one that has failed, been
    /// dead-lettered or been cancelled. Gives its id.
    ///
    /// An operation is retried once: calling this again gives the same id.
    ///
    /// # Errors
    ///
    /// If there is no such operation, it is in another state, it was never accepted, or it is an
    /// inline operation that no schedule started.
    pub async fn retry(&self, id: OperationId) -> Result<OperationId, RuntimeError> {
        let retry = self.store().run(|store| async move {
            let mut tx = store.write().await?;
            retry(&mut tx, vec![id]).await?;
            let retried =
                tx.events(id).await?.into_iter().find(|noted| noted.event == Event::Retried);
            tx.commit().await?;
            retried.and_then(|noted| noted.related_id).ok_or(RuntimeError::NotFound(id))
        });
        retry.await
    }

    /// Retries every dead letter that matches, oldest first. With `dry_run` it only counts them.
    ///
    /// # Errors
    ///
    /// If the filter is malformed, or the database fails. Calling it again carries on.
    pub async fn retry_dead_letters(
        &self,
        filter: Filter,
        dry_run: bool,
    ) -> Result<Retried, RuntimeError> {
        retry_watched(self, filter, dry_run, |_| {}).await
    }
}

/// Tells `watch` how far it has come.
pub async fn retry_watched(
    client: &Client,
    filter: Filter,
    dry_run: bool,
    watch: impl Fn(Headway) + Send + 'static,
) -> Fallible<Retried> {
    if filter.state.is_some_and(|state| state != State::DeadLettered) {
        return Err(RuntimeError::Input("only dead letters are retried in bulk".into()));
    }
    client
        .store()
        .run(|store| retry_all(store, filter.state(State::DeadLettered), dry_run, watch))
        .await
}

async fn retry_all(
    store: Store,
    mut filter: Filter,
    dry_run: bool,
    watch: impl Fn(Headway),
) -> Fallible<Retried> {
    // All are listed first, so that a retry that dies in turn is not retried too.
    let (mut ids, mut matched) = (Vec::new(), 0);
    loop {
        let mut tx = store.read().await?;
        let page: Vec<_> = filter.find(&mut tx, 5000).await?.0.iter().map(|it| it.id).collect();
        let done = tx.having(Event::Retried, page.clone()).await?;
        tx.commit().await?;
        let Some(last) = page.last() else { break };
        (filter.before, matched) = (Some(*last), matched + page.len() as u64);
        ids.extend(page.into_iter().filter(|id| !done.contains(id)));
    }
    ids.reverse();

    let mut retried = if dry_run { ids.len() as u64 } else { 0 };
    for batch in ids.chunks(BATCH).filter(|_| !dry_run) {
        let mut tx = store.write().await?;
        retried += retry(&mut tx, batch.into()).await?;
        tx.commit().await?;
        watch(Headway::of(retried, ids.len() as u64));
    }
    Ok(Retried { retried, already_retried: matched - retried })
}

/// Gives how many had not been retried before.
async fn retry(tx: &mut Tx<'_>, ids: Vec<OperationId>) -> Fallible<u64> {
    let ids = tx.lock_operations(ids).await?;
    let mut stored = tx.operations(ids.iter().copied(), Values::With).await?;
    let ends = tx.last_attempts(ids.clone(), Values::Without).await?;
    let lanes = tx.lanes(stored.values().map(|operation| operation.lane)).await?;

    let mut retries = Vec::new();
    for id in ids {
        let Some((lane, old)) = stored.remove(&id).and_then(|it| Some((lanes.get(&it.lane)?, it)))
        else {
            continue;
        };
        let mut origin = Origin::decode(old.origin.as_deref())?;
        let problem = match ends.get(&id) {
            Some(end) if end.claim == 0 => Some("was never accepted; start it afresh"),
            Some(end)
                if matches!(end.state, State::Failed | State::DeadLettered | State::Cancelled) =>
            {
                let nobody_waits = lane.strategy() == Strategy::Inline && origin.schedule.is_none();
                nobody_waits.then_some("is inline, so no worker would run it; use `operation run`")
            }
            _ => Some("has not failed, been dead-lettered or been cancelled"),
        };
        if let Some(problem) = problem {
            return Err(RuntimeError::Input(format!("the operation {id} {problem}")));
        }
        (origin.correlation_id, origin.causation_id) =
            (origin.correlation_id.or(Some(id)), Some(id));
        let new = NewOperation::new(
            OperationId::generate(),
            Arc::new(lane.clone()),
            old.policy,
            old.value,
            &origin,
        );
        retries.push((id, new, origin.schedule));
    }

    let first_time = tx
        .note(Event::Retried, retries.iter().map(|(old, new, _)| (*old, Some(new.id))).collect())
        .await?;
    let mut queued = Vec::new();
    for (_, new, slot) in retries.into_iter().filter(|(old, ..)| first_time.contains(old)) {
        if let Some(slot) = slot {
            // The next scheduler run resumes an inline occurrence that it finds waiting.
            let state = if new.lane.strategy() == Strategy::Inline {
                State::Running
            } else {
                State::Accepted
            };
            tx.reopen_occurrence(&slot, new.id, state).await?;
        }
        queued.push(new);
    }
    for chunk in chunks(&queued) {
        tx.receive(chunk, &[]).await?;
    }
    Ok(queued.len() as u64)
}
