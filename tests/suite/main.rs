//! One binary for the whole suite, because linking is the slow part of a build.

#[macro_use]
mod support;

mod engine;
mod process;
mod queue;
