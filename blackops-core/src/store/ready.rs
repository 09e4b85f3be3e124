//! The queue: one narrow row for each operation that waits for an attempt.

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::lanes::Lane;
use super::leases::{Lease, Member};
use super::operations::Stored;
use super::sql::{Sql, sql, table};
use super::wake::News;
use crate::error::Fallible;
use crate::id::OperationId;

const TAKEN: &str = " RETURNING lane, due_at, id, claims, attempts";

/// A place in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// A lane's id or, for its suspects, the negative of that. So a worker can take suspects one at
    /// a time without walking past anything.
    pub track: i64,
    pub due_at: DateTime<Utc>,
    pub id: OperationId,
}

impl Place {
    pub(crate) fn track(lane: i64, suspect: bool) -> i64 {
        if suspect { -lane } else { lane }
    }

    pub(super) fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self { track: row.get()?, due_at: row.get()?, id: row.get()? })
    }
}

/// A row that has been removed from the queue, and must be leased or settled before the commit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Taken {
    pub place: Place,
    pub member: Member,
}

impl Taken {
    /// The row of an operation that has had so many claims, and spent so many attempts.
    pub(crate) fn new(place: Place, claims: u32, attempts: u32) -> Self {
        let member = Member {
            id: place.id,
            claim: claims + 1,
            attempt: attempts + 1,
            suspect: place.track < 0,
            due_at: Some(place.due_at),
        };
        Self { place, member }
    }

    /// Reads `lane, due_at, id, claims, attempts`.
    pub(super) fn read(row: &mut Row) -> Fallible<Self> {
        Ok(Self::new(Place::read(row)?, row.get()?, row.get()?))
    }
}

/// The first row of a track.
#[derive(Debug)]
pub(crate) struct Head {
    pub track: i64,
    pub due_at: DateTime<Utc>,
    pub lane: Lane,
    pub paused: bool,
    /// Its queue has a limit.
    pub limited: bool,
}

/// Whether a claim has seen to the pause and the limit of its queues.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Control {
    /// It must pass over queues that have either.
    Unchecked,
    Checked,
}

/// Puts rows in the queue, as they were before their next claim.
pub(super) fn insert<'a>(rows: &[Taken], news: &mut News) -> Sql<'a> {
    rows.iter().for_each(|row| news.queued(row.place.track, row.place.due_at));
    let rows = table(rows)
        .column("lane", |it| it.place.track)
        .column("due_at", |it| it.place.due_at)
        .column("id", |it| it.place.id)
        .column("claims", |it| it.member.claim - 1)
        .column("attempts", |it| it.member.attempt - 1);
    sql("INSERT INTO blackops.ready (lane, due_at, id, claims, attempts) SELECT * FROM ? r")
        .table(rows)
}

/// Confines a statement on the queue to the rows at `places`, with one index probe each.
pub(super) fn at(statement: Sql<'_>, places: Vec<Place>) -> Sql<'_> {
    let places = table(places)
        .column("track", |it| it.track)
        .column("due", |it| it.due_at)
        .column("run", |it| it.id);
    let condition = " WHERE
        {ctid = ANY (ARRAY(SELECT (SELECT ctid FROM blackops.ready WHERE (lane, due_at, id) = (track, due, run))}
        [(lane, due_at, id) IN (SELECT track, due, run] FROM ? r){)}";
    statement.then(condition).table(places)
}

fn from_starts<'a>(call: Sql<'a>, starts: &[Place], limit: usize) -> Sql<'a> {
    let call =
        call.array(starts.iter().map(|it| it.track)).array(starts.iter().map(|it| it.due_at));
    call.array(starts.iter().map(|it| it.id)).bind(limit).now()
}

