//! Errors of the framework itself, as opposed to those of handlers.

use crate::id::OperationId;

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
}

pub type Fallible<T> = Result<T, RuntimeError>;
