//! How steps, children and workflows fail.

use std::error::Error as StdError;
use std::fmt;

use serde::de::DeserializeOwned;

use super::record::Ending;
use crate::handler::{Category, Error, Rejection};
use crate::word::Word;

/// Why a step, a wait, a child or a workflow has no result. It is the same on every replay.
///
/// Returning one from a workflow ends the run as `failed`, `rejected` or `cancelled`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkflowError<E> {
    /// The application's own error.
    Application(E),
    /// It ran out of attempts, or failed for good. This is the text of the last error.
    Failed(String),
    /// Its last attempt, or the wait for it, took too long.
    TimedOut,
    /// Validation, a policy or a handler refused it.
    Rejected(Rejection),
    /// It, or the workflow that waited for it, was cancelled.
    Cancelled,
}

impl<E> WorkflowError<E> {
    /// Converts the application's error, as for passing on that of a child of another type.
    pub fn map<F>(self, convert: impl FnOnce(E) -> F) -> WorkflowError<F> {
        match self {
            Self::Application(error) => WorkflowError::Application(convert(error)),
            Self::Failed(text) => WorkflowError::Failed(text),
            Self::TimedOut => WorkflowError::TimedOut,
            Self::Rejected(rejection) => WorkflowError::Rejected(rejection),
            Self::Cancelled => WorkflowError::Cancelled,
        }
    }
}

impl<E> From<E> for WorkflowError<E> {
    fn from(error: E) -> Self {
        Self::Application(error)
    }
}

impl<E: fmt::Display> fmt::Display for WorkflowError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Application(error) => error.fmt(f),
            Self::Failed(text) => write!(f, "failed: {text}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Rejected(rejection) => rejection.fmt(f),
            Self::Cancelled => f.write_str("cancelled"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> StdError for WorkflowError<E> {}

impl Ending {
    /// The typed form. It fails if the code's types no longer fit what was recorded.
    pub(crate) fn decode<T: DeserializeOwned, E: DeserializeOwned>(
        &self,
    ) -> serde_json::Result<Result<T, WorkflowError<E>>> {
        Ok(Err(match self {
            Self::Ok(json) => return serde_json::from_str(json).map(Ok),
            Self::Application(json) => WorkflowError::Application(serde_json::from_str(json)?),
            Self::Failed(text) => WorkflowError::Failed(text.clone()),
            Self::TimedOut => WorkflowError::TimedOut,
            Self::Cancelled => WorkflowError::Cancelled,
            Self::Answered(_) => {
                return Err(serde::de::Error::custom("it is the answer to a call"));
            }
            Self::Rejected { category, code } => WorkflowError::Rejected(Rejection {
                category: Category::from_word(category).unwrap_or(Category::BusinessRule),
                code: code.clone().into(),
            }),
        }))
    }
}

/// Why one attempt of a step has no result.
///
/// `?` makes any ordinary error a retryable one, and a [`Rejection`] a final one.
#[derive(Debug)]
pub struct StepError<E>(pub(super) Result<E, Error>);

impl<E> StepError<E> {
    /// Ends the step with the workflow's own error, which it sees as [`WorkflowError::Application`].
    pub fn application(error: E) -> Self {
        Self(Ok(error))
    }

    /// Ends the step as [`WorkflowError::Failed`], whatever attempts are left.
    pub fn permanent(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self(Err(Error::permanent(error)))
    }
}

impl<E, X: Into<Error>> From<X> for StepError<E> {
    fn from(error: X) -> Self {
        Self(Err(error.into()))
    }
}
