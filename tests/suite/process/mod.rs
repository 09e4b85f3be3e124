//! The command line and crashes, with real processes.
#![cfg(unix)]

mod addresses;
mod arguments;
mod crashes;
mod databases;
mod dev;
mod everywhere;
mod fleets;
pub mod harness;
mod manifests;
mod operations;
mod operators;
mod privacy;
mod registries;
mod scaffold;
mod schedules;
mod services;
mod signals;
mod stored;
mod workflows;
