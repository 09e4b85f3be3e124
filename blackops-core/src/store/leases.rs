//! Leases: one row for each batch that a process has claimed.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::lanes::Lane;
use super::operations::{self, Stored, Values};
use super::sql::{Sql, sql};
use crate::error::Fallible;
use crate::id::OperationId;

/// One claim on an operation. It is open until an `attempts` row has its id and claim number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub id: OperationId,
    pub claim: u32,
    pub attempt: u32,
    pub suspect: bool,
    /// When it fell due. Only the process that took it from the queue knows.
    pub due_at: Option<DateTime<Utc>>,
}

impl Member {
    const SIZE: usize = 25;

    pub(crate) fn first(id: OperationId) -> Self {
        Self { id, claim: 1, attempt: 1, suspect: false, due_at: None }
    }

    pub(crate) fn pack_all(members: &[Self]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(members.len() * Self::SIZE);
        for member in members {
            bytes.extend(member.id.0.as_bytes());
            bytes.extend(member.claim.to_be_bytes());
            bytes.extend(member.attempt.to_be_bytes());
            bytes.push(member.suspect.into());
        }
        bytes
    }

    pub(crate) fn unpack_all(bytes: &[u8]) -> Vec<Self> {
        bytes.as_chunks().0.iter().map(Self::unpack).collect()
    }

    fn unpack(bytes: &[u8; Self::SIZE]) -> Self {
        let [id @ .., c0, c1, c2, c3, a0, a1, a2, a3, suspect] = *bytes;
        Self {
            id: OperationId(Uuid::from_bytes(id)),
            claim: u32::from_be_bytes([c0, c1, c2, c3]),
            attempt: u32::from_be_bytes([a0, a1, a2, a3]),
            suspect: suspect != 0,
            due_at: None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Lease {
    /// The fencing token: nothing is written for a member unless this row still exists.
    pub id: Uuid,
    pub owner: Uuid,
    pub claimed_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
    /// Its owner was running other work when it was claimed.
    pub crowded: bool,
    pub members: Vec<Member>,
}

impl Lease {
    /// For one that has not been renewed.
    pub(super) fn length(&self) -> Duration {
        (self.expires_at - self.claimed_at).to_std().unwrap_or_default()
    }

    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            id: row.get()?,
            owner: row.get()?,
            claimed_at: row.get()?,
            expires_at: row.get()?,
            crowded: row.get()?,
            members: Member::unpack_all(&row.get::<Vec<u8>>()?),
        })
    }
}

const SELECT: &str =
    "SELECT id, owner, claimed_at, expires_at, crowded, members FROM blackops.leases ";

pub(super) fn delete<'a>(ids: impl Iterator<Item = Uuid>) -> Sql<'a> {
    sql("DELETE FROM blackops.leases WHERE id IN ?").list(ids)
}

