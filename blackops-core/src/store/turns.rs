//! Slots that wait for earlier ones of their schedule.
//!
//! The operation of such a slot is accepted at once, but is never due. The transaction that ends
//! the one before it makes it due, so a line of them drains with no scheduler running.

use std::collections::BTreeMap;

use super::Tx;
use super::column::Row;
use super::ready::Place;
use super::settle::Settlement;
use super::sql::{Sql, sql, table};
use crate::context::Origin;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::{NEVER, State, Strategy};

impl Tx<'_> {
    /// Gives the first in line its turn, in each of these schedules that has nothing under way.
    pub(crate) async fn advance_lines(&mut self, mut names: Vec<&str>) -> Fallible<()> {
        names.sort_unstable();
        names.dedup();
        let waiting = sql("SELECT name FROM ? r WHERE (
                               SELECT 1 FROM blackops.schedule_occurrences
                               WHERE state IN ('claimed', 'queued') AND pending_in = r.name
                                 AND namespace = ? AND turn = 'later' LIMIT 1) IS NOT NULL");
        let waiting = waiting.table(table(names).column("name", |name| name));
        let names: Vec<String> = self.fetch(waiting.bind(self.namespace()), Row::get).await?;
        if names.is_empty() {
            return Ok(());
        }
        if self.store.is_postgres() {
            // Not the schedule's row, which an application's transaction may hold for long.
            let lock = sql("SELECT pg_advisory_xact_lock(1651273580, hashtext(? || ' ' || ?))");
            self.execute(lock.bind(&self.store.shared.database.schema).bind(self.namespace()))
                .await?;
            self.holds_lines = true;
        }

        // A pause holds the line, but for what an operator has asked for since.
        let heads = sql(
            "SELECT (SELECT pending_id FROM blackops.schedule_occurrences o
                     WHERE state = 'queued' AND pending_in = r.name AND namespace = ?
                       AND coalesce((SELECT o.source <> 'slot' AND o.evaluated_at >= paused_at
                                     FROM blackops.schedule_states
                                     WHERE schedule_name = r.name AND namespace = o.namespace
                                       AND paused_at IS NOT NULL), true)
                     ORDER BY scheduled_at LIMIT 1)
             FROM ? r WHERE (SELECT 1 FROM blackops.schedule_occurrences
                             WHERE state IN ('claimed', 'accepted', 'running') AND pending_in = r.name
                               AND namespace = ? AND coalesce(turn, '') <> 'any' LIMIT 1) IS NULL",
        );
        let heads = heads.bind(self.namespace()).table(table(&names).column("name", |name| name));
        let heads: Vec<Option<_>> = self.fetch(heads.bind(self.namespace()), Row::get).await?;
        self.make_due(heads.into_iter().flatten().collect()).await
    }

    /// Passes over an operation that is locked: whoever is cancelling it advances the line next.
    async fn make_due(&mut self, ids: Vec<OperationId>) -> Fallible<()> {
        type Held = [(i64, OperationId)];
        fn of<'a>(statement: Sql<'a>, held: &Held) -> Sql<'a> {
            let statement = statement.then(" WHERE lane IN ? AND due_at = ? AND id IN ?");
            statement.list(held.iter().map(|it| it.0)).bind(NEVER).list(held.iter().map(|it| it.1))
        }
        let read = |row: &mut Row| Ok((row.get()?, row.get()?));
        let lock =
            sql("SELECT lane, id FROM blackops.operations WHERE id IN ? {FOR UPDATE SKIP LOCKED}");
        let held = self.fetch(lock.list(ids), read).await?;
        let lock = of(sql("SELECT lane, id FROM blackops.ready"), &held);
        let held = self.fetch(lock.then("{ FOR UPDATE SKIP LOCKED}"), read).await?;

        let now = self.fresh_now();
        let receipts = sql("UPDATE blackops.operations SET due_at = ? WHERE id IN ?").bind(now);
        let ready = of(sql("UPDATE blackops.ready SET due_at = ?").bind(now), &held);
        self.execute_all(vec![receipts.list(held.iter().map(|it| it.1)), ready]).await?;

        let lanes = self.lanes(held.iter().map(|it| it.0).collect::<Vec<_>>().into_iter()).await?;
        let mut by_state = BTreeMap::<_, Vec<_>>::new();
        for (lane, id) in held {
            self.news.queued(lane, now);
            let inline = lanes.get(&lane).is_some_and(|it| it.strategy() == Strategy::Inline);
            by_state
                .entry(if inline { State::Running } else { State::Accepted })
                .or_default()
                .push(id);
        }
        for (state, ids) in by_state {
            self.set_occurrence_state(ids, state).await?;
        }
        Ok(())
    }

    /// Cancels all the slots that wait in a schedule's line. It locks only their own rows, so it
    /// may be part of an application's transaction: none has a ticket, and none is left to advance.
    pub(crate) async fn cancel_line(&mut self, name: &str) -> Fallible<()> {
        let pending = self.pending_of(vec![name]).await?;
        let ids: Vec<_> =
            pending.iter().filter(|it| it.state == State::Queued).map(|it| it.id).collect();
        let places = sql("SELECT lane, id FROM blackops.operations WHERE id IN ?").list(ids);
        let read = |row: &mut Row| Ok(Place { track: row.get()?, due_at: NEVER, id: row.get()? });
        let places = self.fetch(places, read).await?;
        let taken = self.take_all(places).await?;

        let (unlinked, now) = (Origin::default(), self.now());
        let cancelled: Vec<_> =
            taken.iter().map(|it| Settlement::cancelled(it, &unlinked, now)).collect();
        let Some(Settlement { attempt, .. }) = cancelled.first() else { return Ok(()) };
        self.settle(&cancelled.iter().collect::<Vec<_>>(), &[]).await?;
        let ids = cancelled.iter().map(|it| it.id).collect();
        self.close_occurrences(ids, attempt.state, attempt.category.as_ref()).await.map(drop)
    }

    /// The operations in inline `lanes` that have been given their turn, and never attempted.
    pub(crate) async fn given_their_turn(&mut self, lanes: Vec<i64>) -> Fallible<Vec<Place>> {
        let due = sql("SELECT lane, due_at, id FROM blackops.ready
                       WHERE lane IN ? AND due_at < ? AND claims = 0");
        self.fetch(due.list(lanes).bind(NEVER), Place::read).await
    }
}
