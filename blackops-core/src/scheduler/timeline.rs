//! Finds the slots that an operator asks about, and what is on record for them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::{
    DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, Utc,
};

use super::explain::{Explanation, Facts};
use super::plan::Plan;
use crate::calendar::floor_to_minute;
use crate::error::{Fallible, RuntimeError};
use crate::rules::lifecycle::State;
use crate::runtime::Runtime;
use crate::store::operations::Values;
use crate::store::{Occurrence, Tx};

const MAX_SLOTS: usize = 10_000;
const TICK: TimeDelta = TimeDelta::microseconds(1);

/// A time, as an operator names it to a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduleTime {
    /// An instant.
    Instant(DateTime<Utc>),
    /// A time on the clocks of the schedule's zone, which a clock change may have skipped.
    Local(NaiveDateTime),
    /// A whole day in the schedule's zone.
    Day(NaiveDate),
}

impl From<DateTime<Utc>> for ScheduleTime {
    fn from(time: DateTime<Utc>) -> Self {
        Self::Instant(time)
    }
}

impl From<NaiveDateTime> for ScheduleTime {
    fn from(time: NaiveDateTime) -> Self {
        Self::Local(time)
    }
}

impl From<NaiveDate> for ScheduleTime {
    fn from(day: NaiveDate) -> Self {
        Self::Day(day)
    }
}

impl ScheduleTime {
    /// The instants that it covers. A skipped time is at the clock change.
    pub(super) fn span(self, plan: &Plan) -> Fallible<RangeInclusive<DateTime<Utc>>> {
        let resolve = |wall: NaiveDateTime| plan.widest_calendar().resolve(wall.trunc_subsecs(6));
        let midnight = |day: NaiveDate| resolve(day.and_time(NaiveTime::MIN));
        let (first, last) = match self {
            Self::Instant(time) => (Some(time.trunc_subsecs(6)), Some(time.trunc_subsecs(6))),
            Self::Local(wall) => (resolve(wall), resolve(wall)),
            Self::Day(day) => {
                (midnight(day), day.succ_opt().and_then(midnight).map(|it| it - TICK))
            }
        };
        let span = first.zip(last).filter(|(first, _)| (1970..=9000).contains(&first.year()));
        let refused = || RuntimeError::Input("a time must be in the years 1970 to 9000".into());
        span.map(|(first, last)| first..=last).ok_or_else(refused)
    }
}

impl Runtime {
    /// Says why a schedule ran at a time, or did not. Without a time it is the last that the
    /// expression named, and for a day it is the first of that day.
    ///
    /// # Errors
    ///
    /// If there is no such schedule, the time is out of range, or the database fails.
    pub async fn explain_schedule(
        &self,
        name: &str,
        at: Option<ScheduleTime>,
    ) -> Result<Explanation, RuntimeError> {
        self.on_schedule(name, |runtime, name| async move {
            let mut tx = runtime.store().read().await?;
            let mut facts = Facts::read(&runtime, &mut tx, &name).await?;
            let (widest, now) = (facts.plan.widest_calendar(), facts.now);
            let (first, last) = at.map_or(Ok(now..=now), |at| at.span(&facts.plan))?.into_inner();
            let time = match at {
                None => widest.newest(DateTime::UNIX_EPOCH, now, 1).pop().unwrap_or(now),
                Some(_) => {
                    widest.after(first - TICK).next().filter(|it| *it <= last).unwrap_or(first)
                }
            };
            // A trigger's time is printed to the second, and any other is taken to the minute.
            let minute = floor_to_minute(time);
            let rows = tx
                .occurrences_between(&name, minute, minute + TimeDelta::minutes(1) - TICK)
                .await?;
            let row_at = |time| rows.iter().find(|it| it.scheduled_at == time);
            let in_second = rows.iter().find(|it| it.scheduled_at.timestamp() == time.timestamp());
            let row = row_at(time)
                .or(in_second.filter(|_| time != minute))
                .or(row_at(minute))
                .or(rows.first().filter(|_| !widest.has_slot(minute)));
            facts
                .read_operations(&mut tx, row.map(std::slice::from_ref).unwrap_or_default())
                .await?;
            tx.commit().await?;
            let wall = if let Some(ScheduleTime::Local(wall)) = at { Some(wall) } else { None };
            Ok(facts.explain(row.map_or(minute, |it| it.scheduled_at), wall, row.cloned()))
        })
        .await
    }

    /// A schedule's last `past` slots and its next `coming`, oldest first, and at most 10,000 of
    /// each. It includes triggers, slots that nobody has evaluated, and times that a clock change skips.
    ///
    /// # Errors
    ///
    /// If there is no such schedule, or the database fails.
    pub async fn schedule_timeline(
        &self,
        name: &str,
        past: usize,
        coming: usize,
    ) -> Result<Vec<Explanation>, RuntimeError> {
        let (past, coming) = (past.min(MAX_SLOTS), coming.min(MAX_SLOTS));
        self.on_schedule(name, |runtime, name| async move {
            let mut tx = runtime.store().read().await?;
            let mut facts = Facts::read(&runtime, &mut tx, &name).await?;
            let rows = tx.occurrences(&name, past).await?;
            facts.read_operations(&mut tx, &rows).await?;
            tx.commit().await?;

            let (widest, now) = (facts.plan.widest_calendar(), facts.now);
            let mut slots = BTreeMap::new();
            if let Some(cursor) = &facts.cursor {
                let start =
                    rows.last().map_or(cursor.at, |oldest| oldest.scheduled_at.min(cursor.at));
                let unrecorded = widest.newest(start, now, past).into_iter();
                slots.extend(
                    unrecorded
                        .filter(|it| *it > cursor.at || !facts.plan.calendar.has_slot(*it))
                        .map(|it| (it, None)),
                );
            }
            slots.extend(rows.into_iter().map(|row| (row.scheduled_at, Some(row))));
            while slots.len() > past {
                slots.pop_first();
            }
            for slot in widest.after(now).take(coming) {
                slots.entry(slot).or_default();
            }
            Ok(slots.into_iter().map(|(time, row)| facts.explain(time, None, row)).collect())
        })
        .await
    }
}

impl Facts {
    async fn read(runtime: &Runtime, tx: &mut Tx<'_>, name: &str) -> Fallible<Self> {
        let (plan, cursor) = Plan::find(runtime.registry(), tx, name).await?;
        let purged = tx.purged_span(name).await?;
        let (retries, codes) = Default::default();
        Ok(Self { plan, cursor, purged, now: tx.now(), retries, codes })
    }

    /// Finds the retries and the rejection codes of `rows`.
    async fn read_operations(&mut self, tx: &mut Tx<'_>, rows: &[Occurrence]) -> Fallible<()> {
        let mut chains: Vec<_> =
            rows.iter().filter_map(|it| it.operation_id).map(|id| (id, id)).collect();
        while !chains.is_empty() {
            let next = tx.retries_of(chains.iter().map(|(_, last)| *last).collect()).await?;
            chains.retain_mut(|(_, last)| next.get(&*last).map(|retry| *last = *retry).is_some());
            self.retries.extend(chains.iter().copied());
        }
        let rejected = rows.iter().filter(|it| it.state == State::Rejected);
        let rejected: Vec<_> = rejected.filter_map(|it| self.latest_operation(it)).collect();
        let attempts = tx.last_attempts(rejected, Values::Without).await?;
        self.codes = attempts.into_iter().filter_map(|(id, it)| Some((id, it.code?))).collect();
        Ok(())
    }
}
