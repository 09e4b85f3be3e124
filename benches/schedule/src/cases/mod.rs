//! Each case's `measure` returns its figures as JSON.

pub mod due;
pub mod idle;
pub mod outage;
pub mod punctual;
pub mod run_time;
