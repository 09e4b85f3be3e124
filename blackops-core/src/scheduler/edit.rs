//! Checks an edit of a run-time schedule, and makes it.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::plan::{Calendars, Plan, name_for};
use crate::app::definition::AnyValue;
use crate::app::entry::Entry;
use crate::calendar::{Cron, check_timezone, floor_to_minute};
use crate::client::Client;
use crate::clock;
use crate::codec::canonical;
use crate::error::{Fallible, RuntimeError};
use crate::panics::guard;
use crate::rules::evaluation::Allowance;
use crate::rules::skip::SkipCategory;
use crate::store::cursors::Terms;
use crate::store::{Connection, Savepoint, Tx};

/// Thousands of values are read in one transaction.
const MAX_VALUE_BYTES: usize = 16 << 10;

/// What became of a run-time schedule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScheduleEdit {
    /// `TYPE:KEY`, by which it is paused, explained and so on.
    pub name: String,
    /// `false` if it was already as asked for.
    pub changed: bool,
    /// Its next slot.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub next_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Create,
    Replace,
    Change,
    Delete,
}

pub(super) struct Edit<'a> {
    pub client: &'a Client,
    pub entry: Arc<Entry>,
    pub key: String,
    pub action: Action,
    pub cron: Option<String>,
    pub timezone: Option<String>,
    pub value: Option<AnyValue>,
    pub within: Option<Connection<'a>>,
}

impl<'a> Edit<'a> {
    pub(super) fn new(client: &'a Client, entry: Arc<Entry>, key: String, action: Action) -> Self {
        Self { client, entry, key, action, cron: None, timezone: None, value: None, within: None }
    }

    pub(super) async fn submit(self) -> Fallible<ScheduleEdit> {
        let Self { client, entry, key, action, cron, timezone, value, within } = self;
        let name = name_for(entry.definition.name, &key)?;
        cron.as_deref().map(str::parse::<Cron>).transpose()?;
        let cron = cron.as_deref().map(Cron::tidy);
        let timezone = timezone.map(|zone| zone.trim().to_owned());
        timezone.as_deref().map(check_timezone).transpose()?;
        let value = value.map(|value| encode(&entry, &value)).transpose()?;
        let request = Request { entry, name, action, cron, timezone, value };

        let store = client.store();
        match within {
            Some(connection) => {
                let mut savepoint = Savepoint::begin(connection).await?;
                let mut tx = savepoint.tx(store)?;
                tx.read_clock().await?;
                let edit = request.apply(&mut tx).await?;
                let news = tx.into_news();
                savepoint.keep(store, &news).await.map(|()| edit)
            }
            None => {
                let edit = store.run(|store| async move {
                    let mut tx = store.write().await?;
                    let edit = request.apply(&mut tx).await?;
                    tx.commit().await.map(|()| edit)
                });
                edit.await
            }
        }
    }
}

/// A value that every slot would reject is refused now, while someone is there to hear of it.
fn encode(entry: &Entry, value: &AnyValue) -> Fallible<String> {
    let json = (entry.definition.encode)(value)?;
    let problem = match guard(|| (entry.definition.validate)(value)) {
        _ if json.len() > MAX_VALUE_BYTES => format!(
            "is over the limit of {} KiB of JSON; store the data elsewhere and refer to it",
            MAX_VALUE_BYTES >> 10
        ),
        Ok(Ok(())) => return Ok(json),
        Ok(Err(rejection)) => format!("was {rejection}"),
        Err(_) => "made its validation panic".into(),
    };
    Err(RuntimeError::Input(format!("the schedule's value {problem}")))
}

/// An edit whose parts have been checked.
struct Request {
    entry: Arc<Entry>,
    name: String,
    action: Action,
    cron: Option<String>,
    timezone: Option<String>,
    value: Option<String>,
}

impl Request {
    /// The terms asked for, with those of `old` for what was not given.
    fn plan(&self, old: Option<&Terms>, calendars: &mut Calendars) -> Fallible<(Terms, Plan)> {
        let old = old.filter(|_| self.action == Action::Change);
        let given = |new: &Option<String>, old: Option<&String>| new.as_ref().or(old).cloned();
        let terms = Terms {
            operation_type: self.entry.definition.name.into(),
            cron: given(&self.cron, old.map(|it| &it.cron)).unwrap_or_default(),
            timezone: given(&self.timezone, old.map(|it| &it.timezone)).unwrap_or("UTC".into()),
            value: given(&self.value, old.map(|it| &it.value)).unwrap_or_default(),
        };
        let plan = Plan::made(&self.name, &terms, &self.entry, calendars)?;
        Ok((terms, plan))
    }

    async fn apply(self, tx: &mut Tx<'_>) -> Fallible<ScheduleEdit> {
        let (name, now) = (&self.name, tx.now());
        let (minute, calendars) = (floor_to_minute(now), &mut Calendars::default());
        let done = |changed, plan: Option<&Plan>| {
            let next_at = plan.and_then(|plan| plan.calendar.after(now).next());
            Ok(ScheduleEdit { name: name.clone(), changed, next_at })
        };
        if self.action == Action::Delete {
            return done(delete(tx, name).await?, None);
        }
        let (cursor, old) = loop {
            if self.action != Action::Change {
                let (terms, plan) = self.plan(None, calendars)?;
                if tx.put_schedule(plan.wake(minute), &terms, false).await? {
                    return done(true, Some(&plan));
                }
            }
            match tx.lock_cursor(name).await?.and_then(|it| Some((it.terms.clone()?, it))) {
                Some((terms, cursor)) => break (cursor, terms),
                // It was deleted between the two statements.
                None if self.action != Action::Change => {}
                None => {
                    return Err(RuntimeError::Input(format!(
                        "there is no schedule `{name}` to change"
                    )));
                }
            }
        };

        let (terms, plan) = self.plan(Some(&old), calendars)?;
        let same_slots = (&terms.cron, &terms.timezone) == (&old.cron, &old.timezone);
        if same_slots && canonical(&terms.value) == canonical(&old.value) {
            return done(false, Some(&plan));
        }
        if self.action == Action::Create {
            return Err(RuntimeError::Input(format!(
                "the schedule `{name}` exists already, and differs; change or replace it"
            )));
        }
        // New slots begin now. Old ones that were due would otherwise vanish without a record.
        if !same_slots && let Ok(old) = Plan::made(name, &old, &self.entry, calendars) {
            let mut allowance = Allowance::RUN_TIME;
            let step = old.position(&cursor).step(minute, now, usize::MAX, &mut allowance);
            let lost = step.candidates.into_iter().map(|slot| (slot, SkipCategory::Changed));
            let skips = step.skips.into_iter().chain(lost).map(|(slot, why)| old.skip(slot, why));
            tx.skip(&Vec::from_iter(skips)).await?;
        }
        let cursor_at = if same_slots { cursor.at } else { cursor.at.max(minute) };
        tx.put_schedule(plan.wake(cursor_at), &terms, true).await?;
        done(true, Some(&plan))
    }
}

/// Gives whether there was such a schedule.
pub(super) async fn delete(tx: &mut Tx<'_>, name: &str) -> Fallible<bool> {
    if tx.lock_cursor(name).await?.is_none() {
        return Ok(false);
    }
    tx.delete_schedule(name).await?;
    tx.cancel_line(name).await.map(|()| true)
}
