//! The queue benchmark's cases, written once for every [`Contestant`].
//!
//! A contestant is a binary whose `main` returns [`main`]. Called as
//! `<binary> <case> <database-url>` on an empty database, it prints its figures as one line of
//! JSON, or fails if any job was lost, repeated or left unrecorded.

mod case;
mod cases;
mod contestant;
mod payload;
mod probe;
mod process;
mod tally;
mod worker;

pub use case::Case;
pub use contestant::{CONNECTIONS, Contestant};
pub use payload::Payload;
pub use probe::handle;
pub use process::main;
