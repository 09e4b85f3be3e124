//! Whether the work that waits has a worker.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};

use super::report::{Check, Finding, roughly};
use crate::error::Fallible;
use crate::runtime::Runtime;
use crate::store::operations::Values;
use crate::store::{Tx, WorkerInfo};

/// Workers may be restarting, or be started each minute with `--until-idle`.
const PATIENCE: TimeDelta = TimeDelta::minutes(2);

/// Since when work of each queue and type has been due, or when it will be.
type Waiting = BTreeMap<(String, String), DateTime<Utc>>;

pub(super) async fn workers(runtime: &Runtime) -> Fallible<Vec<Finding>> {
    let read = runtime.store().run(|store| async move {
        let mut tx = store.read().await?;
        let read = (waiting(&mut tx).await?, tx.workers().await?, tx.queues().await?, tx.now());
        tx.commit().await.map(|()| read)
    });
    let (waiting, mut workers, queues, now) = read.await?;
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
            (false, true) => Finding::warning(
                Check::Workers,
                format!("{work}, and a running worker has that type, but this binary does not"),
                "if this binary replaces that worker, keep the type until its work has ended",
            ),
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
        findings.push(finding.about(operation_type));
    }

    let has_work = |name: &String| waiting.keys().any(|(queue, _)| queue == name);
    findings.extend(queues.iter().filter(|queue| has_work(&queue.name)).filter_map(|queue| {
        let (name, pause) = (&queue.name, roughly(now - queue.paused_at?));
        let message = format!("the queue `{name}` has work, and has been paused for {pause}");
        let remedy = format!("run `blackops queue resume {name}`");
        Some(Finding::warning(Check::Workers, message, remedy).about(name))
    }));
    Ok(findings)
}

/// What a dead process holds waits too: only a live one would put it back in the queue.
async fn waiting(tx: &mut Tx<'_>) -> Fallible<Waiting> {
    let mut lanes: Vec<_> = tx.heads().await?.into_iter().map(|it| (it.lane, it.due_at)).collect();
    let now = tx.now();
    for lease in tx.open_leases().await?.iter().filter(|lease| lease.expires_at <= now) {
        let ids: Vec<_> = lease.members.iter().map(|member| member.id).collect();
        let held = tx.operations(ids.into_iter(), Values::Without).await?;
        let held = tx.lanes(held.values().map(|operation| operation.lane)).await?;
        lanes.extend(held.into_values().map(|lane| (lane, lease.expires_at)));
    }
    let mut waiting = Waiting::new();
    for (lane, due_at) in lanes {
        let Some(queue) = lane.named_queue() else { continue };
        let first = waiting.entry((queue, lane.operation_type)).or_insert(due_at);
        *first = due_at.min(*first);
    }
    Ok(waiting)
}
