//! Where each schedule stands, and the definitions of those made at run time.

use std::collections::HashMap;

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::operations::Values;
use super::sql::{Sql, sql, table};
use crate::error::Fallible;

/// A row of `schedule_states`.
#[derive(Clone, Debug)]
pub(crate) struct Cursor {
    pub name: String,
    /// The last minute that has been evaluated.
    pub at: DateTime<Utc>,
    /// Its first evaluation or, for one made at run time, when it was made.
    pub since: Option<DateTime<Utc>>,
    pub paused_at: Option<DateTime<Utc>>,
    /// `None` for a schedule that is declared in code.
    pub terms: Option<Terms>,
}

/// The definition of a schedule made at run time.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub operation_type: String,
    pub cron: String,
    pub timezone: String,
    pub value: String,
}

/// The cursor of a run-time schedule, and when it next needs looking at.
#[derive(Clone, Copy)]
pub(crate) struct Wake<'a> {
    pub name: &'a str,
    pub cursor_at: DateTime<Utc>,
    pub next_at: Option<DateTime<Utc>>,
}

/// A declared schedule, or all the run-time schedules of one type.
pub(crate) struct Family {
    pub name: String,
    /// `None` for a declared one.
    pub count: Option<u64>,
    pub cursor_at: DateTime<Utc>,
    pub next_at: Option<DateTime<Utc>>,
}

const COLUMNS: &str =
    "schedule_name, cursor_at, first_evaluated_at, paused_at, operation_type, cron, timezone, ";

fn select<'a>(values: Values) -> Sql<'a> {
    sql("SELECT ")
        .then(COLUMNS)
        .then(if values == Values::With { "value" } else { "''" })
        .then(" FROM blackops.schedule_states ")
}

impl Cursor {
    fn read(row: &mut Row) -> Fallible<Self> {
        let (name, at, since, paused_at) = (row.get()?, row.get()?, row.get()?, row.get()?);
        let terms = match row.get()? {
            None => None,
            Some(operation_type) => Some(Terms {
                operation_type,
                cron: row.get()?,
                timezone: row.get()?,
                value: row.get()?,
            }),
        };
        Ok(Self { name, at, since, paused_at, terms })
    }
}

fn by_name(cursors: Vec<Cursor>) -> HashMap<String, Cursor> {
    cursors.into_iter().map(|cursor| (cursor.name.clone(), cursor)).collect()
}

impl<'s> Tx<'s> {
    pub(crate) async fn cursors(
        &mut self,
        names: &[&str],
        values: Values,
    ) -> Fallible<HashMap<String, Cursor>> {
        let cursors = select(values).then("WHERE schedule_name IN ? AND namespace = ?");
        let cursors = cursors.list(names.iter().copied()).bind(self.namespace());
        self.fetch(cursors, Cursor::read).await.map(by_name)
    }

    /// Locks the cursors of declared schedules, whose `names` are sorted so that two runs cannot
    /// deadlock. A schedule that has none gets `initial`.
    pub(crate) async fn lock_cursors(
        &mut self,
        names: &[&str],
        initial: DateTime<Utc>,
    ) -> Fallible<HashMap<String, Cursor>> {
        let lock = sql(
            "INSERT INTO blackops.schedule_states AS s (schedule_name, namespace, cursor_at, first_evaluated_at)
             SELECT name, ?, ?, ? FROM ? r WHERE true
             ON CONFLICT (schedule_name, namespace) DO UPDATE SET cursor_at = s.cursor_at RETURNING ",
        );
        let names = table(names).column("name", |name| *name);
        let lock = lock.then(COLUMNS).then("value").bind(self.namespace()).bind(initial).now();
        self.fetch(lock.table(names), Cursor::read).await.map(by_name)
    }

    /// Locks a cursor, if there is one.
    pub(crate) async fn lock_cursor(&mut self, name: &str) -> Fallible<Option<Cursor>> {
        let lock =
            select(Values::With).then("WHERE schedule_name = ? AND namespace = ? {FOR UPDATE}");
        Ok(self.fetch(lock.bind(name).bind(self.namespace()), Cursor::read).await?.pop())
    }

