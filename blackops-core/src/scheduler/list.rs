//! What operators ask about schedules.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use super::evaluate::lines;
use super::plan::{Calendars, Plan, declared_names, require_possible};
use crate::clock;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::rules::evaluation::{latest_cursor, start_of_future};
use crate::rules::lifecycle::{State, Strategy};
use crate::rules::policy::SchedulePolicy;
use crate::runtime::Runtime;
use crate::store::Tx;
use crate::store::cursors::Cursor;
use crate::store::occurrences::Occurrence;
use crate::store::operations::Values;
use crate::word::words;

/// How long a slot may go unevaluated before that is a problem: a whole tick has been missed.
pub(crate) const OVERDUE_AFTER: TimeDelta = TimeDelta::minutes(2);

const MAX_PAGE: usize = 10_000;

words! {
    /// How a schedule is doing. The first that applies is given.
    #[non_exhaustive]
    pub enum ScheduleStatus {
        /// A wrong clock has left its cursor in the future, and it needs a repair.
        CursorAhead = "cursor_ahead",
        /// An operator has paused it.
        Paused = "paused",
        /// No scheduler has evaluated it yet.
        New = "new",
        /// A slot came over two minutes ago, and nobody has evaluated it.
        Overdue = "overdue",
        /// Its newest slot was skipped or put in line for an operation that has still not ended.
        Blocked = "blocked",
        /// None of the above.
        Active = "active",
    }
}

/// A schedule, with its next and last slots.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScheduleSummary {
    /// The name of the schedule: `TYPE:KEY` for one made at run time.
    pub name: String,
    /// The type of operation that it starts.
    #[serde(rename = "type")]
    pub operation_type: String,
    /// Who runs that operation.
    pub strategy: Strategy,
    /// `false` for one made at run time.
    pub declared: bool,
    /// The cron expression.
    pub cron: String,
    /// The expression in plain English.
    pub description: String,
    /// The IANA zone in which the expression is read.
    pub timezone: String,
    /// What it does about missed slots, overlaps and clock changes.
    pub policy: SchedulePolicy,
    /// How it is doing.
    pub status: ScheduleStatus,
    /// When it was paused, if it is.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub paused_at: Option<DateTime<Utc>>,
    /// The oldest slot that nobody has evaluated, if that is overdue.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub overdue_since: Option<DateTime<Utc>>,
    /// The unfinished operation that its newest slot was skipped or put in line for.
    pub blocked_by: Option<OperationId>,
    /// The first slot after both the present time and the cursor.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub next_at: Option<DateTime<Utc>>,
    /// The last minute that has been evaluated. A run-time schedule is evaluated only when it is due.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub cursor_at: Option<DateTime<Utc>>,
    /// The newest slot on record, up to the present minute.
    pub last: Option<Occurrence>,
}

/// Some of the schedules, in order of name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SchedulePage {
    /// Declared ones and those made at run time alike.
    pub schedules: Vec<ScheduleSummary>,
    /// The names of run-time schedules whose expression or zone this binary cannot read. They fail
    /// every run that finds them due.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<String>,
    /// If there are more, the `after` that gives them.
    pub next: Option<String>,
}

/// What the database has a cursor for, and this application cannot run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OrphanedSchedule {
    /// The name of a declared schedule, or `TYPE:*` for all the run-time schedules of a type.
    pub name: String,
    /// How many schedules that is.
    pub count: u64,
    /// The last minute that anybody evaluated.
    #[serde(serialize_with = "clock::serialize")]
    pub cursor_at: DateTime<Utc>,
    /// Whether its evaluation is overdue. If not, another binary may be running it.
    pub abandoned: bool,
}

