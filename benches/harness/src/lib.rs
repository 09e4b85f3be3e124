//! The queue benchmark's cases, written once for every [`Contestant`].
//!
//! A contestant is a binary whose `main` returns [`main`]. Called as
//! `<binary> <case> <database-url>` on an empty database, it prints its figures as one line of
//! JSON, or fails if any job was lost, repeated or left unrecorded. The binaries that measure
//! BlackOps alone keep the same contract, and are made of the same parts. [`workflow`] does the
//! same for workflow engines.

mod case;
mod cases;
mod contestant;
mod payload;
mod probe;
mod process;
mod size;
mod tally;
mod worker;
pub mod workflow;

pub use case::Case;
pub use contestant::{CONNECTIONS, Contestant};
pub use payload::Payload;
pub use probe::{handle, ran};
pub use process::{Call, helper, main, peak_mb};
pub use size::scaled;
pub use tally::Tally;
pub use worker::{Work, drain_rate};
