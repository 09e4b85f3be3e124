//! The lines that form at limits by key.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::ready::{self, Place, Taken};
use super::sql::{Sql, sql, table};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::limit::Starts;
use crate::word::words;

words! {
    pub(crate) enum Stage {
        /// In the queue, and not yet seen by a worker. Only ordered operations have a ticket then.
        Queued = "queued",
        /// Out of the queue, so that other keys get past.
        Parked = "parked",
        /// In the queue, with a slot kept for it.
        Offered = "offered",
        Running = "running",
    }
}

/// An operation's place at its gate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    pub gate: i64,
    /// With the id, its order in the line.
    pub position: DateTime<Utc>,
    pub stage: Stage,
    /// Its row in the queue, or the one that it will get back.
    pub row: Taken,
}

const COLUMNS: &str =
    "SELECT t.gate, t.position, t.state, t.lane, t.due_at, t.id, t.claims, t.attempts ";

impl Ticket {
    fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self {
            gate: row.get()?,
            position: row.get()?,
            stage: row.get()?,
            row: Taken::read(row)?,
        })
    }

    pub(crate) fn id(&self) -> OperationId {
        self.row.place.id
    }
}

/// What one transaction changes at its gates.
#[derive(Default)]
pub(crate) struct Changes {
    pub tickets: Vec<Ticket>,
    pub gone: Vec<OperationId>,
    pub queue: Vec<Taken>,
    /// For each gate, its recent starts and when they stop mattering.
    pub starts: Vec<(i64, String, Option<DateTime<Utc>>)>,
}