impl Tx<'_> {
    /// The head of every track that has one, at one index probe each.
    pub(crate) async fn heads(&mut self) -> Fallible<Vec<Head>> {
        let heads = sql("WITH RECURSIVE tracks (track) AS (
                 SELECT min(lane) FROM blackops.ready
                 UNION ALL
                 SELECT (SELECT min(lane) FROM blackops.ready WHERE lane > track)
                 FROM tracks WHERE track IS NOT NULL)
             SELECT track, (SELECT min(due_at) FROM blackops.ready WHERE lane = track),
                    l.id, l.queue, l.type, l.priority, l.gated, l.workflow, q.paused_at IS NOT NULL, q.limits IS NOT NULL
             FROM tracks CROSS JOIN blackops.lanes l
             LEFT JOIN blackops.queues q ON q.namespace = l.namespace AND q.name = l.queue
             WHERE l.id = abs(track) AND l.namespace = ?");
        let read = |row: &mut Row| {
            Ok(Head {
                track: row.get()?,
                due_at: row.get()?,
                lane: Lane::read(row)?,
                paused: row.get()?,
                limited: row.get()?,
            })
        };
        self.fetch(heads.bind(self.namespace()), read).await
    }

    /// Takes up to `limit` due rows, emptying each track from its start before trying the next.
    /// Starting from a remembered place avoids the dead index entries that earlier claims left.
    pub(crate) async fn take(
        &mut self,
        starts: &[Place],
        limit: usize,
        control: Control,
    ) -> Fallible<Vec<Taken>> {
        let checked = control == Control::Checked;
        if self.store.is_postgres() {
            let take =
                from_starts(sql("SELECT * FROM blackops.take(?, ?, ?, ?, ?, ?)"), starts, limit);
            return self.fetch(take.bind(checked), Taken::read).await;
        }

        let mut taken = Vec::new();
        for start in starts {
            let due = sql("SELECT lane, due_at, id, claims, attempts FROM blackops.ready
                 WHERE (? OR NOT EXISTS (SELECT 1 FROM blackops.queues WHERE (namespace, name) =
                            (SELECT namespace, queue FROM blackops.lanes WHERE id = abs(?))))
                   AND lane = ? AND due_at <= ? ORDER BY due_at, id LIMIT ?");
            let due = due
                .bind(checked)
                .bind(start.track)
                .bind(start.track)
                .now()
                .bind(limit - taken.len());
            let rows = self.fetch(due, Taken::read).await?;
            if let Some(Taken { place: last, .. }) = rows.last() {
                let delete =
                    sql("DELETE FROM blackops.ready WHERE lane = ? AND (due_at, id) <= (?, ?)");
                self.execute(delete.bind(last.track).bind(last.due_at).bind(last.id)).await?;
            }
            taken.extend(rows);
            if taken.len() == limit {
                break;
            }
        }
        Ok(taken)
    }

    /// On PostgreSQL, [`take`](Self::take) and [`lease`](Self::lease) as one statement, which needs
    /// no transaction. It sets the times of `lease` and of this transaction, but not the members.
    pub(crate) async fn take_and_lease(
        &mut self,
        starts: &[Place],
        limit: usize,
        lease: &mut Lease,
    ) -> Fallible<(Vec<Taken>, Vec<Stored>)> {
        let length = lease.length();
        let claim =
            sql("SELECT ?, (queued).*, (operation).id, (operation).lane, (operation).max_attempts,
                    (operation).backoff_ms, (operation).max_backoff_ms, (operation).timeout_ms,
                    (operation).origin, (operation).value
             FROM blackops.claim(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
        let claim =
            from_starts(claim.now(), starts, limit).bind(lease.id).bind(lease.owner).bind(length);
        let claim = claim.bind(lease.crowded).bind(self.namespace());
        let read = |row: &mut Row| {
            lease.claimed_at = row.get()?;
            Ok((Taken::read(row)?, Stored::read(row)?))
        };
        let claimed = self.fetch(claim, read).await?;
        if !claimed.is_empty() {
            self.set_time(lease.claimed_at);
        }
        lease.expires_at = lease.claimed_at + length;
        Ok(claimed.into_iter().unzip())
    }

    /// Takes the rows at `places`, except those that another process has.
    pub(crate) async fn take_all(&mut self, places: Vec<Place>) -> Fallible<Vec<Taken>> {
        self.fetch(at(sql("DELETE FROM blackops.ready"), places).then(TAKEN), Taken::read).await
    }

    /// Like [`take_all`](Self::take_all), for operations that have never been claimed.
    pub(crate) async fn take_unclaimed(&mut self, places: Vec<Place>) -> Fallible<Vec<Taken>> {
        let take = at(sql("DELETE FROM blackops.ready"), places).then(" AND claims = 0");
        self.fetch(take.then(TAKEN), Taken::read).await
    }

    /// The row that has been due longest on any of `tracks`.
    pub(crate) async fn first_on(&mut self, tracks: &[i64]) -> Fallible<Option<Place>> {
        let mut firsts = Vec::new();
        for track in tracks {
            let first = sql(
                "SELECT lane, due_at, id FROM blackops.ready WHERE lane = ? ORDER BY due_at, id LIMIT 1",
            );
            firsts.extend(self.fetch(first.bind(*track), Place::read).await?);
        }
        Ok(firsts.into_iter().min_by_key(|place| (place.due_at, place.id)))
    }

    /// Every row of `lanes` that can come due, which should be few.
    pub(crate) async fn waiting_in(
        &mut self,
        lanes: impl Iterator<Item = i64>,
    ) -> Fallible<Vec<Place>> {
        let rows =
            sql("SELECT lane, due_at, id FROM blackops.ready WHERE lane IN ? AND due_at < ?");
        let rows = rows.list(lanes.flat_map(|lane| [lane, -lane]));
        self.fetch(rows.bind(crate::rules::lifecycle::NEVER), Place::read).await
    }
}
