//! Errors of the framework itself, as opposed to those of handlers.

use crate::handler::Rejection;
use crate::id::OperationId;
use crate::mistake::Mistake;
use crate::program::program;
use crate::rules::lifecycle::State;
use crate::service::CallId;

/// Why BlackOps could not do what it was asked. The text never holds values, SQL or credentials.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuntimeError {
    /// The application, its settings or its database are not set up for this. Nothing was changed.
    #[error("{0}")]
    Configuration(String),
    /// An argument was refused. Nothing was stored.
    #[error("{0}")]
    Input(String),
    /// The database failed or could not be reached. Trying again may help.
    #[error("{0}")]
    Storage(String),
    /// No operation has this id.
    #[error("no operation has the id {0}")]
    NotFound(OperationId),
    /// This namespace neither made nor received a call with this id.
    #[error("no call of this namespace has the id {0}")]
    NoSuchCall(CallId),
    /// Validation, the policy or the handler refused the operation. It is on record as `rejected`.
    #[error("the operation {id} was {rejection}")]
    Rejected {
        /// The operation.
        id: OperationId,
        /// Why it was refused.
        rejection: Rejection,
    },
    /// The operation ended without an outcome, or before a signal could reach it.
    #[error(
        "the operation {id} has ended as {state}; `{} operation inspect {id} --reveal` shows how",
        program()
    )]
    Ended {
        /// The operation.
        id: OperationId,
        /// The state that it ended in.
        state: State,
    },
    /// The idempotency key has been used with another value. Nothing was stored.
    #[error("the idempotency key belongs to the operation {existing}, which has another value")]
    KeyConflict {
        /// The operation that used the key first.
        existing: OperationId,
    },
}

pub type Fallible<T> = Result<T, RuntimeError>;

impl From<Mistake> for RuntimeError {
    fn from(mistake: Mistake) -> Self {
        Self::Input(mistake.to_string())
    }
}