    /// Stands in for the lock on a cursor that does not exist: whoever inserts it waits for this
    /// transaction, though the row is gone again. Gives `false` if there is one by now.
    pub(crate) async fn reserve_cursor(&mut self, name: &str) -> Fallible<bool> {
        let insert =
            sql("INSERT INTO blackops.schedule_states (schedule_name, namespace, cursor_at)
                          VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1");
        let insert = insert.bind(name).bind(self.namespace()).now();
        if self.fetch(insert, |_| Ok(())).await?.is_empty() {
            return Ok(false);
        }
        let delete =
            sql("DELETE FROM blackops.schedule_states WHERE schedule_name = ? AND namespace = ?");
        self.execute(delete.bind(name).bind(self.namespace())).await.map(|()| true)
    }

    /// Locks those of these cursors that are later than `time`.
    pub(crate) async fn lock_cursors_after(
        &mut self,
        names: &[&str],
        time: DateTime<Utc>,
    ) -> Fallible<Vec<Cursor>> {
        let lock = select(Values::Without).then(
            "WHERE schedule_name IN ? AND namespace = ? AND cursor_at > ?
             ORDER BY schedule_name {FOR UPDATE}",
        );
        let lock = lock.list(names.iter().copied()).bind(self.namespace()).bind(time);
        self.fetch(lock, Cursor::read).await
    }

    /// Locks run-time schedules of `types` that are due by `minute`, but for those named in `except`.
    /// One that somebody else has locked is theirs to evaluate, or is being changed.
    pub(crate) async fn lock_due(
        &mut self,
        types: &[&str],
        minute: DateTime<Utc>,
        except: Vec<&str>,
        limit: usize,
    ) -> Fallible<Vec<Cursor>> {
        let due = self.due(select(Values::With), types, minute, except);
        self.fetch(due.then("{ FOR UPDATE SKIP LOCKED}").bind(limit), Cursor::read).await
    }

    /// Whether [`lock_due`](Self::lock_due) has left any.
    pub(crate) async fn any_due(
        &mut self,
        types: &[&str],
        minute: DateTime<Utc>,
        except: Vec<&str>,
    ) -> Fallible<bool> {
        let due = self.due(select(Values::Without), types, minute, except);
        Ok(!self.fetch(due.bind(1u32), |_| Ok(())).await?.is_empty())
    }

    /// Takes its limit next. The namespace is hidden from the planner, which might walk the key for it.
    fn due<'a>(
        &self,
        select: Sql<'a>,
        types: &[&'a str],
        minute: DateTime<Utc>,
        except: Vec<&'a str>,
    ) -> Sql<'a>
    where
        's: 'a,
    {
        let due = select.then(
            "WHERE operation_type IN ? AND next_at <= ? AND namespace || '' = ?
               AND NOT (schedule_name IN ?) LIMIT ?",
        );
        // An empty list would keep the statement from being sent.
        let except = except.into_iter().chain([""]);
        due.list(types.iter().copied()).bind(minute).bind(self.namespace()).list(except)
    }

    /// The earliest time at which a run-time schedule of the type needs looking at.
    pub(crate) async fn next_wake(&mut self, of_type: &str) -> Fallible<Option<DateTime<Utc>>> {
        let next = sql("SELECT next_at FROM blackops.schedule_states
                        WHERE operation_type = ? AND next_at IS NOT NULL AND namespace = ?
                        ORDER BY next_at LIMIT 1");
        Ok(self.fetch(next.bind(of_type).bind(self.namespace()), Row::get).await?.pop())
    }

    /// The names of the run-time schedules of `types` whose cursors are later than `time`.
    pub(crate) async fn cursors_after(
        &mut self,
        types: &[&str],
        time: DateTime<Utc>,
    ) -> Fallible<Vec<String>> {
        let ahead = sql("SELECT schedule_name FROM blackops.schedule_states
                         WHERE cursor_at > ? AND cron IS NOT NULL
                           AND operation_type IN ? AND namespace || '' = ?");
        let ahead = ahead.bind(time).list(types.iter().copied()).bind(self.namespace());
        self.fetch(ahead, Row::get).await
    }

    /// The run-time schedules of `types` that come after `after` in order of name.
    pub(crate) async fn cursors_from(
        &mut self,
        types: &[&str],
        after: &str,
        limit: usize,
    ) -> Fallible<Vec<Cursor>> {
        let page = select(Values::Without).then(
            "WHERE schedule_name > ? AND namespace = ? AND operation_type IN ?
             ORDER BY schedule_name LIMIT ?",
        );
        let page = page.bind(after).bind(self.namespace()).list(types.iter().copied());
        self.fetch(page.bind(limit), Cursor::read).await
    }

    /// Everything that has a cursor, whichever binary it belongs to.
    pub(crate) async fn families(&mut self) -> Fallible<Vec<Family>> {
        let all = sql(
            "SELECT coalesce(operation_type, schedule_name), nullif(count(cron), 0), max(cursor_at), min(next_at)
             FROM blackops.schedule_states WHERE namespace = ?
             GROUP BY coalesce(operation_type, schedule_name), cron IS NULL ORDER BY 1",
        );
        let read = |row: &mut Row| {
            let (name, count) = (row.get()?, row.get()?);
            Ok(Family { name, count, cursor_at: row.get()?, next_at: row.get()? })
        };
        self.fetch(all.bind(self.namespace()), read).await
    }

    /// Moves cursors that this transaction has locked. As an upsert it probes the key for each row,
    /// whatever the planner believes.
    pub(crate) async fn move_cursors(&mut self, moves: &[Wake<'_>]) -> Fallible<()> {
        let rows = table(moves)
            .column("name", |it| it.name)
            .column("cursor_at", |it| it.cursor_at)
            .column("next_at", |it| it.next_at);
        let update = sql(
            "INSERT INTO blackops.schedule_states (namespace, schedule_name, cursor_at, next_at)
             SELECT ?, r.* FROM ? r WHERE true ON CONFLICT (schedule_name, namespace)
             DO UPDATE SET cursor_at = excluded.cursor_at, next_at = excluded.next_at",
        );
        self.execute(update.bind(self.namespace()).table(rows)).await
    }

    pub(crate) async fn set_paused(&mut self, name: &str, paused: bool) -> Fallible<()> {
        let update = sql("UPDATE blackops.schedule_states SET paused_at = ?
                          WHERE schedule_name = ? AND namespace = ?");
        let since = paused.then_some(self.now());
        self.execute(update.bind(since).bind(name).bind(self.namespace())).await
    }

    /// Stores a run-time schedule. Without `replace` it gives `false` if the name is taken.
    pub(crate) async fn put_schedule(
        &mut self,
        wake: Wake<'_>,
        terms: &Terms,
        replace: bool,
    ) -> Fallible<bool> {
        let insert = sql(
            "INSERT INTO blackops.schedule_states (schedule_name, namespace, cursor_at, next_at,
                 first_evaluated_at, operation_type, cron, timezone, value)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (schedule_name, namespace) DO ",
        )
        .then(match replace {
            true => {
                "UPDATE SET cursor_at = excluded.cursor_at, next_at = excluded.next_at,
                     cron = excluded.cron, timezone = excluded.timezone, value = excluded.value"
            }
            false => "NOTHING",
        })
        .then(" RETURNING 1");
        let insert = insert.bind(wake.name).bind(self.namespace()).bind(wake.cursor_at);
        let insert = insert.bind(wake.next_at).now().bind(&terms.operation_type);
        let insert = insert.bind(&terms.cron).bind(&terms.timezone).bind(&terms.value);
        Ok(!self.fetch(insert, |_| Ok(())).await?.is_empty())
    }

    /// Deletes a schedule, with those of its slots that have no operation for a purge to find.
    pub(crate) async fn delete_schedule(&mut self, name: &str) -> Fallible<()> {
        let slots = match self.is_borrowed() {
            // A run would wait for a claimed row with its whole batch, so admission drops those.
            true => "DELETE FROM blackops.schedule_occurrences WHERE operation_id IS NULL AND",
            false => {
                "DELETE FROM blackops.schedule_occurrences WHERE (operation_id IS NULL OR state = 'claimed') AND"
            }
        };
        let deletes = ["DELETE FROM blackops.schedule_states WHERE", slots];
        let ours = |delete| {
            let delete = sql(delete).then(" schedule_name = ? AND namespace = ?");
            delete.bind(name).bind(self.namespace())
        };
        self.execute_all(deletes.map(ours).into()).await
    }
}
