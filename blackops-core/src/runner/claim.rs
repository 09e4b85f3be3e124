//! Leases operations for a runner.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use uuid::Uuid;

use super::Runner;
use crate::app::entry::Entry;
use crate::clock::Reading;
use crate::error::Fallible;
use crate::rules::lifecycle::Strategy;
use crate::store::Tx;
use crate::store::leases::{Lease, Member};
use crate::store::operations::Stored;

/// Operations that have been leased in a transaction, to be started once it has committed.
pub(crate) struct Claim {
    pub(super) lease: Lease,
    pub(super) reading: Reading,
    pub(super) jobs: Vec<(Member, Arc<Entry>, Stored)>,
    pub(super) strategy: Strategy,
    pub(super) quarantine: Option<OwnedSemaphorePermit>,
}

impl Claim {
    /// `operations` are in any order. One for which `entry` has no handler is left to recovery.
    pub(crate) fn new(
        lease: Lease,
        reading: Reading,
        strategy: Strategy,
        operations: Vec<Stored>,
        entry: impl Fn(&Stored) -> Option<Arc<Entry>>,
    ) -> Self {
        let mut places: Vec<_> = operations.iter().map(|operation| operation.id).zip(0..).collect();
        places.sort_unstable();
        let mut operations: Vec<_> = operations.into_iter().map(Some).collect();
        let job = |member: &Member| {
            let (_, place): (_, usize) =
                places[places.binary_search_by_key(&member.id, |it| it.0).ok()?];
            let operation = operations[place].take()?;
            Some((*member, entry(&operation)?, operation))
        };
        let jobs = lease.members.iter().filter_map(job).collect();
        Self { lease, reading, jobs, strategy, quarantine: None }
    }

    /// Holds the right to run a suspect until the one in this claim has been settled.
    pub(crate) fn quarantined(self, permit: Option<OwnedSemaphorePermit>) -> Self {
        Self { quarantine: permit, ..self }
    }
}

impl Runner {
    pub(crate) fn new_lease(&self, tx: &Tx<'_>, members: Vec<Member>) -> Lease {
        Lease {
            id: Uuid::now_v7(),
            owner: self.runtime.0.owner,
            claimed_at: tx.now(),
            expires_at: tx.now() + self.timing.lease,
            crowded: self.runtime.has_live_attempts(),
            members,
        }
    }

    /// Leases `members`, which the transaction has received or taken from the queue.
    pub(crate) async fn claim(
        &self,
        tx: &mut Tx<'_>,
        strategy: Strategy,
        members: Vec<Member>,
        entry: impl Fn(&Stored) -> Option<Arc<Entry>>,
    ) -> Fallible<Option<Claim>> {
        if members.is_empty() {
            return Ok(None);
        }
        let lease = self.new_lease(tx, members);
        let operations = tx.lease(&lease).await?;
        Ok(Some(Claim::new(lease, tx.reading, strategy, operations, entry)))
    }
}
