//! Does the chores that a survey has found. Each is safe to do twice.

use uuid::Uuid;

use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::operator::cancel::cancel;
use crate::rules::lifecycle::State;
use crate::service::{CallId, ending};
use crate::store::chores::Chore;
use crate::store::{Store, Tx};

pub(super) struct Chores(Vec<(Chore, Uuid, OperationId)>);

impl Chores {
    pub(super) async fn find(tx: &mut Tx<'_>) -> Fallible<Option<Self>> {
        Ok(Some(Self(tx.chores().await?)).filter(|chores| !chores.0.is_empty()))
    }

    fn of(&self, kind: Chore) -> (Vec<Uuid>, Vec<OperationId>) {
        self.0.iter().filter(|(chore, ..)| *chore == kind).map(|(_, id, on)| (*id, *on)).unzip()
    }

    /// Whether the queue may still hold handlers that must not run.
    pub(super) fn may_leave_stops(&self) -> bool {
        self.of(Chore::Stop).0.len() == Chore::Stop.at_once()
    }

    /// Each kind has its own transaction, because each takes its locks in another order.
    pub(super) async fn run(self, store: &Store) -> Fallible<()> {
        for kind in [Chore::Expire, Chore::Stop, Chore::Wake] {
            let (ids, operations) = self.of(kind);
            if ids.is_empty() {
                continue;
            }
            for handler in operations.iter().filter(|_| kind == Chore::Stop) {
                match cancel(store.clone(), *handler).await {
                    Ok(_) | Err(RuntimeError::NotFound(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            let mut tx = store.write().await?;
            if kind == Chore::Expire {
                ending::cut_short(&mut tx, operations.into_iter().map(CallId).collect()).await?;
            } else {
                let runs = tx
                    .lock_operations(if kind == Chore::Wake { operations } else { Vec::new() })
                    .await?;
                tx.wake(runs, State::Waiting).await?;
                tx.forget_chores(kind, ids).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }
}
