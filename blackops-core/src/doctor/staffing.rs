//! Whether the work that waits has a worker.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};

use super::report::{Check, Finding, roughly};
use crate::error::Fallible;
use crate::runtime::Runtime;
use crate::store::lanes::Lane;
use crate::store::leases::Lease;
use crate::store::operations::Values;
use crate::store::{Tx, WorkerInfo};

/// Workers may be restarting, or be started each minute with `--until-idle`.
const PATIENCE: TimeDelta = TimeDelta::minutes(2);

/// Since when work of each queue and type has been due, or when it will be.
type Waiting = BTreeMap<(String, String), DateTime<Utc>>;

/// Each finding comes with its queue. It takes no longer with more work waiting.
pub async fn unstaffed(runtime: &Runtime) -> Fallible<Vec<(String, Finding)>> {
    let read = runtime.store().run(|store| async move {
        let mut tx = store.read().await?;
        let now = tx.now();
        let (live, expired): (Vec<_>, Vec<_>) =
            tx.open_leases().await?.into_iter().partition(|lease| lease.expires_at > now);
        let (waiting, running) = (waiting(&mut tx, &expired).await?, held(&mut tx, &live).await?);
        let read = (waiting, running, tx.workers().await?, tx.queues().await?, now);
        tx.commit().await.map(|()| read)
    });
    let (waiting, running, mut workers, queues, now) = read.await?;
    workers.retain(|worker| worker.alive);

    let mut findings = Vec::new();
    for ((queue, operation_type), due_at) in &waiting {
        let has_type = |worker: &&WorkerInfo| worker.types.contains(operation_type);
        let serves =
            |worker: &WorkerInfo| worker.queues.is_empty() || worker.queues.contains(queue);
        let served = workers.iter().filter(has_type).any(serves);
        let work = format!("`{operation_type}` has work in the queue `{queue}`");
        let finding = match (runtime.registry().get(operation_type).is_some(), served) {
            (true, true) => continue,
            (false, true) => only_elsewhere(queue, operation_type),
            (false, false) => Finding::problem(
                Check::Workers,
                format!("{work}, but neither this binary nor a worker of that queue has the type"),
                format!(
                    "start a worker that has it, or cancel what `blackops operation search --type \
                     {operation_type}` finds"
                ),
            ),
            (true, false) => {
                let remedy = format!("start `blackops worker run --queue {queue}`");
                let message = format!("{work}, but no running worker takes it");
                let paused = queues.iter().any(|it| it.name == *queue && it.paused_at.is_some());
                match now - *due_at {
                    wait if wait > PATIENCE && !paused => {
                        let message = format!("{message}; it has been due for {}", roughly(wait));
                        Finding::problem(Check::Workers, message, remedy)
                    }
                    _ => Finding::warning(Check::Workers, message, remedy),
                }
            }
        };
        findings.push((queue.clone(), finding.about(operation_type)));
    }

    // An attempt that is under way may yet be released, retried or suspended.
    let running =
        running.into_iter().filter_map(|lane| Some((lane.named_queue()?, lane.operation_type)));
    for work in running.collect::<BTreeSet<_>>() {
        if runtime.registry().get(&work.1).is_none() && !waiting.contains_key(&work) {
            let (queue, operation_type) = work;
            let finding = only_elsewhere(&queue, &operation_type).about(operation_type);
            findings.push((queue, finding));
        }
    }

    let has_work = |name: &String| waiting.keys().any(|(queue, _)| queue == name);
    findings.extend(queues.iter().filter(|queue| has_work(&queue.name)).filter_map(|queue| {
        let (name, pause) = (&queue.name, roughly(now - queue.paused_at?));
        let message = format!("the queue `{name}` has work, and has been paused for {pause}");
        let remedy = format!("run `blackops queue resume {name}`");
        Some((name.clone(), Finding::warning(Check::Workers, message, remedy).about(name)))
    }));
    Ok(findings)
}

fn only_elsewhere(queue: &str, operation_type: &str) -> Finding {
    Finding::warning(
        Check::Workers,
        format!(
            "`{operation_type}` has work in the queue `{queue}`, and a running worker has that \
             type, but this binary does not"
        ),
        "if this binary replaces that worker, keep the type until its work has ended",
    )
}

/// The lanes of this namespace in which `leases` hold something.
async fn held(tx: &mut Tx<'_>, leases: &[Lease]) -> Fallible<Vec<Lane>> {
    let ids: Vec<_> = leases.iter().flat_map(|it| &it.members).map(|member| member.id).collect();
    let held = tx.operations(ids.into_iter(), Values::Without).await?;
    let lanes = tx.lanes(held.values().map(|operation| operation.lane)).await?;
    Ok(lanes.into_values().collect())
}

/// What a dead process holds waits too: only a live one would put it back in the queue.
async fn waiting(tx: &mut Tx<'_>, expired: &[Lease]) -> Fallible<Waiting> {
    let mut lanes: Vec<_> = tx.heads().await?.into_iter().map(|it| (it.lane, it.due_at)).collect();
    for lease in expired {
        let held = held(tx, std::slice::from_ref(lease)).await?;
        lanes.extend(held.into_iter().map(|lane| (lane, lease.expires_at)));
    }
    let mut waiting = Waiting::new();
    for (lane, due_at) in lanes {
        let Some(queue) = lane.named_queue() else { continue };
        let first = waiting.entry((queue, lane.operation_type)).or_insert(due_at);
        *first = due_at.min(*first);
    }
    Ok(waiting)
}
