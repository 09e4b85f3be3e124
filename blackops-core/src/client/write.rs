//! Writes admitted operations, in a transaction of ours or of the caller's.

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::Client;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::rules::lifecycle::Report;
use crate::store::keys::Key;
use crate::store::lanes::Lane;
use crate::store::operations::{NewOperation, are_many, chunks};
use crate::store::settle::Attempt;
use crate::store::{Connection, Savepoint, Store, Tx};

/// The operations of one enqueue.
#[derive(Clone)]
pub(super) struct Request {
    pub operations: Vec<NewOperation>,
    /// One for each operation, or none at all.
    pub keys: Vec<Key>,
    /// Why its only operation was not accepted.
    pub refusal: Option<Report>,
}

/// An id for each operation, or the record of a refusal.
pub(super) type Written = Result<Vec<OperationId>, (OperationId, Box<Attempt>)>;

impl Request {
    pub(super) fn bytes(&self) -> usize {
        self.operations.iter().map(|operation| operation.value.len()).sum()
    }

    /// Whether it is small, and has nothing that would need undoing on its own.
    pub(super) fn can_share(&self) -> bool {
        let undoable = self.keys.len() > 1 || self.refusal.is_some();
        !undoable && self.operations.len() <= 100 && self.bytes() <= 1 << 20
    }

    /// Whether one statement does it all, on PostgreSQL.
    fn is_simple(&self) -> bool {
        self.keys.is_empty() && self.refusal.is_none() && !are_many(&self.operations)
    }

    /// The id that answers each operation: its own, or that of the first one with its key.
    pub(super) fn resolve(&self, stored: &HashMap<Uuid, Key>) -> Fallible<Vec<OperationId>> {
        let resolve = |(index, operation): (usize, &NewOperation)| {
            let Some(key) = self.keys.get(index) else { return Ok(operation.id) };
            match stored.get(&key.id).unwrap_or(key) {
                first if first.fingerprint == key.fingerprint => Ok(first.operation_id),
                first => Err(RuntimeError::KeyConflict { existing: first.operation_id }),
            }
        };
        self.operations.iter().enumerate().map(resolve).collect()
    }

    async fn write(self, tx: &mut Tx<'_>, lanes_are_stored: bool) -> Fallible<Written> {
        if let (Some(report), Some(operation)) = (self.refusal.clone(), self.operations.first()) {
            return Ok(Err((operation.id, Box::new(tx.refuse(operation, report).await?))));
        }
        let ids = self.resolve(&tx.reserve_keys(self.keys.clone()).await?)?;
        let (mut operations, mut answers) = (self.operations, ids.iter());
        operations.retain(|operation| answers.next() == Some(&operation.id));
        for chunk in chunks(&operations) {
            match lanes_are_stored {
                true => tx.receive_in_lanes(chunk, &[]).await?,
                false => tx.receive(chunk, &[]).await?,
            }
        }
        Ok(Ok(ids))
    }
}

pub(super) async fn write_alone(store: Store, request: Request) -> Fallible<Written> {
    let mut tx =
        if request.is_simple() { store.write_once().await? } else { store.write().await? };
    let written = request.write(&mut tx, false).await?;
    tx.commit().await.map(|()| written)
}

pub(super) async fn write_within(
    client: &Client,
    connection: Connection<'_>,
    request: Request,
    lane: Arc<Lane>,
) -> Fallible<Written> {
    let store = client.store();
    if store.is_postgres() && !store.has_committed(&lane) {
        // In the caller's transaction, a new lane would make every other producer wait for it.
        let add = client.0.producer.run(|store| async move {
            let mut tx = store.write_once().await?;
            tx.add_lane(&lane).await?;
            tx.commit().await
        });
        add.await?;
    }

    if store.is_postgres() && request.is_simple() {
        let mut tx = store.borrow(connection)?;
        let written = request.write(&mut tx, true).await?;
        store.announce_soon(&tx.into_news());
        return Ok(written);
    }
    let mut savepoint = Savepoint::begin(connection).await?;
    let mut tx = savepoint.tx(store)?;
    let written = request.write(&mut tx, store.is_postgres()).await?;
    let news = tx.into_news();
    savepoint.keep(store, &news).await.map(|()| written)
}
