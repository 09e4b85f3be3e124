//! Signals.

use std::time::Duration;

use application::Program;
use application::entry::Promise;
use application::jobs::{Act, Plain, Transfer};
use fastrand::Rng;
use rustix::process::Signal;
use tokio::time::sleep;

use super::PAST_THE_LEASE;
use super::database::write_lock;
use super::handlers::{Gate, plant};
use crate::Fallible;
use crate::fleet::Process;
use crate::patience::{until, within};
use crate::round::Round;
use crate::store::Kind;

/// Sends a signal to the worker and to one process of another role.
async fn signal_two<'r>(
    round: &'r Round,
    worker: &'r Process,
    random: &mut Rng,
    signal: Signal,
) -> Fallible<[&'r Process; 2]> {
    let victims = [worker, &round.fleet.others[random.usize(..round.fleet.others.len())]];
    for victim in victims {
        victim.running().await?;
        victim.signal(signal);
    }
    Ok(victims)
}

pub(super) async fn kill(round: &Round, worker: &Process, random: &mut Rng) -> Fallible {
    signal_two(round, worker, random, Signal::KILL).await.map(drop)
}

/// SIGSTOP past the lease, wherever the processes happen to be.
pub(super) async fn pause(round: &Round, worker: &Process, random: &mut Rng) -> Fallible {
    let victims = signal_two(round, worker, random, Signal::STOP).await?;
    sleep(PAST_THE_LEASE).await;
    victims.iter().for_each(|victim| victim.signal(Signal::CONT));
    Ok(())
}

/// Stops a worker with two handlers under way until they are on record as lost, and lets those
/// return the moment that it goes on. Their writes meet the fence.
pub(super) async fn freeze(round: &Round, worker: &Process, random: &mut Rng) -> Fallible {
    let (gate, client) = (Gate::new(round, random), round.client(worker.program()));
    let wait = Act::Wait(gate.name.clone());
    let transfer = || client.enqueue::<Transfer>(wait.clone()).queue(&worker.name);
    plant(round, random, Promise::Completed, transfer).await?;
    let plain = || client.enqueue::<Plain>(wait.clone()).queue(&worker.name);
    let id = plant(round, random, Promise::Completed, plain).await?;

    let is_lost = async || client.inspect(id).await.is_ok_and(|it| it.timeline.len() > 3);
    let mut limit = PAST_THE_LEASE;
    until("a frozen worker's lease is recovered", async || {
        // One that is stopped while it holds a lock must get to release it.
        worker.signal(Signal::CONT);
        sleep(Duration::from_millis(30)).await;
        limit = limit.mul_f32(1.5);
        stop_between_writes(round, worker).await.is_ok() && within(limit, is_lost).await
    })
    .await?;
    drop(gate);
    worker.signal(Signal::CONT);
    let has_ended = async || client.inspect(id).await.is_ok_and(|it| it.state.has_ended());
    until("a frozen worker's job ends", has_ended).await
}

/// A busy worker mostly has SQLite's only write lock, and no lease is recovered while it does.
async fn stop_between_writes(round: &Round, worker: &Process) -> Fallible {
    if round.store.kind() == Kind::Postgres {
        worker.signal(Signal::STOP);
        return Ok(());
    }
    let mut session = write_lock(round).await?;
    worker.signal(Signal::STOP);
    // A signal takes a moment to reach every thread.
    sleep(Duration::from_millis(30)).await;
    session.execute("ROLLBACK").await
}

/// SIGTERM and a new start. The worker in the middle changes release each time.
pub(super) async fn deploy(round: &Round, worker: &Process) -> Fallible {
    let changes = worker.name == round.fleet.workers[1].name;
    let other = if worker.program() == Program::New { Program::Old } else { Program::New };
    worker.running().await?;
    worker.deploy(if changes { other } else { worker.program() }).await
}
