//! Letters to workflows, and waking those that are suspended.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::column::Row;
use super::operations::{Stored, Values};
use super::ready::Place;
use super::settle::Attempt;
use super::sql::{sql, table};
use super::{Tx, ready};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::lifecycle::State;
use crate::workflow::Kind;

/// Something from outside that a run has not put in its history yet.
#[derive(Clone, Debug)]
pub(crate) struct Letter {
    pub operation_id: OperationId,
    pub id: Uuid,
    pub sent_at: DateTime<Utc>,
    pub kind: Kind,
    /// A signal's name, or the id of a child or a call.
    pub name: String,
    pub data: String,
    /// Of a call, from its own record.
    pub result: Option<String>,
}

impl Letter {
    pub(crate) fn new(
        operation_id: OperationId,
        kind: Kind,
        name: String,
        data: String,
        sent_at: DateTime<Utc>,
    ) -> Self {
        Self { operation_id, id: Uuid::now_v7(), sent_at, kind, name, data, result: None }
    }
}

impl Tx<'_> {
    pub(crate) async fn post(&mut self, letters: &[Letter]) -> Fallible<()> {
        let rows = table(letters)
            .column("id", |it| it.id)
            .column("operation_id", |it| it.operation_id)
            .column("sent_at", |it| it.sent_at)
            .column("kind", |it| it.kind)
            .column("name", |it| &it.name)
            .column("data", |it| &it.data);
        let insert = sql(
            "INSERT INTO blackops.letters (id, operation_id, sent_at, kind, name, data) SELECT * FROM ? r",
        );
        self.execute(insert.table(rows)).await
    }

    /// Oldest first.
    pub(crate) async fn letters(&mut self, runs: Vec<OperationId>) -> Fallible<Vec<Letter>> {
        let letters = sql(
            "SELECT operation_id, id, sent_at, kind, name, data,
                CASE kind WHEN 'call' THEN (SELECT result FROM blackops.call_ends WHERE id = l.name{::uuid}) END
             FROM blackops.letters l WHERE operation_id IN ?",
        );
        let read = |row: &mut Row| {
            let (operation_id, id, sent_at) = (row.get()?, row.get()?, row.get()?);
            Ok(Letter {
                operation_id,
                id,
                sent_at,
                kind: row.get()?,
                name: row.get()?,
                data: row.get()?,
                result: row.get()?,
            })
        };
        let mut letters = self.fetch(letters.list(runs), read).await?;
        letters.sort_by_key(|letter| (letter.sent_at, letter.id));
        Ok(letters)
    }

    pub(crate) async fn mail_counts(
        &mut self,
        runs: Vec<OperationId>,
    ) -> Fallible<HashMap<OperationId, u32>> {
        let counts = sql(
            "SELECT operation_id, count(*) FROM blackops.letters WHERE operation_id IN ? GROUP BY operation_id",
        );
        Ok(self
            .fetch(counts.list(runs), |row| Ok((row.get()?, row.get()?)))
            .await?
            .into_iter()
            .collect())
    }

    /// How many signals each run has not read, and their bytes.
    pub(crate) async fn unread_signals(
        &mut self,
        runs: Vec<OperationId>,
    ) -> Fallible<HashMap<OperationId, (u32, u64)>> {
        let unread =
            sql("SELECT operation_id, count(*), sum(octet_length(data)) FROM blackops.letters
            WHERE operation_id IN ? AND kind = 'signal' GROUP BY operation_id");
        let read = |row: &mut Row| Ok((row.get()?, (row.get()?, row.get()?)));
        Ok(self.fetch(unread.list(runs), read).await?.into_iter().collect())
    }

    pub(crate) async fn delete_letters(&mut self, ids: Vec<Uuid>) -> Fallible<()> {
        self.execute(sql("DELETE FROM blackops.letters WHERE id IN ?").list(ids)).await
    }

    /// Makes those of the locked `runs` that are suspended in `state` due now.
    pub(crate) async fn wake(&mut self, runs: Vec<OperationId>, state: State) -> Fallible<()> {
        let last = self.last_attempts(runs, Values::Without).await?;
        self.wake_after(last, state).await
    }

    /// Like [`wake`](Self::wake), given the runs' last attempts.
    pub(crate) async fn wake_after(
        &mut self,
        mut last: HashMap<OperationId, Attempt>,
        state: State,
    ) -> Fallible<()> {
        let now = self.now();
        last.retain(|_, last| last.state == state && last.retry_at > Some(now));
        let lanes = self
            .operations(last.keys().copied().collect::<Vec<_>>().into_iter(), Values::Without)
            .await?;
        let place = |it: &Stored| {
            Some(Place { track: it.lane, due_at: last.get(&it.id)?.retry_at?, id: it.id })
        };
        let mut woken = self.take_all(lanes.values().filter_map(place).collect()).await?;
        woken.iter_mut().for_each(|row| row.place.due_at = now);

        // The key of a row in the queue must still follow from its last attempt, or its ticket.
        let claims =
            table(&woken).column("run", |it| it.place.id).column("last", |it| it.member.claim - 1);
        let attempts = sql(
            "UPDATE blackops.attempts SET retry_at = ? WHERE
             {ctid = ANY (ARRAY(SELECT (SELECT ctid FROM blackops.attempts WHERE operation_id = run AND claim = r.last)}
             [(operation_id, claim) IN (SELECT run, r.last] FROM ? r){)}",
        );
        let tickets = sql("UPDATE blackops.tickets SET due_at = ? WHERE id IN ?");
        let tickets = tickets.bind(now).list(woken.iter().map(|it| it.place.id));
        let queue = ready::insert(&woken, &mut self.news);
        self.execute_all(vec![attempts.bind(now).table(claims), tickets, queue]).await
    }

    /// The runs that have been parked and not tried again since, of any namespace.
    pub(crate) async fn parked_runs(&mut self) -> Fallible<Vec<OperationId>> {
        let parked = sql(
            "SELECT operation_id FROM blackops.attempts WHERE state = 'parked' AND retry_at > ?",
        );
        self.fetch(parked.now(), Row::get).await
    }
}
