//! Creating, changing and deleting schedules at run time.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;
use serde::Serialize;

use super::plan::{Calendars, Plan, name_for, no_such_schedule, require_possible, schedulable};
use super::tick::SkipReason;
use crate::app::definition::{AnyValue, Schedulable};
use crate::app::entry::Entry;
use crate::calendar::{Cron, check_timezone, floor_to_minute};
use crate::client::Client;
use crate::clock;
use crate::codec::canonical;
use crate::error::{Fallible, RuntimeError};
use crate::panics::guard;
use crate::rules::evaluation::MAX_MISFIRES;
use crate::runtime::Runtime;
use crate::store::cursors::Terms;
use crate::store::occurrences::Skip;
use crate::store::{Connection, Savepoint, Tx};
use crate::transaction::InTransaction;

/// Thousands of values are read in one transaction.
const MAX_VALUE_BYTES: usize = 16 << 10;

/// The category of a slot that was due, but not evaluated, when its schedule was changed.
pub(super) const CHANGED: &str = "changed";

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
enum Action {
    Create,
    Replace,
    Change,
    Delete,
}

struct Edit<'a> {
    client: &'a Client,
    entry: Arc<Entry>,
    key: String,
    action: Action,
    cron: Option<String>,
    timezone: Option<String>,
    value: Option<AnyValue>,
    within: Option<Connection<'a>>,
}

/// A schedule that has not been created yet. Await it.
///
/// It fails with [`RuntimeError::Input`] if the key, the expression, the zone or the value is
/// refused, or if the key has a schedule that differs. Creating the same one again changes nothing.
#[must_use = "nothing is created until this is awaited"]
pub struct CreateSchedule<'a>(Edit<'a>);

/// A change that has not been made yet. Await it. What is not given stays as it is.
///
/// It fails with [`RuntimeError::Input`] if something is refused, or the key has no schedule.
#[must_use = "nothing is changed until this is awaited"]
pub struct ChangeSchedule<'a, V>(Edit<'a>, PhantomData<fn(V)>);

/// A deletion that has not been made yet. Await it. It is no error if the key has no schedule.
#[must_use = "nothing is deleted until this is awaited"]
pub struct DeleteSchedule<'a>(Edit<'a>);

impl Client {
    /// Makes a schedule that starts `H` with `value` at each slot of `cron`, from the next one on.
    /// `key` tells it from the other schedules of `H`.
    pub fn create_schedule<H: Schedulable>(
        &self,
        key: impl Into<String>,
        cron: impl Into<String>,
        value: H::Input,
    ) -> CreateSchedule<'_> {
        let edit = Edit::new(self, self.entry::<H>(), key.into(), Action::Create);
        CreateSchedule(Edit { cron: Some(cron.into()), value: Some(Box::new(value)), ..edit })
    }

    /// Changes the expression, the zone or the value of a schedule, from its next slot on.
    pub fn change_schedule<H: Schedulable>(
        &self,
        key: impl Into<String>,
    ) -> ChangeSchedule<'_, H::Input> {
        ChangeSchedule(Edit::new(self, self.entry::<H>(), key.into(), Action::Change), PhantomData)
    }

    /// Deletes a schedule and the record of its skips, and cancels its slots that wait for their
    /// turn. A slot that has not been accepted yet is dropped. Other operations that it has started
    /// go on, and stay in its history.
    pub fn delete_schedule<H: Schedulable>(&self, key: impl Into<String>) -> DeleteSchedule<'_> {
        DeleteSchedule(Edit::new(self, self.entry::<H>(), key.into(), Action::Delete))
    }
}

impl CreateSchedule<'_> {
    /// Replaces a schedule that the key has already. That one's pause and history stay.
    pub fn or_replace(mut self) -> Self {
        self.0.action = Action::Replace;
        self
    }

    /// The IANA zone in which the expression is read. The default is UTC.
    pub fn timezone(mut self, timezone: impl Into<String>) -> Self {
        self.0.timezone = Some(timezone.into());
        self
    }
}

impl<V: Send + Sync + 'static> ChangeSchedule<'_, V> {
    /// Gives it another expression.
    pub fn cron(mut self, cron: impl Into<String>) -> Self {
        self.0.cron = Some(cron.into());
        self
    }

    /// Gives it another IANA zone.
    pub fn timezone(mut self, timezone: impl Into<String>) -> Self {
        self.0.timezone = Some(timezone.into());
        self
    }

    /// Gives it another value.
    pub fn value(mut self, value: V) -> Self {
        self.0.value = Some(Box::new(value));
        self
    }
}

macro_rules! edits {
    ($($name:ident $(<$value:ident>)?),+) => {$(
        impl<'a, $($value)?> $name<'a, $($value)?> {
            /// Does it inside the caller's transaction: it happens if, and only if, that commits.
            pub fn within(mut self, transaction: &'a mut impl InTransaction) -> Self {
                self.0.within = Some(transaction.connection());
                self
            }
        }

        impl<'a, $($value)?> IntoFuture for $name<'a, $($value)?> {
            type Output = Result<ScheduleEdit, RuntimeError>;
            type IntoFuture = BoxFuture<'a, Self::Output>;

            fn into_future(self) -> Self::IntoFuture {
                Box::pin(self.0.submit())
            }
        }

        impl<$($value)?> fmt::Debug for $name<'_, $($value)?> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("key", &self.0.key).finish_non_exhaustive()
            }
        }
    )+};
}

edits!(CreateSchedule, ChangeSchedule<V>, DeleteSchedule);

