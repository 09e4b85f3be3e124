//! Every suite that the command line can name.

mod console;
mod queue;
mod schedule;
mod service;
mod workflow;

use crate::suite::Suite;

pub const ALL: &[Suite] =
    &[console::SUITE, queue::SUITE, schedule::SUITE, service::SUITE, workflow::SUITE];
