//! Does the chores that a survey has found. Each is safe to do twice.

use crate::client::Client;
use crate::error::Fallible;
use crate::rules::lifecycle::State;
use crate::service::ending;
use crate::store::chores::{AT_ONCE, Chore};

/// Says whether the queue may still hold handlers that must not run. Each kind has its own
/// transaction, because each takes its locks in another order.
pub(super) async fn run(client: &Client) -> Fallible<bool> {
    let store = client.store();
    let mut tx = store.read().await?;
    let overdue = tx.overdue_calls().await?;
    let (stops, handlers) = tx.chores(Chore::Stop).await?;
    let (wakes, runs) = tx.chores(Chore::Wake).await?;
    tx.commit().await?;

    if !overdue.is_empty() {
        let mut tx = store.write().await?;
        ending::cut_short(&mut tx, overdue).await?;
        tx.commit().await?;
    }
    let more_stops = stops.len() == AT_ONCE;
    client.cancel_all(handlers).await?;
    let mut tx = store.write().await?;
    let runs = tx.lock_operations(runs).await?;
    tx.wake(runs, State::Waiting).await?;
    tx.forget_chores(Chore::Wake, wakes).await?;
    tx.forget_chores(Chore::Stop, stops).await?;
    tx.commit().await.map(|()| more_stops)
}