impl Tx<'_> {
    /// Stores a lease, and gives its members' operations in no particular order.
    pub(crate) async fn lease(&mut self, lease: &Lease) -> Fallible<Vec<Stored>> {
        let members = Member::pack_all(&lease.members);
        let insert = sql(
            "INSERT INTO blackops.leases (id, owner, claimed_at, expires_at, crowded, namespace, members)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(lease.id)
        .bind(lease.owner)
        .bind(lease.claimed_at)
        .bind(lease.expires_at)
        .bind(lease.crowded)
        .bind(self.namespace())
        .bytes(&members);
        let select = operations::select(lease.members.iter().map(|it| it.id), Values::With);
        self.fetch_with(vec![insert], select, Stored::read).await
    }

    /// Extends leases, and gives those that still exist.
    pub(crate) async fn renew(
        &mut self,
        ids: &[Uuid],
        length: Duration,
    ) -> Fallible<HashSet<Uuid>> {
        let renew = sql("UPDATE blackops.leases SET expires_at = ? WHERE id IN ? RETURNING id");
        let renew = renew.bind(self.now() + length).list(ids.iter().copied());
        Ok(self.fetch(renew, Row::get).await?.into_iter().collect())
    }

    /// The fence: gives those of the leases that still exist, and keeps them so until the commit.
    /// The lock is the weakest one, which lets a heartbeat through.
    pub(crate) async fn fence(
        &mut self,
        ids: impl Iterator<Item = Uuid>,
    ) -> Fallible<HashSet<Uuid>> {
        let fence = sql("SELECT id FROM blackops.leases WHERE id IN ? {FOR KEY SHARE}").list(ids);
        Ok(self.fetch(fence, Row::get).await?.into_iter().collect())
    }

    pub(crate) async fn expired_leases(&mut self) -> Fallible<Vec<Uuid>> {
        let expired = sql("SELECT id FROM blackops.leases WHERE namespace = ? AND expires_at <= ?");
        self.fetch(expired.bind(self.namespace()).now(), Row::get).await
    }

    /// Those of `owners` that hold more than one lease.
    pub(crate) async fn busy_owners(&mut self, owners: Vec<Uuid>) -> Fallible<HashSet<Uuid>> {
        let busy = sql(
            "SELECT owner FROM blackops.leases WHERE owner IN ? GROUP BY owner HAVING count(*) > 1",
        );
        Ok(self.fetch(busy.list(owners), Row::get).await?.into_iter().collect())
    }

    pub(crate) async fn leases(&mut self) -> Fallible<Vec<Lease>> {
        self.fetch(sql(SELECT).then("WHERE namespace = ?").bind(self.namespace()), Lease::read)
            .await
    }

    /// Locks those of the leases that are still expired, and that nobody is settling.
    pub(crate) async fn seize(&mut self, ids: &[Uuid]) -> Fallible<Vec<Lease>> {
        let seize = sql(SELECT).then("WHERE id IN ? AND expires_at <= ? {FOR UPDATE SKIP LOCKED}");
        self.fetch(seize.list(ids.iter().copied()).now(), Lease::read).await
    }

    /// Marks a lease for its holder's attention, and keeps its members from being settled until the
    /// commit. Says whether it still exists.
    pub(crate) async fn flag_lease(&mut self, id: Uuid) -> Fallible<bool> {
        let lock = sql("SELECT 1 FROM blackops.leases WHERE id = ? {FOR UPDATE}").bind(id);
        let exists = !self.fetch(lock, |_| Ok(())).await?.is_empty();
        self.execute(sql("UPDATE blackops.leases SET cancelling = true WHERE id = ?").bind(id))
            .await?;
        Ok(exists)
    }

    pub(crate) async fn flagged_leases(&mut self, ids: Vec<Uuid>) -> Fallible<Vec<Lease>> {
        self.fetch(sql(SELECT).then("WHERE id IN ? AND cancelling").list(ids), Lease::read).await
    }

    /// The leases, each with only its open members.
    pub(crate) async fn open_leases(&mut self) -> Fallible<Vec<Lease>> {
        let mut leases = self.leases().await?;
        self.keep_open_members(&mut leases).await?;
        Ok(leases)
    }

    /// The lane of each operation that is running.
    pub(crate) async fn running_lanes(&mut self) -> Fallible<Vec<Lane>> {
        let running = self.open_leases().await?.into_iter().flat_map(|lease| lease.members);
        Ok(self.lanes_of(running.map(|member| member.id).collect()).await?.into_values().collect())
    }

    /// Leaves in each lease only the members that have not been settled.
    pub(crate) async fn keep_open_members(&mut self, leases: &mut [Lease]) -> Fallible<()> {
        let settled = self
            .settled(leases.iter().flat_map(|it| &it.members).map(|it| it.id).collect())
            .await?;
        for lease in leases {
            lease.members.retain(|member| !settled.contains_key(&(member.id, member.claim)));
        }
        Ok(())
    }
}
