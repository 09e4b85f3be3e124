//! Handlers that misbehave.

use std::time::Duration;

use application::entry::Promise;
use application::jobs::{Act, Plain};
use blackops::{Deferred, Enqueue, Handle, Handler, OperationId};
use fastrand::Rng;

use super::PAST_THE_LEASE;
use crate::Fallible;
use crate::fleet::Process;
use crate::patience::insist;
use crate::round::Round;

/// Enqueues one operation ahead of the load, and waits for its handler to start.
pub(super) async fn plant<'r, H: Deferred + Handler>(
    round: &'r Round,
    random: &mut Rng,
    promise: Promise,
    enqueue: impl Fn() -> Enqueue<'r, Handle<H>>,
) -> Fallible<OperationId> {
    let (key, position) = (random.u64(..).to_string(), round.ledger.position());
    let id = insist("enqueueing", || enqueue().priority(100).idempotency_key(&key)).await?.id();
    round.ledger.acknowledge(id, promise);
    round.ledger.started(id, position).await.map(|()| id)
}

/// Opens when it is dropped.
pub(super) struct Gate<'r> {
    round: &'r Round,
    pub name: String,
}

impl<'r> Gate<'r> {
    pub(super) fn new(round: &'r Round, random: &mut Rng) -> Self {
        Self { round, name: format!("gate-{}", random.u64(..)) }
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        let _ = std::fs::write(self.round.folder.join(&self.name), "");
    }
}

/// Blocks every thread of a worker's runtime for longer than a lease.
pub(super) async fn block(round: &Round, worker: &Process, random: &mut Rng) -> Fallible {
    let client = round.client(worker.program());
    let gate = Gate::new(round, random);
    let enqueue = || client.enqueue::<Plain>(Act::Block(gate.name.clone())).queue(&worker.name);
    plant(round, random, Promise::Completed, enqueue).await?;
    tokio::time::sleep(PAST_THE_LEASE).await;
    Ok(())
}

/// A job that takes down whichever worker runs it, until it is dead-lettered.
pub(super) async fn abort(round: &Round, worker: &Process, random: &mut Rng) -> Fallible {
    let client = round.client(worker.program());
    let enqueue = || client.enqueue::<Plain>(Act::Abort).max_attempts(2);
    plant(round, random, Promise::DeadLettered, enqueue).await.map(drop)
}

/// A first attempt that only its time-out can end.
pub(super) async fn hang(round: &Round, worker: &Process, random: &mut Rng) -> Fallible {
    let client = round.client(worker.program());
    let hang = || client.enqueue::<Plain>(Act::HangOnce).queue(&worker.name);
    plant(round, random, Promise::Completed, || hang().timeout(Duration::from_secs(2))).await?;
    Ok(())
}
