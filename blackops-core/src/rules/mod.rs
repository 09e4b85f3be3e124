//! The rules of the engine, as pure functions that both stores share.

pub(crate) mod boundary;
pub(crate) mod evaluation;
pub mod lifecycle;
pub mod limit;
pub mod policy;
pub mod retry;
pub(crate) mod skip;
pub mod tally;