impl Runtime {
    /// [`Client::create_schedule`] with a name and JSON that someone typed.
    #[doc(hidden)]
    pub fn create_schedule_named(
        &self,
        name: &str,
        cron: String,
        json: Option<&str>,
    ) -> Fallible<CreateSchedule<'_>> {
        let edit = self.edit_named(name, Action::Create)?;
        let value = Some(edit.entry.parse_value(json)?);
        Ok(CreateSchedule(Edit { cron: Some(cron), value, ..edit }))
    }

    /// [`Client::change_schedule`] with a name and JSON that someone typed.
    #[doc(hidden)]
    pub async fn change_schedule_named(
        &self,
        name: &str,
        cron: Option<String>,
        timezone: Option<String>,
        json: Option<&str>,
    ) -> Fallible<ScheduleEdit> {
        let edit = self.edit_named(name, Action::Change)?;
        let value = json.map(|json| edit.entry.parse_value(Some(json))).transpose()?;
        Edit { cron, timezone, value, ..edit }.submit().await
    }

    /// Deletes a run-time schedule by its name, or forgets one that the application no longer has.
    ///
    /// # Errors
    ///
    /// If the application declares the schedule, nothing is stored under the name, or the database
    /// fails.
    pub async fn forget_schedule(&self, name: &str) -> Result<(), RuntimeError> {
        require_possible(self.registry(), name)?;
        self.refuse_declared(name)?;
        self.on_schedule(name, |runtime, name| async move {
            let mut tx = runtime.store().write().await?;
            let deleted = delete(&mut tx, &name).await?;
            tx.commit().await?;
            if deleted { Ok(()) } else { Err(no_such_schedule(runtime.registry(), &name)) }
        })
        .await
    }

    fn refuse_declared(&self, name: &str) -> Fallible<()> {
        match self.registry().schedules().into_iter().find(|(it, _)| it.name == name) {
            None => Ok(()),
            Some((_, entry)) => Err(RuntimeError::Input(format!(
                "the schedule `{name}` is declared at {}; edit it there, or use `schedule pause`",
                entry.definition.place
            ))),
        }
    }

    fn edit_named(&self, name: &str, action: Action) -> Fallible<Edit<'_>> {
        self.refuse_declared(name)?;
        let Some((operation_type, key)) = name.split_once(':') else {
            let example = self.registry().schedulable().first().copied().unwrap_or("report.send");
            return Err(RuntimeError::Input(format!(
                "the name of a run-time schedule is `TYPE:KEY`, such as `{example}:customer-42`"
            )));
        };
        let entry = self.registry().find(operation_type)?;
        schedulable(entry)?;
        Ok(Edit::new(self, entry.clone(), key.into(), action))
    }
}

impl<'a> Edit<'a> {
    fn new(client: &'a Client, entry: Arc<Entry>, key: String, action: Action) -> Self {
        Self { client, entry, key, action, cron: None, timezone: None, value: None, within: None }
    }

    async fn submit(self) -> Fallible<ScheduleEdit> {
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
    fn plan(&self, old: Option<&Terms>) -> Fallible<(Terms, Plan)> {
        let old = old.filter(|_| self.action == Action::Change);
        let given = |new: &Option<String>, old: Option<&String>| new.as_ref().or(old).cloned();
        let terms = Terms {
            operation_type: self.entry.definition.name.into(),
            cron: given(&self.cron, old.map(|it| &it.cron)).unwrap_or_default(),
            timezone: given(&self.timezone, old.map(|it| &it.timezone)).unwrap_or("UTC".into()),
            value: given(&self.value, old.map(|it| &it.value)).unwrap_or_default(),
        };
        let plan = Plan::made(&self.name, &terms, &self.entry, &mut Calendars::default())?;
        Ok((terms, plan))
    }

    async fn apply(self, tx: &mut Tx<'_>) -> Fallible<ScheduleEdit> {
        let (name, now) = (&self.name, tx.now());
        let minute = floor_to_minute(now);
        let done = |changed, plan: Option<&Plan>| {
            let next_at = plan.and_then(|plan| plan.calendar.after(now).next());
            Ok(ScheduleEdit { name: name.clone(), changed, next_at })
        };
        if self.action == Action::Delete {
            return done(delete(tx, name).await?, None);
        }
        let (cursor, old) = loop {
            if self.action != Action::Change {
                let (terms, plan) = self.plan(None)?;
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

        let (terms, plan) = self.plan(Some(&old))?;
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
        let old = Plan::made(name, &old, &self.entry, &mut Calendars::default());
        if let (false, Ok(old)) = (same_slots, &old) {
            let (step, mut skips) = old.sort_out(&cursor, minute, now, usize::MAX, MAX_MISFIRES);
            let lost = |slot| Skip { category: CHANGED, ..old.skip(slot, SkipReason::Misfire) };
            skips.extend(step.candidates.into_iter().map(lost));
            tx.skip(&skips).await?;
        }
        let cursor_at = if same_slots { cursor.at } else { cursor.at.max(minute) };
        tx.put_schedule(plan.wake(cursor_at), &terms, true).await?;
        done(true, Some(&plan))
    }
}

/// Gives whether there was such a schedule.
async fn delete(tx: &mut Tx<'_>, name: &str) -> Fallible<bool> {
    if tx.lock_cursor(name).await?.is_none() {
        return Ok(false);
    }
    tx.delete_schedule(name).await?;
    tx.cancel_line(name).await.map(|()| true)
}