impl Tx<'_> {
    /// Locks gates, in the sorted order of `ids` so that two workers cannot deadlock.
    pub(crate) async fn lock_gates(
        &mut self,
        ids: impl Iterator<Item = i64>,
    ) -> Fallible<HashMap<i64, Starts>> {
        let lock =
            sql("INSERT INTO blackops.gates AS g (id, starts) SELECT id, ? FROM ? r WHERE true
                        ON CONFLICT (id) DO UPDATE SET starts = g.starts RETURNING id, starts");
        let gates = self.fetch(lock.bind("[]").table(table(ids).column("id", |id| id)), |row| {
            Ok((row.get()?, row.json()?))
        });
        Ok(gates.await?.into_iter().collect())
    }

    pub(crate) async fn tickets(
        &mut self,
        ids: Vec<OperationId>,
    ) -> Fallible<HashMap<OperationId, Ticket>> {
        let tickets = sql(COLUMNS).then("FROM blackops.tickets t WHERE id IN ?").list(ids);
        Ok(self.fetch(tickets, Ticket::read).await?.into_iter().map(|it| (it.id(), it)).collect())
    }

    /// How many tickets at each gate are offered, and how many running.
    pub(crate) async fn holders(
        &mut self,
        gates: Vec<i64>,
    ) -> Fallible<HashMap<(i64, Stage), usize>> {
        let holders = sql("SELECT gate, state, count(*) FROM blackops.tickets
                           WHERE gate IN ? AND holds = true GROUP BY gate, state");
        let read = |row: &mut Row| Ok(((row.get()?, row.get()?), row.get::<u32>()? as usize));
        Ok(self.fetch(holders.list(gates), read).await?.into_iter().collect())
    }

    /// The first so many that wait at each gate, in no particular order.
    pub(crate) async fn first_in_line(
        &mut self,
        wanted: impl Iterator<Item = (i64, usize)>,
    ) -> Fallible<Vec<Ticket>> {
        // SQLite takes only a constant limit. Rounding keeps the statements few.
        let mut by_count = BTreeMap::<_, Vec<_>>::new();
        for (gate, count) in wanted.filter(|(_, count)| *count > 0) {
            by_count.entry(count.next_power_of_two()).or_default().push(gate);
        }
        let mut tickets = Vec::new();
        for (count, gates) in by_count {
            let first = sql(COLUMNS)
                .then(match self.store.is_postgres() {
                    true => "FROM ? r CROSS JOIN LATERAL (SELECT * ",
                    false => "FROM ? r CROSS JOIN blackops.tickets t WHERE t.id IN (SELECT id ",
                })
                .then("FROM blackops.tickets WHERE gate = r.wanted AND holds = false ORDER BY position, id LIMIT ?){ t}");
            let first = first.table(table(gates).column("wanted", |gate| gate)).bind(count);
            tickets.extend(self.fetch(first, Ticket::read).await?);
        }
        Ok(tickets)
    }

    /// The first row of `queue` that a parked operation waits for: one that has a slot kept for it,
    /// or is before it in line.
    pub(crate) async fn ahead_in_queue(
        &mut self,
        parked: OperationId,
        queue: &str,
    ) -> Fallible<Option<Place>> {
        let Some(parked) = self.tickets(vec![parked]).await?.remove(&parked) else {
            return Ok(None);
        };
        let mut ahead = self.first_in_line([(parked.gate, 1)].into_iter()).await?;
        let offered = sql(COLUMNS).then("FROM blackops.tickets t WHERE gate = ? AND holds = true");
        ahead.extend(self.fetch(offered.bind(parked.gate), Ticket::read).await?);
        ahead.retain(|it| matches!(it.stage, Stage::Offered | Stage::Queued));
        ahead.sort_by_key(|it| (it.stage != Stage::Offered, it.position, it.id()));

        let lane = |ticket: &Ticket| ticket.row.place.track.abs();
        let lanes = self.lanes(ahead.iter().map(lane).collect::<Vec<_>>().into_iter()).await?;
        let in_queue = |it: &&Ticket| lanes.get(&lane(it)).is_some_and(|lane| lane.queue == queue);
        Ok(ahead.iter().find(in_queue).map(|ticket| ticket.row.place))
    }

    pub(crate) async fn change_gates(&mut self, changes: &Changes) -> Fallible<()> {
        let gone =
            sql("DELETE FROM blackops.tickets WHERE id IN ?").list(changes.gone.iter().copied());
        let starts = table(&changes.starts)
            .column("id", |it| it.0)
            .column("starts", |it| &it.1)
            .column("until", |it| it.2);
        let starts = sql(
            "INSERT INTO blackops.gates (id, starts, needed_until) SELECT * FROM ? r WHERE true
                          ON CONFLICT (id) DO UPDATE
                          SET starts = excluded.starts, needed_until = excluded.needed_until",
        )
        .table(starts);
        let queue = ready::insert(&changes.queue, &mut self.news);
        self.execute_all(vec![upsert(&changes.tickets), gone, starts, queue]).await
    }

    /// Removes those of the locked `gates` that have nobody in line and no start to remember.
    pub(crate) async fn drop_idle_gates(&mut self, gates: Vec<i64>) -> Fallible<()> {
        let idle = sql("DELETE FROM blackops.gates AS g WHERE id IN ? AND (needed_until IS NULL OR needed_until <= ?)
                        AND (SELECT 1 FROM blackops.tickets WHERE gate = g.id LIMIT 1) IS NULL");
        self.execute(idle.list(gates).now()).await
    }

    /// Locks some gates whose last start has stopped mattering, from `after` on.
    pub(crate) async fn lock_stale_gates(
        &mut self,
        after: i64,
        limit: usize,
    ) -> Fallible<Vec<i64>> {
        let stale = sql("SELECT id FROM blackops.gates WHERE id > ? AND needed_until <= ?
                         ORDER BY id LIMIT ? {FOR UPDATE SKIP LOCKED}");
        self.fetch(stale.bind(after).now().bind(limit), Row::get).await
    }
}

fn upsert(tickets: &[Ticket]) -> Sql<'_> {
    let rows = table(tickets)
        .column("id", Ticket::id)
        .column("gate", |it| it.gate)
        .column("position", |it| it.position)
        .column("lane", |it| it.row.place.track)
        .column("due_at", |it| it.row.place.due_at)
        .column("claims", |it| it.row.member.claim - 1)
        .column("attempts", |it| it.row.member.attempt - 1)
        .column("holds", |it| matches!(it.stage, Stage::Offered | Stage::Running))
        .column("state", |it| it.stage);
    sql("INSERT INTO blackops.tickets (id, gate, position, lane, due_at, claims, attempts, holds, state)
         SELECT * FROM ? r WHERE true
         ON CONFLICT (id) DO UPDATE SET lane = excluded.lane, due_at = excluded.due_at,
             claims = excluded.claims, attempts = excluded.attempts, holds = excluded.holds,
             state = excluded.state")
    .table(rows)
}
