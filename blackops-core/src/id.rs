//! The identity of an operation.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::RuntimeError;
use crate::mistake::quoted;

/// The UUIDv7 that names an operation for its whole life, across every attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationId(pub(crate) Uuid);

impl OperationId {
    /// Sorts before every real id.
    pub(crate) const MIN: Self = Self(Uuid::nil());

    pub(crate) fn generate() -> Self {
        Self(Uuid::now_v7())
    }
}

impl From<OperationId> for Uuid {
    fn from(id: OperationId) -> Self {
        id.0
    }
}

impl From<Uuid> for OperationId {
    fn from(id: Uuid) -> Self {
        Self(id)
    }
}

impl fmt::Display for OperationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for OperationId {
    type Err = RuntimeError;

    fn from_str(text: &str) -> Result<Self, RuntimeError> {
        text.trim().parse().map(Self).map_err(|_| {
            RuntimeError::Input(format!("{} is not an operation id, which is a UUID", quoted(text)))
        })
    }
}
