//! Lets concurrent enqueues share one statement and one commit.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::write::{Request, Written, write_alone};
use crate::engine::{self, Clerk, Questions};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::store::Store;
use crate::store::operations::NewOperation;
use crate::store::sharing::{forget_abandoned, gather};
use crate::worker::handoff::hand_off;

const WRITERS: usize = 2;

type Reply = engine::Reply<Written>;

pub(super) struct Batcher {
    store: Store,
    patient: Store,
    requests: Clerk<Request, Written>,
}

impl Batcher {
    pub(super) fn new(store: Store, patient: Store) -> Self {
        Self { store, patient, requests: Clerk::new() }
    }

    pub(super) async fn write(&self, request: Request) -> Fallible<Written> {
        self.requests
            .ask(request, |requests| serve(self.store.clone(), self.patient.clone(), requests))
            .await
    }
}

/// On PostgreSQL two batches may be under way, so that one is prepared while the other commits.
async fn serve(store: Store, patient: Store, mut receiver: Questions<Request, Written>) {
    let writers = Arc::new(Semaphore::new(if store.is_postgres() { WRITERS } else { 1 }));
    while let Some(first) = receiver.recv().await {
        let turn = writers.clone().acquire_owned().await;
        let batch = gather(first, &mut receiver, |it| (it.operations.len(), it.bytes()));
        let (store, patient) = (store.clone(), patient.clone());
        tokio::spawn(async move {
            write_batch(&store, &patient, batch).await;
            drop(turn);
        });
    }
}

async fn write_batch(store: &Store, patient: &Store, mut batch: Vec<(Request, Reply)>) {
    match write_together(store, &mut batch).await {
        Ok(Some(answers)) => {
            for ((_, reply), answer) in batch.into_iter().zip(answers) {
                let _ = reply.send(answer.map(Ok));
            }
        }
        // One request's wait for a key, or its data, must not fail the others.
        Ok(None) | Err(RuntimeError::Input(_)) => {
            for one in batch {
                tokio::spawn(write_apart(store.clone(), patient.clone(), one));
            }
        }
        Err(error) => batch.into_iter().for_each(|(_, reply)| drop(reply.send(Err(error.clone())))),
    }
}

async fn write_apart(store: Store, patient: Store, one: (Request, Reply)) {
    let mut batch = vec![one];
    let tried = write_together(&store, &mut batch).await;
    let Some((request, mut reply)) = batch.pop() else { return };
    let answer = match tried.map(|answers| answers?.pop()) {
        Ok(Some(answer)) => answer.map(Ok),
        Ok(None) => tokio::select! {
            biased;
            () = reply.closed() => return,
            written = write_alone(patient, request) => written,
        },
        Err(error) => Err(error),
    };
    let _ = reply.send(answer);
}

/// Gives `None`, with nothing stored, if the keys could not all be had at once.
async fn write_together(
    store: &Store,
    batch: &mut Vec<(Request, Reply)>,
) -> Fallible<Option<Vec<Fallible<Vec<OperationId>>>>> {
    if batch.iter().all(|(request, _)| request.keys.is_empty()) {
        let (mut new, asked) = (operations(batch), batch.len());
        if !new.is_empty() && !hand_off(store, &new).await? {
            let mut tx = store.write_once().await?;
            forget_abandoned(batch);
            if batch.len() < asked {
                new = operations(batch);
            }
            tx.receive(&new, &[]).await?;
            tx.commit().await?;
        }
        return Ok(Some(
            batch.iter().map(|(request, _)| request.resolve(&HashMap::new())).collect(),
        ));
    }
    let mut tx = store.write().await?;
    forget_abandoned(batch);
    let keys: Vec<_> = batch.iter().flat_map(|(request, _)| request.keys.iter().copied()).collect();
    tx.refuse_to_wait().await?;
    let Ok(stored) = tx.reserve_keys(keys).await else { return Ok(None) };

    let answers: Vec<_> = batch.iter().map(|(request, _)| request.resolve(&stored)).collect();
    let mut new = Vec::with_capacity(batch.len());
    for ((request, _), ids) in batch.iter().zip(&answers) {
        let asked = request.operations.iter().zip(ids.iter().flatten());
        new.extend(asked.filter(|(operation, id)| operation.id == **id).map(|(it, _)| it.clone()));
    }
    tx.receive(&new, &[]).await?;
    tx.commit().await.map(|()| Some(answers))
}

fn operations(batch: &[(Request, Reply)]) -> Vec<NewOperation> {
    batch.iter().flat_map(|(request, _)| request.operations.iter().cloned()).collect()
}
