//! Connections to PostgreSQL that are cut, or go silent.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

use super::PAST_THE_LEASE;
use crate::Fallible;
use crate::fleet::Process;
use crate::proxy::{Flow, Proxy};
use crate::round::Round;

fn proxies(round: &Round) -> impl Iterator<Item = &Proxy> {
    let routes = round.fleet.all().map(|process| &process.route).chain([&round.producer]);
    routes.filter_map(|route| route.proxy.as_ref())
}

/// Closes every connection, several times over.
pub(super) async fn cut(round: &Round, random: &mut Rng) -> Fallible {
    for _ in 0..5 {
        proxies(round).for_each(|proxy| proxy.abandon(Flow::Cut));
        sleep(Duration::from_millis(random.u64(50..400))).await;
    }
    Ok(())
}

/// Lets statements and commits arrive, and closes the connections before their replies do.
pub(super) async fn lose_replies(round: &Round, random: &mut Rng) -> Fallible {
    for _ in 0..8 {
        proxies(round).for_each(|proxy| proxy.set(Flow::Deaf));
        sleep(Duration::from_millis(random.u64(20..80))).await;
        proxies(round).for_each(|proxy| proxy.abandon(Flow::Cut));
        sleep(Duration::from_millis(random.u64(150..300))).await;
    }
    Ok(())
}

/// Cuts a worker off past its lease, without a word. What it had sent then arrives late, or never.
pub(super) async fn stall(worker: &Process, random: &mut Rng) -> Fallible {
    let proxy = worker.route.proxy.as_ref().ok_or("there is no network")?;
    proxy.set(Flow::Stalled);
    sleep(PAST_THE_LEASE).await;
    proxy.abandon(if random.bool() { Flow::Open } else { Flow::Cut });
    Ok(())
}

/// Every open connection goes silent for good at both ends, as when a firewall forgets them.
pub(super) async fn black_hole(round: &Round) -> Fallible {
    proxies(round).for_each(|proxy| proxy.abandon(Flow::Stalled));
    Ok(())
}
