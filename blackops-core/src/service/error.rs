//! How calls fail.

use std::fmt;

use serde::de::DeserializeOwned;

use super::{Answer, CallId, CallOutcome};
use crate::handler::Rejection;
use crate::workflow::{Ending, WorkflowError};

/// Why a call gave no reply. It is the same on every replay.
///
/// `?` makes it the workflow's error if that is the contract's. Otherwise [`map`](Self::map) it first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallError<E> {
    /// `None` if the call was never made: it was invalid, or the run was cancelled first.
    pub service_call_id: Option<CallId>,
    /// What went wrong.
    pub kind: CallErrorKind<E>,
}

/// The ways in which a call gives no reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallErrorKind<E> {
    /// The handler ended without a response.
    HandlerFailed(HandlerFailure<E>),
    /// The call, or the run that waited for it, was cancelled.
    Cancelled,
    /// The call's deadline passed. The handler may have had effects.
    TimedOut,
    /// Only the wait has ended. The call goes on under this id.
    WaitTimedOut(CallId),
    /// The catalog has no such operation, or this namespace made no call with that id.
    RejectedNotFound,
    /// This namespace is not allowed.
    RejectedForbidden,
    /// The operation's rate limit was reached.
    RejectedThrottled,
    /// The operation has as many open calls as it allows.
    RejectedConcurrencyLimited,
    /// The operation's last calls all failed.
    RejectedCircuitOpen,
    /// The idempotency key belongs to a call with another request.
    IdempotencyConflict,
    /// The address, the key or the request cannot be stored, for this reason.
    Invalid(String),
}

/// How a handler ended without a response.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HandlerFailure<E> {
    /// With the contract's error.
    Application(E),
    /// With an error that does not fit the contract's type in this binary. This is its whole JSON.
    Undecodable(String),
    /// Its validation, its policy or its code refused the request.
    Rejected(Rejection),
    /// It failed for good, of this cause. The error's text stays in the handler's namespace.
    Failed(String),
}

impl<E> CallError<E> {
    /// Converts the contract's error.
    pub fn map<F>(self, convert: impl FnOnce(E) -> F) -> CallError<F> {
        use CallErrorKind as Kind;
        let kind = match self.kind {
            Kind::HandlerFailed(failure) => Kind::HandlerFailed(match failure {
                HandlerFailure::Application(error) => HandlerFailure::Application(convert(error)),
                HandlerFailure::Undecodable(json) => HandlerFailure::Undecodable(json),
                HandlerFailure::Rejected(rejection) => HandlerFailure::Rejected(rejection),
                HandlerFailure::Failed(cause) => HandlerFailure::Failed(cause),
            }),
            Kind::Cancelled => Kind::Cancelled,
            Kind::TimedOut => Kind::TimedOut,
            Kind::WaitTimedOut(id) => Kind::WaitTimedOut(id),
            Kind::RejectedNotFound => Kind::RejectedNotFound,
            Kind::RejectedForbidden => Kind::RejectedForbidden,
            Kind::RejectedThrottled => Kind::RejectedThrottled,
            Kind::RejectedConcurrencyLimited => Kind::RejectedConcurrencyLimited,
            Kind::RejectedCircuitOpen => Kind::RejectedCircuitOpen,
            Kind::IdempotencyConflict => Kind::IdempotencyConflict,
            Kind::Invalid(reason) => Kind::Invalid(reason),
        };
        CallError { service_call_id: self.service_call_id, kind }
    }
}

impl<E: DeserializeOwned> CallErrorKind<E> {
    /// `None` for a call that is open, or has completed.
    pub(crate) fn of(answer: &Answer) -> Option<Self> {
        Some(match answer.outcome {
            CallOutcome::Accepted | CallOutcome::Completed => return None,
            CallOutcome::HandlerFailed => Self::HandlerFailed(HandlerFailure::of(answer)),
            CallOutcome::Cancelled => Self::Cancelled,
            CallOutcome::TimedOut => Self::TimedOut,
            CallOutcome::RejectedNotFound => Self::RejectedNotFound,
            CallOutcome::RejectedForbidden => Self::RejectedForbidden,
            CallOutcome::RejectedThrottled => Self::RejectedThrottled,
            CallOutcome::RejectedConcurrencyLimited => Self::RejectedConcurrencyLimited,
            CallOutcome::RejectedCircuitOpen => Self::RejectedCircuitOpen,
            CallOutcome::IdempotencyConflict => Self::IdempotencyConflict,
        })
    }
}

impl<E: DeserializeOwned> HandlerFailure<E> {
    fn of(answer: &Answer) -> Self {
        match answer.result.as_ref().map(Ending::decode::<(), E>) {
            Some(Ok(Err(WorkflowError::Application(error)))) => Self::Application(error),
            Some(Ok(Err(WorkflowError::Rejected(rejection)))) => Self::Rejected(rejection),
            Some(Ok(Err(WorkflowError::Failed(cause)))) => Self::Failed(cause),
            _ => Self::Undecodable(answer.data().unwrap_or_default().into()),
        }
    }
}

impl<E> From<CallError<E>> for WorkflowError<E> {
    fn from(error: CallError<E>) -> Self {
        let text = error.to_string();
        match error.kind {
            CallErrorKind::HandlerFailed(HandlerFailure::Application(it)) => Self::Application(it),
            CallErrorKind::HandlerFailed(HandlerFailure::Rejected(it)) => Self::Rejected(it),
            CallErrorKind::HandlerFailed(HandlerFailure::Undecodable(json)) => {
                Self::Failed(format!("{text}: {json}"))
            }
            CallErrorKind::Cancelled => Self::Cancelled,
            CallErrorKind::TimedOut | CallErrorKind::WaitTimedOut(_) => Self::TimedOut,
            _ => Self::Failed(text),
        }
    }
}

/// It leaves out the handler's own error, which may be private.
impl<E> fmt::Display for CallError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use CallErrorKind as Kind;
        f.write_str("the call ")?;
        self.service_call_id.iter().try_for_each(|id| write!(f, "{id} "))?;
        let outcome = match &self.kind {
            Kind::WaitTimedOut(_) => return f.write_str("goes on, but the wait for it timed out"),
            Kind::Invalid(reason) => return write!(f, "could not be made: {reason}"),
            Kind::HandlerFailed(_) => CallOutcome::HandlerFailed,
            Kind::Cancelled => CallOutcome::Cancelled,
            Kind::TimedOut => CallOutcome::TimedOut,
            Kind::RejectedNotFound => CallOutcome::RejectedNotFound,
            Kind::RejectedForbidden => CallOutcome::RejectedForbidden,
            Kind::RejectedThrottled => CallOutcome::RejectedThrottled,
            Kind::RejectedConcurrencyLimited => CallOutcome::RejectedConcurrencyLimited,
            Kind::RejectedCircuitOpen => CallOutcome::RejectedCircuitOpen,
            Kind::IdempotencyConflict => CallOutcome::IdempotencyConflict,
        };
        write!(f, "ended as {outcome}")
    }
}

impl<E: fmt::Debug> std::error::Error for CallError<E> {}
