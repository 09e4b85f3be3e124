//! Durable workflows, through the library and the manual clock.

#[macro_use]
pub mod probe;

mod cancelling;
mod children;
mod deploys;
mod generated;
mod generations;
mod locks;
mod namespaces;
mod order;
mod real_time;
mod signals;
mod starting;
mod steps;
mod time;
