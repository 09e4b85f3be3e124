//! Every suite that the command line can name.

mod queue;

use crate::suite::Suite;

pub const ALL: &[Suite] = &[queue::SUITE];
