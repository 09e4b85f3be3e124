//! Lets an enqueue in this process store its operations already leased to an idle worker.
//!
//! That is one commit in place of two, with the same record as if they had been claimed at once.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::error::Fallible;
use crate::store::Store;
use crate::store::operations::{Due, NewOperation};

/// A worker with free slots and nothing due, for as long as it waits.
pub(crate) struct Vacancy {
    pub lanes: Arc<HashSet<i64>>,
    pub slots: usize,
    pub taker: oneshot::Sender<Handoff>,
}

pub(crate) struct Handoff {
    pub operations: Vec<NewOperation>,
    /// Whether they were stored. They are not if their queue turns out to be paused or limited.
    pub stored: oneshot::Sender<Fallible<bool>>,
}

/// Says whether a worker has stored `operations`. If not, nothing has happened.
pub(crate) async fn hand_off(store: &Store, operations: &[NewOperation]) -> Fallible<bool> {
    let Some(lane) = operations.first().map(|first| first.lane.id) else { return Ok(false) };
    let plain =
        |it: &NewOperation| it.lane.id == lane && it.due == Due::Now && it.ancestors == [None; 2];
    let fits = |it: &mut Vacancy| {
        it.lanes.contains(&lane) && operations.len() <= it.slots && operations.iter().all(plain)
    };
    let Some(vacancy) = store.vacancy().lock().take_if(fits) else { return Ok(false) };

    let (stored, answer) = oneshot::channel();
    let _ = vacancy.taker.send(Handoff { operations: operations.into(), stored });
    // Should a worker have died in mid-write, the ids keep a second try from storing them twice.
    answer.await.unwrap_or(Ok(false))
}
