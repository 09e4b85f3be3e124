//! Service calls: the only way from one namespace into another.
//!
//! The caller's worker takes a call through the boundary in the transaction that writes the run's
//! history, and puts the handler's operation in the target's queue. So a call is made exactly once,
//! and needs no process of the target to be admitted.

pub(crate) mod address;
mod answer;
pub(crate) mod asks;
mod boundary;
mod catalog;
pub mod contract;
pub(crate) mod ending;
mod error;
mod policy;
mod publishing;
mod records;
pub(crate) mod stub;
mod unreachable;

pub(crate) use self::answer::Answer;
pub use self::answer::{CallId, CallOutcome, CallStatus, Caller, Reply};
pub(crate) use self::boundary::NewCall;
pub use self::catalog::CatalogEntry;
pub use self::contract::{Contract, Serves, Untyped};
pub use self::error::{CallError, CallErrorKind, HandlerFailure};
pub use self::policy::{CallPolicy, Circuit, Listing, Mode};
pub(crate) use self::policy::{Target, listings};
pub use self::publishing::{CatalogChange, Published};
pub use self::records::{CallFilter, CallPage, ServiceCall};
pub use self::unreachable::Unreachable;