impl Runtime {
    /// The schedules that the application declares, in order of name.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn schedules(&self) -> Result<Vec<ScheduleSummary>, RuntimeError> {
        self.on_schedule("", |runtime, all| async move {
            let mut tx = runtime.store().read().await?;
            let declared = declared(&runtime, &mut tx, &all).await?;
            let summaries = summarize(&mut tx, declared).await?;
            tx.commit().await.map(|()| summaries)
        })
        .await
    }

    /// Up to `limit` schedules, at most 10,000, whose names come after `after`.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn schedule_page(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> Result<SchedulePage, RuntimeError> {
        // No name has a NUL, which PostgreSQL would refuse.
        let after = after.and_then(|it| it.split('\0').next()).unwrap_or_default();
        let limit = limit.clamp(1, MAX_PAGE);
        self.on_schedule(after, |runtime, after| async move {
            let (registry, mut calendars) = (runtime.registry(), Calendars::default());
            let mut tx = runtime.store().read().await?;
            let mut found = declared(&runtime, &mut tx, &after).await?;
            let mut made = tx.cursors_from(&registry.schedulable(), &after, limit + 1).await?;
            let mut names: Vec<_> =
                found.iter().map(|it| &it.0.name).chain(made.iter().map(|it| &it.name)).collect();
            names.sort();
            let next = names.get(limit).map(|_| names[limit - 1].clone());
            let on_page = |name: &String| next.as_ref().is_none_or(|last| name <= last);
            found.retain(|(plan, _)| on_page(&plan.name));
            made.retain(|cursor| on_page(&cursor.name));
            let mut unreadable = Vec::new();
            for cursor in made {
                let Some(terms) = &cursor.terms else { continue };
                match Plan::stored(registry, &cursor.name, terms, &mut calendars) {
                    Ok(plan) => found.push((plan, Some(cursor))),
                    Err(_) => unreadable.push(cursor.name),
                }
            }
            found.sort_by(|a, b| a.0.name.cmp(&b.0.name));
            let schedules = summarize(&mut tx, found).await?;
            tx.commit().await.map(|()| SchedulePage { schedules, unreadable, next })
        })
        .await
    }

    /// One schedule.
    ///
    /// # Errors
    ///
    /// If there is no such schedule, or the database fails.
    pub async fn schedule(&self, name: &str) -> Result<ScheduleSummary, RuntimeError> {
        self.on_schedule(name, |runtime, name| async move {
            let mut tx = runtime.store().read().await?;
            let found = Plan::find(runtime.registry(), &mut tx, &name).await?;
            let summary = summarize(&mut tx, vec![found]).await?.remove(0);
            tx.commit().await.map(|()| summary)
        })
        .await
    }

    /// The schedules that are stored, but that this application does not have.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn orphaned_schedules(&self) -> Result<Vec<OrphanedSchedule>, RuntimeError> {
        let declared = declared_names(self.registry());
        let types = self.registry().schedulable();
        let orphans = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let (mut families, now) = (tx.families().await?, tx.now());
            tx.commit().await?;
            families
                .retain(|it| !it.count.map_or(&declared, |_| &types).contains(&it.name.as_str()));
            let orphans = families.into_iter().map(|it| OrphanedSchedule {
                name: it.name + if it.count.is_some() { ":*" } else { "" },
                count: it.count.unwrap_or(1),
                cursor_at: it.cursor_at,
                abandoned: it.next_at.unwrap_or(it.cursor_at + TimeDelta::minutes(1))
                    + OVERDUE_AFTER
                    < now,
            });
            Ok(orphans.collect())
        });
        orphans.await
    }

    /// Up to `limit` occurrences of a schedule, newest first. The schedule may have been removed.
    ///
    /// # Errors
    ///
    /// If neither the application nor the database knows the name, or the database fails.
    pub async fn schedule_history(
        &self,
        name: &str,
        limit: usize,
    ) -> Result<Vec<Occurrence>, RuntimeError> {
        require_possible(self.registry(), name)?;
        self.on_schedule(name, |runtime, name| async move {
            let mut tx = runtime.store().read().await?;
            let occurrences = tx.occurrences(&name, limit).await?;
            if occurrences.is_empty() {
                Plan::find(runtime.registry(), &mut tx, &name).await?;
            }
            tx.commit().await.map(|()| occurrences)
        })
        .await
    }
}

type Found = (Plan, Option<Cursor>);

/// The declared schedules whose names come after `after`.
async fn declared(runtime: &Runtime, tx: &mut Tx<'_>, after: &str) -> Fallible<Vec<Found>> {
    let mut schedules = runtime.registry().schedules();
    schedules.retain(|(schedule, _)| schedule.name > after);
    let names: Vec<_> = schedules.iter().map(|(schedule, _)| schedule.name).collect();
    let mut cursors = tx.cursors(&names, Values::Without).await?;
    schedules
        .into_iter()
        .map(|(it, entry)| Ok((Plan::declared(it, entry)?, cursors.remove(it.name))))
        .collect()
}

async fn summarize(tx: &mut Tx<'_>, found: Vec<Found>) -> Fallible<Vec<ScheduleSummary>> {
    let (now, names) = (tx.now(), Vec::from_iter(found.iter().map(|it| it.0.name.as_str())));
    let mut last = tx.last_occurrences(&names, start_of_future(now)).await?;
    let held_up = |it: &Occurrence| matches!(it.state, State::SkippedOverlap | State::Queued);
    let lines =
        lines(tx, names.into_iter().filter(|it| last.get(*it).is_some_and(held_up)).collect())
            .await?;

    let summary = |(plan, cursor): Found| {
        let cursor_at = cursor.as_ref().map(|cursor| cursor.at);
        let paused_at = cursor.and_then(|cursor| cursor.paused_at);
        let unevaluated = cursor_at.and_then(|at| plan.calendar.after(at).next());
        let overdue_since = unevaluated.filter(|slot| *slot + OVERDUE_AFTER < now);
        let last = last.remove(&plan.name);
        // A backfill's own line is no trouble.
        let line = lines.get(&plan.name).filter(|(line, _)| line.regular > 0);
        let blocked_by = line
            .and_then(|it| it.1)
            .filter(|head| last.as_ref().is_some_and(|last| last.operation_id != Some(*head)));
        let status = match cursor_at {
            Some(at) if at > latest_cursor(now) => ScheduleStatus::CursorAhead,
            _ if paused_at.is_some() => ScheduleStatus::Paused,
            None => ScheduleStatus::New,
            _ if overdue_since.is_some() => ScheduleStatus::Overdue,
            _ if blocked_by.is_some() => ScheduleStatus::Blocked,
            _ => ScheduleStatus::Active,
        };
        let next_at = plan.calendar.after(now.max(cursor_at.unwrap_or(now))).next();
        ScheduleSummary {
            operation_type: plan.entry.definition.name.into(),
            strategy: plan.entry.definition.strategy,
            declared: plan.is_declared(),
            description: plan.describe(),
            name: plan.name,
            cron: plan.cron,
            timezone: plan.timezone,
            policy: plan.policy,
            status,
            paused_at,
            overdue_since,
            blocked_by,
            next_at,
            cursor_at,
            last,
        }
    };
    Ok(found.into_iter().map(summary).collect())
}
