//! The engine of BlackOps. Applications depend on `blackops`, which re-exports the stable part.

pub mod calendar;
pub mod duration;
pub mod mistake;
pub mod name;

/// The most attempts that an operation may be given.
pub const MAX_ATTEMPTS: u32 = 1_000_000;

/// The most missed slots that a schedule may ask to have run.
pub const MAX_CATCH_UP: u32 = 1000;

#[cfg(feature = "runtime")]
pub mod app;
#[cfg(feature = "runtime")]
pub mod authorization;
#[cfg(feature = "runtime")]
pub mod client;
#[cfg(feature = "runtime")]
pub mod clock;
#[cfg(feature = "runtime")]
pub mod codec;
#[cfg(feature = "runtime")]
pub mod context;
#[cfg(feature = "runtime")]
pub mod controls;
#[cfg(feature = "runtime")]
pub mod doctor;
#[cfg(feature = "runtime")]
pub mod engine;
#[cfg(feature = "runtime")]
pub mod error;
#[cfg(feature = "runtime")]
pub mod handler;
#[cfg(feature = "runtime")]
mod hash;
#[cfg(feature = "runtime")]
pub mod id;
#[cfg(feature = "runtime")]
pub mod inline;
#[cfg(feature = "runtime")]
mod interrupt;
#[cfg(feature = "runtime")]
pub mod journal;
#[cfg(feature = "runtime")]
mod limits;
#[cfg(feature = "runtime")]
#[cfg_attr(not(feature = "metrics"), path = "monitor/off.rs")]
pub mod monitor;
#[cfg(feature = "runtime")]
pub mod operator;
#[cfg(feature = "runtime")]
mod panics;
#[cfg(feature = "runtime")]
pub mod program;
#[cfg(feature = "runtime")]
pub mod progress;
#[cfg(all(feature = "runtime", any(test, feature = "properties")))]
pub mod properties;
#[cfg(feature = "runtime")]
pub mod root;
#[cfg(feature = "runtime")]
pub mod rules;
#[cfg(feature = "runtime")]
mod runner;
#[cfg(feature = "runtime")]
pub mod runtime;
#[cfg(feature = "runtime")]
pub mod scheduler;
#[cfg(feature = "runtime")]
pub mod service;
#[cfg(feature = "runtime")]
pub mod store;
#[cfg(feature = "runtime")]
mod sync;
#[cfg(feature = "runtime")]
pub mod task;
#[cfg(feature = "runtime")]
pub mod testing;
#[cfg(feature = "runtime")]
pub mod time;
#[cfg(feature = "runtime")]
pub mod trace;
#[cfg(feature = "runtime")]
pub mod transaction;
#[cfg(feature = "runtime")]
pub mod word;
#[cfg(feature = "runtime")]
pub mod worker;
#[cfg(feature = "runtime")]
pub mod workflow;

#[cfg(feature = "runtime")]
pub use inventory;
