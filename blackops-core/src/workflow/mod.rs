//! Durable workflows: operations whose code is replayed from recorded history.
//!
//! The body is ordinary async Rust, but everything that it awaits is a command with a position.
//! Results are recorded in the order that they come, and are handed to the body one at a time in
//! that order, on the first run as on every replay. So whatever it does with them comes out the
//! same.

mod call;
mod child;
mod command;
mod definition;
mod desk;
mod errand;
mod error;
mod flow;
mod handle;
mod history;
mod machine;
pub(crate) mod mail;
mod record;
mod replay;
mod scribe;
mod signal;
mod state;
mod step;
mod turn;

pub use self::call::{Call, wait};
pub use self::child::Child;
pub use self::command::{Either, race};
pub(crate) use self::definition::AnyWorkflow;
pub use self::definition::Workflow;
pub use self::error::{StepError, WorkflowError};
pub use self::flow::Flow;
pub use self::handle::WorkflowHandle;
pub use self::history::HistoryEntry;
pub(crate) use self::record::{Ending, Fact, Kind, Label, Record};
pub use self::replay::{ReplayProblem, ReplayReport};
pub(crate) use self::scribe::Scribe;
pub use self::signal::{SendSignal, Signal, SignalRegistration, SignalWait, signal_by_name};
pub use self::step::{Step, StepContext};
pub use futures_util::future::{join, join_all};
