//! A schedule as the scheduler sees it, whether it is declared in code or was made at run time.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::app::definition::Schedule;
use crate::app::entry::Entry;
use crate::app::registry::{Registry, unknown};
use crate::calendar::{Calendar, Cron};
use crate::context::SlotSource;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::mistake::{Mistake, quoted};
use crate::name::Name;
use crate::rules::evaluation::Position;
use crate::rules::lifecycle::State;
use crate::rules::policy::{DstGap, SchedulePolicy, Turn};
use crate::rules::skip::SkipCategory;
use crate::store::Tx;
use crate::store::cursors::{Cursor, Terms, Wake};
use crate::store::occurrences::Skip;
use crate::store::operations::Values;
use crate::store::pending::Pending;

const MAX_KEY_BYTES: usize = 128;

#[derive(Clone)]
pub(super) struct Plan {
    pub name: String,
    pub entry: Arc<Entry>,
    pub cron: String,
    pub timezone: String,
    pub policy: SchedulePolicy,
    pub calendar: Calendar,
    /// `None` for a declared schedule, whose slots get the default value.
    pub value: Option<Arc<str>>,
}

/// Many run-time schedules share an expression and a zone, which are slow to read.
#[derive(Default)]
pub(super) struct Calendars(HashMap<(String, String), Result<Calendar, Mistake>>);

impl Plan {
    pub(super) fn declared(schedule: Schedule, entry: &Arc<Entry>) -> Fallible<Self> {
        Ok(Self {
            name: schedule.name.into(),
            entry: entry.clone(),
            cron: schedule.cron.into(),
            timezone: schedule.timezone.into(),
            policy: schedule.policy,
            calendar: entry.calendar()?.clone(),
            value: None,
        })
    }

    pub(super) fn made(
        name: &str,
        terms: &Terms,
        entry: &Arc<Entry>,
        calendars: &mut Calendars,
    ) -> Fallible<Self> {
        let policy = schedulable(entry)?;
        let calendar = calendars.0.entry((terms.cron.clone(), terms.timezone.clone()));
        let calendar = calendar.or_insert_with(|| Calendar::new(&terms.cron, &terms.timezone));
        Ok(Self {
            name: name.into(),
            entry: entry.clone(),
            cron: terms.cron.clone(),
            timezone: terms.timezone.clone(),
            policy,
            calendar: calendar.clone()?.with_gap(policy.dst_gap),
            value: Some(terms.value.as_str().into()),
        })
    }

    /// A run-time schedule. It fails if this binary lacks its type, or cannot read its terms.
    pub(super) fn stored(
        registry: &Registry,
        name: &str,
        terms: &Terms,
        calendars: &mut Calendars,
    ) -> Fallible<Self> {
        Self::made(name, terms, registry.find(&terms.operation_type)?, calendars)
    }

    /// The schedule of that name, and its cursor if it has one.
    pub(super) async fn find(
        registry: &Registry,
        tx: &mut Tx<'_>,
        name: &str,
    ) -> Fallible<(Self, Option<Cursor>)> {
        require_possible(registry, name)?;
        let cursor = tx.cursors(&[name], Values::With).await?.remove(name);
        Ok((Self::of(registry, name, cursor.as_ref())?, cursor))
    }

    /// Like [`find`](Self::find), and locks the cursor, or its place if there is none yet.
    pub(super) async fn lock(
        registry: &Registry,
        tx: &mut Tx<'_>,
        name: &str,
    ) -> Fallible<(Self, Option<Cursor>)> {
        require_possible(registry, name)?;
        let mut cursor = tx.lock_cursor(name).await?;
        let plan = Self::of(registry, name, cursor.as_ref())?;
        if cursor.is_none() && !tx.reserve_cursor(name).await? {
            cursor = tx.lock_cursor(name).await?;
        }
        Ok((plan, cursor))
    }

    fn of(registry: &Registry, name: &str, cursor: Option<&Cursor>) -> Fallible<Self> {
        if let Some(terms) = cursor.and_then(|cursor| cursor.terms.as_ref()) {
            return Self::stored(registry, name, terms, &mut Calendars::default());
        }
        let (schedule, entry) =
            declaration(registry, name).ok_or_else(|| no_such_schedule(registry, name))?;
        Self::declared(schedule, entry)
    }

