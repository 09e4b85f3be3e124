//! Turns the leases of dead processes into lost attempts.

use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::context::Origin;
use crate::error::Fallible;
use crate::progress::Progress;
use crate::rules::lifecycle::{Cause, Report, Standing};
use crate::runtime::Runtime;
use crate::store::operations::Values;
use crate::store::settle::Settlement;
use crate::store::{Store, Tx};

const LEASES_PER_TRANSACTION: usize = 32;

/// The expired leases that this process is not itself about to renew.
pub(crate) async fn abandoned(runtime: &Runtime, tx: &mut Tx<'_>) -> Fallible<Vec<Uuid>> {
    let mut expired = tx.expired_leases().await?;
    expired.retain(|id| !runtime.0.heartbeat.keeps(id));
    Ok(expired)
}

/// Uses only what is stored, so it works for types that this binary does not know.
pub(crate) async fn recover(runtime: Runtime, leases: Vec<Uuid>) -> Fallible<Vec<Settlement>> {
    let store = runtime.store();
    if store.clock().manual().is_none() {
        second_chance(store).await?;
    }
    let mut all = Vec::new();
    for leases in leases.chunks(LEASES_PER_TRANSACTION) {
        let mut tx = store.write().await?;
        let lost = settle_lost(&mut tx, leases).await?;
        tx.commit().await?;
        for (operation_type, settlement) in lost {
            runtime.store().count_ends([&settlement].into_iter());
            runtime.report(Progress::after(settlement.id, &operation_type, &settlement.attempt));
            all.push(settlement);
        }
    }
    Ok(all)
}

/// After an outage or a long lock every lease looks expired. So first wait until writes have gone
/// through freely for long enough that a live process would have renewed.
async fn second_chance(store: &Store) -> Fallible<()> {
    const PAUSE: Duration = Duration::from_millis(250);
    const PATIENCE: Duration = Duration::from_secs(60);
    let started = Instant::now();
    store.write().await?.commit().await?;
    let mut calm = 0;
    while calm < 2 && started.elapsed() < PATIENCE {
        tokio::time::sleep(PAUSE).await;
        let asked = Instant::now();
        store.write().await?.commit().await?;
        calm = if asked.elapsed() < PAUSE { calm + 1 } else { 0 };
    }
    Ok(())
}

async fn settle_lost(tx: &mut Tx<'_>, ids: &[Uuid]) -> Fallible<Vec<(String, Settlement)>> {
    let mut leases = tx.seize(ids).await?;
    tx.keep_open_members(&mut leases).await?;
    let busy = tx.busy_owners(leases.iter().map(|lease| lease.owner).collect()).await?;
    let members: Vec<_> = leases.iter().flat_map(|it| &it.members).map(|it| it.id).collect();
    let operations = tx.operations(members.into_iter(), Values::Without).await?;
    let lanes = tx.lanes(operations.values().map(|operation| operation.lane)).await?;

    let mut lost = Vec::new();
    for lease in &leases {
        let in_company = lease.crowded || lease.members.len() > 1 || busy.contains(&lease.owner);
        for member in &lease.members {
            let Some(operation) = operations.get(&member.id) else { continue };
            let Some(lane) = lanes.get(&operation.lane) else { continue };
            let origin = Origin::decode(operation.origin.as_deref()).unwrap_or_default();
            let standing = Standing::new(lane.strategy(), operation.policy, Some(&origin), *member);
            let verdict = standing.verdict_on_loss(in_company, tx.now());
            let ending = (Report::Failed(Cause::Lost, None), verdict, tx.now());
            let settlement =
                Settlement::of_claim(*member, lane.id, &standing, lease.claimed_at, ending);
            lost.push((lane.operation_type.clone(), settlement));
        }
    }
    tx.reconsider(lost.iter_mut().map(|(_, it)| it).collect()).await?;
    let emptied: Vec<_> = leases.iter().map(|lease| lease.id).collect();
    tx.settle(&lost.iter().map(|(_, it)| it).collect::<Vec<_>>(), &emptied).await?;
    Ok(lost)
}
