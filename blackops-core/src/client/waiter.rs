//! One poll for all the operations that a client's callers are waiting for.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::engine::{Clerk, Questions, Reply};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::store::Store;
use crate::store::operations::Values;
use crate::store::settle::{Attempt, Settlement};
use crate::sync::Lock;

/// The pause between polls grows from the first to the second, from when a wait begins.
const PAUSES: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(200));

/// An operation may end and be purged between two polls, so its existence is checked this often.
const RECHECK: Duration = Duration::from_secs(3);

/// How long a client that has workers of its own leaves a wait to them before it polls.
const HEAD_START: Duration = Duration::from_millis(10);

/// An operation, and the type that it is expected to have.
type Awaited = (OperationId, &'static str);

struct Wait {
    id: OperationId,
    operation_type: &'static str,
    /// When it was last seen to exist, with that type.
    checked: Option<Instant>,
    reply: Reply<Attempt>,
}

pub(super) struct Waiter {
    store: Store,
    waits: Clerk<Awaited, Attempt>,
    /// Waits that this client's own workers answer as they settle, with no poll.
    local: Lock<HashMap<Awaited, watch::Sender<Option<Attempt>>>>,
    has_settled: AtomicBool,
}

/// Removes its entry from `local` when the last wait for an operation ends in another way.
struct Watching<'a> {
    waiter: &'a Waiter,
    key: Awaited,
    receiver: watch::Receiver<Option<Attempt>>,
}

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        let mut local = self.waiter.local.lock();
        if local.get(&self.key).is_some_and(|sender| sender.receiver_count() <= 1) {
            local.remove(&self.key);
        }
    }
}

impl Waiter {
    pub(super) fn new(store: Store) -> Self {
        Self {
            store,
            waits: Clerk::new(),
            local: Lock::default(),
            has_settled: AtomicBool::new(false),
        }
    }

    pub(super) fn settled(&self, operation_type: &'static str, settlement: &Settlement) {
        self.has_settled.store(true, Relaxed);
        let mut local = self.local.lock();
        if settlement.attempt.state.has_ended() && !local.is_empty() && !settlement.ephemeral {
            let waiting = local.remove(&(settlement.id, operation_type));
            waiting.map(|waiting| waiting.send(Some(settlement.attempt.clone())));
        }
    }

    pub(super) async fn end_of(
        &self,
        id: OperationId,
        operation_type: &'static str,
    ) -> Fallible<Attempt> {
        let key = (id, operation_type);
        let receiver = self.local.lock().entry(key).or_default().subscribe();
        let mut watching = Watching { waiter: self, key, receiver };
        let polled = async {
            if self.has_settled.load(Relaxed) {
                tokio::time::sleep(HEAD_START).await;
            }
            self.waits.ask(key, |waits| serve(self.store.clone(), waits)).await
        };
        tokio::select! {
            biased;
            Some(end) = async { watching.receiver.wait_for(Option::is_some).await.ok()?.clone() } => Ok(end),
            end = polled => end,
        }
    }
}

async fn serve(store: Store, mut receiver: Questions<Awaited, Attempt>) {
    let (mut waits, mut new) = (Vec::new(), Vec::new());
    let mut pause = PAUSES.0;
    loop {
        let (ending, started) = (store.next_ending(), Instant::now());
        waits.retain(|wait: &Wait| !wait.reply.is_closed());
        if !waits.is_empty() && poll(&store, &mut waits).await.is_err() {
            pause = PAUSES.1;
        }
        // However many wait, polling gets a bounded share of the database.
        if !waits.is_empty() && started.elapsed() > PAUSES.0 {
            tokio::time::sleep((started.elapsed() * 9).min(PAUSES.1 * 5)).await;
        }
        tokio::select! {
            received = receiver.recv_many(&mut new, 100_000) => match received {
                0 => return,
                _ => pause = PAUSES.0,
            },
            () = ending, if !waits.is_empty() => {}
            () = tokio::time::sleep(pause), if !waits.is_empty() => pause = pause.mul_f32(1.5).min(PAUSES.1),
        }
        let wait =
            |((id, operation_type), reply)| Wait { id, operation_type, checked: None, reply };
        waits.extend(new.drain(..).map(wait));
    }
}

async fn poll(store: &Store, waits: &mut Vec<Wait>) -> Fallible<()> {
    let now = Instant::now();
    let needs_check = |wait: &Wait| wait.checked.is_none_or(|at| now - at >= RECHECK);
    let mut tx = store.read().await?;
    let ends = tx.last_attempts(waits.iter().map(|wait| wait.id).collect(), Values::With).await?;
    let unchecked: Vec<_> = waits.iter().filter(|it| needs_check(it)).map(|wait| wait.id).collect();
    let lanes = tx.lanes_of(unchecked).await?;
    tx.commit().await?;

    for mut wait in std::mem::take(waits) {
        let lane = lanes.get(&wait.id);
        let answer = match (lane, ends.get(&wait.id)) {
            (None, _) if needs_check(&wait) => Err(RuntimeError::NotFound(wait.id)),
            (Some(lane), _) if lane.operation_type != wait.operation_type => {
                Err(RuntimeError::Input(format!(
                    "the operation {} is a `{}`, not a `{}`",
                    wait.id, lane.operation_type, wait.operation_type
                )))
            }
            (_, Some(end)) if end.state.has_ended() => Ok(end.clone()),
            _ => {
                wait.checked = lane.map(|_| now).or(wait.checked);
                waits.push(wait);
                continue;
            }
        };
        let _ = wait.reply.send(answer);
    }
    Ok(())
}
