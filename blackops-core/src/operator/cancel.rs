//! Cancelling operations.

use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;

use super::withdrawal::{Found, Withdrawal};
use crate::client::Client;
use crate::engine;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::journal::Event;
use crate::rules::lifecycle::State;
use crate::service::asks::{self, Asker, Verb};
use crate::store::Store;
use crate::store::sharing::Sharing;
use crate::workflow::{Fact, Record};

/// How many cancellations of one caller are under way together.
const AT_ONCE: usize = 1000;

/// An operation changes places at most once in each round, so this many misses mean damage.
const MAX_ROUNDS: usize = 100;

pub(crate) struct Canceller {
    withdrawals: Sharing<Withdrawal>,
    /// For the steps that need a transaction each. A crowd of those would keep workers from their
    /// connections and, on SQLite, the heartbeat from the lock.
    turns: Semaphore,
}

impl Canceller {
    pub(crate) fn new(store: Store, patient: Store) -> Self {
        Self { withdrawals: Sharing::new(store, patient), turns: Semaphore::new(2) }
    }

    async fn in_turn<T>(&self, step: impl Future<Output = T>) -> T {
        let _turn = self.turns.acquire().await;
        step.await
    }
}

impl Client {
    /// Cancels an operation, and gives the state that it is then in.
    ///
    /// One that waits is `Cancelled` at once. One that is `Running` is told to stop within a second,
    /// and ends as cancelled unless it completes first; it is never retried. One that has ended
    /// stays as it is. A workflow that has begun is told, and runs on to compensate, so it too gives
    /// `Running`. One that is parked or has ended cannot, but the children and calls that it was waiting
    /// for are cancelled.
    ///
    /// # Errors
    ///
    /// If no operation has the id, or the database fails.
    pub async fn cancel(&self, id: OperationId) -> Result<State, RuntimeError> {
        let client = self.clone();
        let cancel = async move {
            let (state, orphans) = cancel_one(&client, id).await?;
            cancel_trees(&client, orphans).await.map(|()| state)
        };
        engine::run(cancel).await
    }

    /// Cancels those of `ids` that still exist.
    pub(crate) async fn cancel_all(&self, ids: Vec<OperationId>) -> Fallible<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let client = self.clone();
        engine::run(async move { cancel_trees(&client, ids).await }).await
    }
}

async fn cancel_trees(client: &Client, mut ids: Vec<OperationId>) -> Fallible<()> {
    while !ids.is_empty() {
        let generation = stream::iter(std::mem::take(&mut ids));
        let mut results = generation.map(|id| cancel_one(client, id)).buffer_unordered(AT_ONCE);
        while let Some(result) = results.next().await {
            match result {
                Ok((_, orphans)) => ids.extend(orphans),
                Err(RuntimeError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

/// Also gives the children that no code of this operation is left to cancel.
async fn cancel_one(client: &Client, id: OperationId) -> Fallible<(State, Vec<OperationId>)> {
    let (canceller, store) = (client.cancellations(), client.store());
    for _ in 0..MAX_ROUNDS {
        let state = match canceller.withdrawals.ask(Withdrawal(id)).await? {
            Found::Ended { state, has_history: true } => {
                return Ok((state, canceller.in_turn(leave_behind(store, id, state)).await?));
            }
            Found::Ended { state, .. } => state,
            Found::Told => State::Running,
            Found::Claimed(claim) if canceller.in_turn(ask_to_stop(store, id, claim)).await? => {
                State::Running
            }
            Found::Claimed(_) | Found::Moved => continue,
        };
        return Ok((state, Vec::new()));
    }
    Err(RuntimeError::Storage(format!("the operation {id} is neither waiting, running nor ended")))
}

/// Takes a run that has ended out of its open calls, and gives its open children. Calls are locked
/// before runs, so this cannot be part of the transaction that ended it.
async fn leave_behind(store: &Store, run: OperationId, state: State) -> Fallible<Vec<OperationId>> {
    let mut tx = store.write().await?;
    let history = tx.history_from(vec![(run, 0)]).await?;
    let (mut children, mut calls) = (Vec::new(), Vec::new());
    for fact in Record::unfinished(history.into_iter().map(|(.., record)| record)) {
        match fact {
            Fact::Started { child } => children.push(child),
            Fact::Called { call, .. } if state != State::Completed => {
                calls.push((Asker { run, correlation_id: run }, call, Verb::Leave));
            }
            _ => {}
        }
    }
    asks::act(&mut tx, calls).await?;
    tx.commit().await.map(|()| children)
}

/// Says whether the claim was still under way. Only its holder can end it: until the handler has
/// stopped, it counts against limits. A lease is locked before all else, so this too goes alone.
async fn ask_to_stop(store: &Store, id: OperationId, claim: u32) -> Fallible<bool> {
    let mut tx = store.write().await?;
    let leases = tx.leases().await?;
    let holder =
        leases.iter().find(|it| it.members.iter().any(|it| it.id == id && it.claim == claim));
    let running = match holder {
        Some(lease) => {
            tx.flag_lease(lease.id).await?
                && !tx.settled(vec![id]).await?.contains_key(&(id, claim))
        }
        None => false,
    };
    if running {
        tx.note(Event::CancelRequested, vec![(id, None)]).await?;
    }
    tx.commit().await.map(|()| running)
}
