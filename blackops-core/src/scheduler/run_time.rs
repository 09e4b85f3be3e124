//! How an application creates, changes and deletes schedules at run time.

use std::fmt;
use std::marker::PhantomData;

use futures_util::future::BoxFuture;

use super::edit::{Action, Edit, ScheduleEdit};
use crate::app::definition::Schedulable;
use crate::client::Client;
use crate::error::RuntimeError;
use crate::transaction::InTransaction;

/// A schedule that has not been created yet. Await it.
///
/// It fails with [`RuntimeError::Input`] if the key, the expression, the zone or the value is
/// refused, or if the key has a schedule that differs. Creating the same one again changes nothing.
#[must_use = "nothing is created until this is awaited"]
pub struct CreateSchedule<'a>(pub(super) Edit<'a>);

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
