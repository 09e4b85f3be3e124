//! One binary for the whole suite, because linking is the slow part of a build.

#[macro_use]
mod support;

mod console;
#[macro_use]
mod engine;
mod process;
#[macro_use]
mod queue;
mod schedule;
#[macro_use]
mod workflow;

mod input;
mod production;
mod service;
