//! What an application implements, and the ways in which it can say no.

use std::borrow::Cow;
use std::error::Error as StdError;
use std::time::Duration;
use std::{fmt, iter};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::ExecutionContext;
use crate::duration::MAX_DURATION;
use crate::rules::lifecycle::{Cause, Report};
use crate::word::words;

/// The work of an operation. One instance serves every attempt in a process.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is an operation, but has no `Handler`",
    label = "this operation has nothing to run",
    note = "add `impl Handler for {Self}` with `type Value`, `type Outcome` and `async fn handle`; if it is a workflow, use `start` or `flow.child`"
)]
pub trait Handler: Send + Sync + 'static {
    /// The input, stored as JSON.
    type Value: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The result, stored as JSON unless the operation is `ephemeral`.
    type Outcome: Serialize + DeserializeOwned + Send + 'static;

    /// Checks a value before the operation is accepted. It runs where the operation is started,
    /// which need not have the handler's services, so it has no `self`.
    fn validate(_value: &Self::Value) -> Result<(), Rejection> {
        Ok(())
    }

    /// Makes one attempt. A deferred operation may be attempted more than once.
    fn handle(
        &self,
        value: Self::Value,
        context: &ExecutionContext,
    ) -> impl Future<Output = Result<Self::Outcome>> + Send;
}

/// What handlers, policies and providers return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an attempt has no outcome.
///
/// `?` turns a [`Rejection`] into a rejection and any other error into a retryable failure.
// It is not a `std::error::Error`, because then it could not be made from every one of them.
#[derive(Debug)]
pub struct Error(Kind);

#[derive(Debug)]
enum Kind {
    Rejected(Rejection),
    Snoozed(Duration),
    /// A workflow, or the handler of a call, has decided how its claim ends.
    Reported(Box<Report>),
    Failed(Cause, Box<dyn StdError + Send + Sync>),
}

impl Error {
    /// A failure that another attempt may get past.
    pub fn retryable(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::caused(Cause::Error, error)
    }

    /// A failure that ends the operation as `failed`, whatever attempts are left.
    pub fn permanent(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::caused(Cause::Permanent, error)
    }

    /// Tries again after `wait`, without spending an attempt. An inline operation fails instead.
    pub fn snooze(wait: Duration) -> Self {
        Self(Kind::Snoozed(wait.min(MAX_DURATION)))
    }

    pub(crate) fn reported(report: Report) -> Self {
        Self(Kind::Reported(Box::new(report)))
    }

    pub(crate) fn caused(cause: Cause, error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self(Kind::Failed(cause, error.into()))
    }

    /// Gives a failure another cause. A rejection stays one.
    pub(crate) fn because(self, cause: Cause) -> Self {
        match self.0 {
            Kind::Failed(_, error) => Self(Kind::Failed(cause, error)),
            Kind::Snoozed(_) => Self::caused(cause, "only a handler can snooze"),
            rejected => Self(rejected),
        }
    }

    pub(crate) fn into_report(self) -> Report {
        match self.0 {
            Kind::Rejected(rejection) => Report::Rejected(rejection),
            Kind::Snoozed(wait) => Report::Snoozed(wait),
            Kind::Reported(report) => *report,
            Kind::Failed(cause, _) => Report::Failed(cause, Some(self.to_string())),
        }
    }
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for Error {
    fn from(error: E) -> Self {
        match error.into().downcast::<Rejection>() {
            Ok(rejection) => Self(Kind::Rejected(*rejection)),
            Err(error) => Self::retryable(error),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Rejected(rejection) => rejection.fmt(f),
            Kind::Reported(_) => f.write_str("the operation has no outcome"),
            Kind::Snoozed(wait) => write!(f, "snoozed for {wait:?}"),
            Kind::Failed(_, error) => {
                write!(f, "{error}")?;
                // Bounded, because nothing stops an error from being its own source.
                let sources = iter::successors(error.source(), |&error| error.source());
                sources.take(32).try_for_each(|source| write!(f, ": {source}"))
            }
        }
    }
}

words! {
    /// The kind of a [`Rejection`].
    #[non_exhaustive]
    pub enum Category {
        /// The value is not acceptable.
        Validation = "validation",
        /// There is no actor.
        Unauthorized = "unauthorized",
        /// The actor may not do this.
        Forbidden = "forbidden",
        /// The value names something that does not exist.
        NotFound = "not_found",
        /// The value contradicts the present state of something.
        Conflict = "conflict",
        /// A rule of the business says no.
        BusinessRule = "business_rule",
    }
}

/// An expected refusal. It ends the operation as `rejected`, and is never retried.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("rejected as {category}: {code}")]
pub struct Rejection {
    pub(crate) category: Category,
    pub(crate) code: Cow<'static, str>,
}

impl Rejection {
    /// The code is shown in logs and the journal, so it is a constant and cannot hold data.
    pub const fn new(category: Category, code: &'static str) -> Self {
        Self { category, code: Cow::Borrowed(code) }
    }

    /// The kind of refusal.
    pub fn category(&self) -> Category {
        self.category
    }

    /// The stable code, such as `invoice.already_paid`.
    pub fn code(&self) -> &str {
        &self.code
    }
}
