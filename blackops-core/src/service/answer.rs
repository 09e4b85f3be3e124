//! A call's identity, and what is known of its course.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::RuntimeError;
use crate::id::OperationId;
use crate::mistake::quoted;
use crate::word::words;
use crate::workflow::Ending;

/// The UUIDv7 that names a call. The handler's operation has the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId(pub(crate) OperationId);

impl From<CallId> for Uuid {
    fn from(id: CallId) -> Self {
        id.0.into()
    }
}

impl From<Uuid> for CallId {
    fn from(id: Uuid) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for CallId {
    type Err = RuntimeError;

    fn from_str(text: &str) -> Result<Self, RuntimeError> {
        text.parse().map(Self).map_err(|_| {
            RuntimeError::Input(format!("{} is not a call's id, which is a UUID", quoted(text)))
        })
    }
}

words! {
    /// Where a call stands. The last three never change.
    pub enum CallStatus {
        /// At the boundary. A call gets past it in the transaction that records it, so a stored
        /// call is never found here.
        Pending = "pending",
        /// Admitted, and waiting for a worker of the target.
        Accepted = "accepted",
        /// The handler has begun.
        Started = "started",
        /// The handler gave a response.
        Completed = "completed",
        /// Refused, timed out, or failed in the handler.
        Failed = "failed",
        /// Ended by an operator or a caller.
        Cancelled = "cancelled",
    }
}

impl CallStatus {
    /// Whether a call with this status will never have another.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

words! {
    /// What has come of a call.
    #[non_exhaustive]
    pub enum CallOutcome {
        /// It was admitted, and has not ended.
        Accepted = "accepted",
        /// The handler gave a response.
        Completed = "completed",
        /// The handler ended without one.
        HandlerFailed = "handler_failed",
        /// It, or its handler, was cancelled.
        Cancelled = "cancelled",
        /// Its deadline passed.
        TimedOut = "timed_out",
        /// The catalog has no such operation.
        RejectedNotFound = "rejected_not_found",
        /// The caller's namespace is not allowed.
        RejectedForbidden = "rejected_forbidden",
        /// The rate limit was reached.
        RejectedThrottled = "rejected_throttled",
        /// The limit of open calls was reached.
        RejectedConcurrencyLimited = "rejected_concurrency_limited",
        /// The last calls all failed.
        RejectedCircuitOpen = "rejected_circuit_open",
        /// Its idempotency key belongs to a call with another request.
        IdempotencyConflict = "idempotency_conflict",
    }
}

impl CallOutcome {
    pub(crate) fn status(self) -> CallStatus {
        match self {
            Self::Accepted => CallStatus::Accepted,
            Self::Completed => CallStatus::Completed,
            Self::Cancelled => CallStatus::Cancelled,
            _ => CallStatus::Failed,
        }
    }
}

/// What a workflow is told of a call, and keeps in its history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub id: CallId,
    pub status: CallStatus,
    pub outcome: CallOutcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_at: Option<DateTime<Utc>>,
    /// How the handler ended, if that is what ended the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Ending>,
}

impl Answer {
    pub(crate) fn new(
        id: CallId,
        outcome: CallOutcome,
        deadline_at: Option<DateTime<Utc>>,
    ) -> Self {
        Self { id, status: outcome.status(), outcome, deadline_at, result: None }
    }

    /// The JSON of the response, or of the handler's own error.
    pub(crate) fn data(&self) -> Option<&str> {
        match self.result.as_ref()? {
            Ending::Ok(json) | Ending::Application(json) => Some(json),
            _ => None,
        }
    }
}

/// A call as its workflow recorded it. Every replay gets the same one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply<T> {
    /// For looking the call up, waiting for it or cancelling it.
    pub service_call_id: CallId,
    /// Where the call stood.
    pub status: CallStatus,
    /// What had come of it.
    pub outcome: CallOutcome,
    /// When it times out.
    pub call_deadline_at: Option<DateTime<Utc>>,
    /// The handler's response, where it was waited for.
    pub response: T,
}

/// The call that a handler is serving. The runtime fills it in, so a caller cannot forge it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Caller {
    /// The namespace that the call came from.
    pub namespace: String,
    /// The call.
    pub service_call_id: CallId,
    /// After this the caller no longer gets the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_deadline_at: Option<DateTime<Utc>>,
}