    pub(super) fn is_declared(&self) -> bool {
        !is_run_time(&self.name)
    }

    /// The expression in plain English.
    pub(super) fn describe(&self) -> String {
        self.cron.parse::<Cron>().map(|cron| cron.describe()).unwrap_or_default()
    }

    /// Also has a slot for the times that clock changes skip.
    pub(super) fn widest_calendar(&self) -> Calendar {
        self.calendar.with_gap(DstGap::RunAfter)
    }

    /// The cursor moved to `cursor_at`. The time to wake holds under either `dst_gap`, because a
    /// deploy may change that.
    pub(super) fn wake(&self, cursor_at: DateTime<Utc>) -> Wake<'_> {
        let next_at =
            self.value.as_ref().and_then(|_| self.widest_calendar().after(cursor_at).next());
        Wake { name: &self.name, cursor_at, next_at }
    }

    pub(super) fn position(&self, cursor: &Cursor) -> Position<'_> {
        let Self { calendar, policy, .. } = self;
        Position { calendar, policy: *policy, cursor: cursor.at, paused_at: cursor.paused_at }
    }

    pub(super) fn skip(&self, scheduled_at: DateTime<Utc>, category: SkipCategory) -> Skip<'_> {
        let (schedule, source) = (&self.name, SlotSource::Slot);
        Skip { schedule, scheduled_at, category, source, blocked_by: None }
    }

    pub(super) fn claim(
        &self,
        slot: DateTime<Utc>,
        source: SlotSource,
        turn: Turn,
        now: DateTime<Utc>,
    ) -> Pending {
        Pending {
            id: OperationId::generate(),
            schedule: self.name.clone(),
            scheduled_at: slot,
            state: State::Claimed,
            operation_type: self.entry.definition.name.into(),
            timezone: self.timezone.clone(),
            held_at: Some(now),
            failures: 0,
            deaths: 0,
            detail: None,
            source,
            took_over: None,
            turn,
            value: self.value.clone(),
        }
    }
}

pub(super) fn declaration<'r>(
    registry: &'r Registry,
    name: &str,
) -> Option<(Schedule, &'r Arc<Entry>)> {
    let named = |entry: &Entry| entry.definition.schedule.filter(|it| it.name == name);
    registry.operations().find_map(|entry| Some((named(entry)?, entry)))
}

pub(super) fn declared_names(registry: &Registry) -> Vec<&'static str> {
    registry.schedules().iter().map(|(schedule, _)| schedule.name).collect()
}

pub(super) fn schedulable(entry: &Entry) -> Fallible<SchedulePolicy> {
    entry.definition.schedulable.ok_or_else(|| {
        RuntimeError::Input(format!(
            "schedules cannot be made for `{}` at run time; add `#[schedulable]` to it",
            entry.definition.name
        ))
    })
}

/// The name of a run-time schedule. No declared one has a colon, so the two can never clash.
pub(super) fn name_for(operation_type: &str, key: &str) -> Result<String, Mistake> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) || !key.chars().all(allowed) {
        return Err(Mistake::new(
            format!("invalid schedule key {}", quoted(key)),
            format!(
                "use 1 to {MAX_KEY_BYTES} ASCII letters, digits, `.`, `_` and `-`, such as `customer-42`"
            ),
        ));
    }
    Ok(format!("{operation_type}:{key}"))
}

pub(super) fn is_run_time(name: &str) -> bool {
    name.contains(':')
}

/// The policies of the schedule `name`, which starts `entry`.
pub(super) fn policy_of(name: &str, entry: &Entry) -> Option<SchedulePolicy> {
    match is_run_time(name) {
        true => entry.definition.schedulable,
        false => entry.definition.schedule.map(|schedule| schedule.policy),
    }
}

/// Refuses what no schedule can be called, before it gets near the database.
pub(super) fn require_possible(registry: &Registry, name: &str) -> Fallible<()> {
    let possible = match name.split_once(':') {
        Some((of_type, key)) => {
            Name::OperationType.check(of_type).and(name_for(of_type, key)).is_ok()
        }
        None => Name::Schedule.check(name).is_ok(),
    };
    if possible { Ok(()) } else { Err(no_such_schedule(registry, name)) }
}

pub(super) fn no_such_schedule(registry: &Registry, name: &str) -> RuntimeError {
    unknown("schedule", name, declared_names(registry).into_iter())
}
