//! The database itself fails. These faults take turns.

use std::time::Duration;

use fastrand::Rng;
use tokio::sync::{MappedMutexGuard, MutexGuard};
use tokio::time::sleep;

use super::PAST_THE_LEASE;
use crate::Fallible;
use crate::cluster::Cluster;
use crate::patience::{insist, until};
use crate::round::Round;
use crate::store::Session;

async fn cluster(round: &Round) -> Fallible<MappedMutexGuard<'_, Cluster>> {
    let cluster = MutexGuard::try_map(round.store.cluster.lock().await, Option::as_mut);
    cluster.map_err(|_| "there is no server".into())
}

pub(super) async fn crash(round: &Round, random: &mut Rng) -> Fallible {
    let mut cluster = cluster(round).await?;
    cluster.crash().await?;
    sleep(PAST_THE_LEASE.mul_f64(random.f64())).await;
    cluster.restart().await
}

/// Adds a synchronous standby under load, crashes the primary, and promotes the standby.
pub(super) async fn promote(round: &Round) -> Fallible {
    let mut cluster = cluster(round).await?;
    let standby = cluster.start_standby().await?;
    cluster.configure("synchronous_standby_names = '*'")?;
    let synchronous = "pg_stat_replication WHERE sync_state = 'sync'";
    let is_synchronous = async || round.store.count(synchronous).await.is_ok_and(|it| it == 1);
    until("the standby is synchronous", is_synchronous).await?;
    sleep(Duration::from_secs(1)).await;
    // Once this commit has waited for the standby, that has all that was acknowledged before.
    round.store.execute("CREATE TABLE caught_up (); DROP TABLE caught_up").await?;
    cluster.crash().await?;
    cluster.promote(standby).await
}

pub(super) async fn read_only(round: &Round) -> Fallible {
    let mut cluster = cluster(round).await?;
    cluster.configure("default_transaction_read_only = on")?;
    let is_on = "pg_settings WHERE name = 'transaction_read_only' AND setting = 'on'";
    until("it is read-only", async || round.store.count(is_on).await.is_ok_and(|it| it == 1))
        .await?;
    sleep(PAST_THE_LEASE).await;
    cluster.configure("")
}

/// No process of the fleet can write to a file, as on a full disk.
pub(super) async fn file_limit(round: &Round) -> Fallible {
    let _turn = round.store.cluster.lock().await;
    limit_files(round, Some(0))?;
    sleep(PAST_THE_LEASE).await;
    limit_files(round, None)
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn limit_files(round: &Round, bytes: Option<u64>) -> Fallible {
    #[cfg(target_os = "linux")]
    for process in round.fleet.all() {
        use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
        let maximum = getrlimit(Resource::Fsize).maximum;
        let limit = Rlimit { current: bytes.or(maximum), maximum };
        process.with_id(|id| prlimit(Some(id), Resource::Fsize, limit).map(drop))?;
    }
    Ok(())
}

/// Another program holds SQLite's only write lock past the lease.
pub(super) async fn lock(round: &Round) -> Fallible {
    let _turn = round.store.cluster.lock().await;
    let mut session = write_lock(round).await?;
    sleep(PAST_THE_LEASE).await;
    session.execute("ROLLBACK").await
}

pub(super) async fn write_lock(round: &Round) -> Fallible<Session> {
    insist("taking the write lock", || async {
        let mut session = round.store.session().await?;
        session.execute("BEGIN IMMEDIATE").await.map(|()| session)
    })
    .await
}
