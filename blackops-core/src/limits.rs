//! Limits by key.
//!
//! A limited operation waits in the queue like any other. A worker that takes it and finds its key
//! saturated parks it at the key's gate, out of the way of other keys. Each time a gate is visited,
//! by a claim or a settlement, the first in line get its free slots and go back in the queue.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, Utc};

use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::limit::{Gate, Limit, Starts};
use crate::store::Tx;
use crate::store::gates::{Changes, Stage, Ticket};
use crate::store::ready::Taken;
use crate::store::settle::Settlement;

/// The most parked tickets that one visit moves at one gate. Each of them brings another visit.
const MAX_MOVES: usize = 256;

/// Takes rows from the queue through their gates. Gives those that may start, at most `slots`.
pub(crate) async fn enter(
    tx: &mut Tx<'_>,
    arrivals: &[(Gate, Taken)],
    slots: usize,
) -> Fallible<HashSet<OperationId>> {
    let limits: BTreeMap<_, _> = arrivals.iter().map(|(gate, _)| (gate.id, gate.limit)).collect();
    let starts = tx.lock_gates(limits.keys().copied()).await?;
    let known = tx.tickets(arrivals.iter().map(|(_, row)| row.place.id).collect()).await?;
    let in_hand = arrivals.iter().map(|(gate, row)| {
        let fresh =
            Ticket { gate: gate.id, position: row.place.due_at, stage: Stage::Parked, row: *row };
        match known.get(&row.place.id) {
            Some(ticket) if ticket.stage == Stage::Offered => Ticket { row: *row, ..*ticket },
            Some(ticket) => Ticket { position: ticket.position, ..fresh },
            None => fresh,
        }
    });
    visit(tx, &limits, starts, in_hand.collect(), slots).await
}

/// Frees the slots of settled attempts. An ordered operation keeps its own until it has ended.
pub(crate) async fn leave(tx: &mut Tx<'_>, settled: &[&Settlement]) -> Fallible<()> {
    let gated = || settled.iter().filter_map(|it| Some((it.gate?, it)));
    let limits: BTreeMap<_, _> = gated().map(|(gate, _)| (gate.id, gate.limit)).collect();
    if limits.is_empty() {
        return Ok(());
    }
    let starts = tx.lock_gates(limits.keys().copied()).await?;
    let mut changes = Changes::default();
    for (gate, settlement) in gated() {
        match settlement.retry().filter(|_| gate.limit.ordered) {
            Some(row) => changes.tickets.push(Ticket {
                gate: gate.id,
                position: row.place.due_at,
                stage: Stage::Offered,
                row,
            }),
            None => changes.gone.push(settlement.id),
        }
    }
    tx.change_gates(&changes).await?;
    visit(tx, &limits, starts, Vec::new(), 0).await?;
    tx.drop_idle_gates(limits.into_keys().collect()).await
}

async fn visit(
    tx: &mut Tx<'_>,
    limits: &BTreeMap<i64, Limit>,
    mut starts: HashMap<i64, Starts>,
    in_hand: Vec<Ticket>,
    mut slots: usize,
) -> Fallible<HashSet<OperationId>> {
    let holders = tx.holders(limits.keys().copied().collect()).await?;
    let count = |gate: i64, stage| holders.get(&(gate, stage)).copied().unwrap_or(0);
    let line = |(&id, &limit)| Line {
        limit,
        starts: starts.remove(&id).unwrap_or_default(),
        offered: count(id, Stage::Offered),
        running: count(id, Stage::Running),
        tickets: Vec::new(),
    };
    let mut lines: BTreeMap<_, _> = limits.keys().copied().zip(limits.iter().map(line)).collect();

    let ours: HashSet<_> = in_hand.iter().map(Ticket::id).collect();
    for ticket in in_hand {
        lines.entry(ticket.gate).and_modify(|line| line.tickets.push((ticket, true)));
    }
    let wanted: Vec<_> = lines.iter().map(|(id, line)| (*id, line.reach())).collect();
    for ticket in tx.first_in_line(wanted.into_iter()).await? {
        if !ours.contains(&ticket.id()) {
            lines.entry(ticket.gate).and_modify(|line| line.tickets.push((ticket, false)));
        }
    }

    // The wait for the locks may have been long, and a rate counts from the real start.
    let now = tx.fresh_now();
    let mut changes = Changes::default();
    for (id, mut line) in lines {
        let started = line.advance(now, slots, &mut changes);
        slots -= started;
        if let (1.., Some(until)) = (started, line.starts.until(&line.limit)) {
            changes.starts.push((
                id,
                serde_json::to_string(&line.starts).unwrap_or_default(),
                Some(until),
            ));
        }
    }
    tx.change_gates(&changes).await?;
    Ok(changes.tickets.iter().filter(|it| it.stage == Stage::Running).map(Ticket::id).collect())
}

/// The front of the line at one gate.
struct Line {
    limit: Limit,
    starts: Starts,
    offered: usize,
    running: usize,
    /// Each with whether this transaction took its row from the queue, and so can start it.
    tickets: Vec<(Ticket, bool)>,
}

impl Line {
    /// How many of those that wait could move in this visit.
    fn reach(&self) -> usize {
        let by_rate =
            self.limit.burst().saturating_add(self.tickets.len()).saturating_sub(self.offered);
        self.limit
            .free_slots(self.offered + self.running)
            .min(by_rate)
            .min(MAX_MOVES + self.tickets.len())
    }

    /// Starts, offers or parks each ticket, and gives the number started.
    fn advance(&mut self, now: DateTime<Utc>, slots: usize, changes: &mut Changes) -> usize {
        let mut reach = self.reach();
        let mut tickets = std::mem::take(&mut self.tickets);
        tickets.sort_by_key(|(it, _)| (it.stage != Stage::Offered, it.position, it.id()));
        self.offered -=
            tickets.iter().filter(|(it, _)| it.stage == Stage::Offered).count().min(self.offered);

        let mut started = 0;
        for (mut ticket, in_hand) in tickets {
            let has_slot = ticket.stage == Stage::Offered;
            if ticket.stage == Stage::Queued {
                // It comes first, and no worker has reached it yet.
                reach = 0;
            }
            let may_start = in_hand && started < slots && self.starts.room(&self.limit, now) > 0;
            if has_slot || reach > 0 && (may_start || self.offered < self.limit.burst()) {
                reach -= usize::from(!has_slot);
                if may_start {
                    ticket.stage = Stage::Running;
                    self.starts.record(&self.limit, now, 1);
                    started += 1;
                } else {
                    self.offered += 1;
                    let allowed_at =
                        self.starts.room_at(&self.limit, self.offered).filter(|at| *at > now);
                    ticket.stage = Stage::Offered;
                    ticket.row.place.due_at = allowed_at.unwrap_or(ticket.row.place.due_at);
                    changes.queue.push(ticket.row);
                }
            } else {
                reach = 0;
                if !in_hand {
                    continue;
                }
            }
            changes.tickets.push(ticket);
        }
        started
    }
}
