//! The ways in which a command fails, with their exit codes.

use blackops_core::error::RuntimeError;
use blackops_core::mistake::Mistake;

pub(crate) enum Failure {
    Configuration(String),
    /// A configuration error whose cause is already on stderr.
    Reported,
    Runtime(String),
    NotFound(String),
    /// The database works, and said no: with a code for scripts, and the message.
    Refused(&'static str, String),
    /// A runtime error of a look-up, which scripts must be able to tell from "no such thing".
    Storage(String),
}

impl Failure {
    pub(crate) fn without_feature(what: &str, feature: &str) -> Self {
        Self::Configuration(format!(
            "{what} is not in this binary; add `features = [\"{feature}\"]` to `blackops` in its Cargo.toml"
        ))
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Runtime(_) | Self::Refused(..) => 1,
            Self::Configuration(_) | Self::Reported => 2,
            Self::NotFound(_) => 3,
            Self::Storage(_) => 4,
        }
    }

    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::Runtime(_) => "runtime_error",
            Self::Configuration(_) | Self::Reported => "configuration_error",
            Self::NotFound(_) => "not_found",
            Self::Refused(code, _) => code,
            Self::Storage(_) => "storage_error",
        }
    }

    pub(crate) fn message(&self) -> Option<&str> {
        match self {
            Self::Reported => None,
            Self::Configuration(text)
            | Self::Runtime(text)
            | Self::NotFound(text)
            | Self::Refused(_, text)
            | Self::Storage(text) => Some(text),
        }
    }

    pub(crate) fn of_look_up(self) -> Self {
        match self {
            Self::Runtime(text) => Self::Storage(text),
            other => other,
        }
    }
}

impl From<RuntimeError> for Failure {
    fn from(error: RuntimeError) -> Self {
        match error {
            RuntimeError::Configuration(text) | RuntimeError::Input(text) => {
                Self::Configuration(text)
            }
            RuntimeError::NotFound(_) | RuntimeError::NoSuchCall(_) => {
                Self::NotFound(error.to_string())
            }
            RuntimeError::Ended { .. } => Self::Refused("ended", error.to_string()),
            RuntimeError::Rejected { .. } => Self::Refused("rejected", error.to_string()),
            RuntimeError::KeyConflict { .. } => Self::Refused("key_conflict", error.to_string()),
            _ => Self::Runtime(error.to_string()),
        }
    }
}

impl From<Mistake> for Failure {
    fn from(mistake: Mistake) -> Self {
        Self::Configuration(mistake.to_string())
    }
}

/// A command's exit code, or why it has none of its own.
pub(crate) type Exit = Result<u8, Failure>;
