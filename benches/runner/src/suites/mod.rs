//! Every suite that the command line can name.

mod queue;
mod schedule;
mod workflow;

use crate::suite::Suite;

pub const ALL: &[Suite] = &[queue::SUITE, schedule::SUITE, workflow::SUITE];
