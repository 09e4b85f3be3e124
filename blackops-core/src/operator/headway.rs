//! How far a long task has come, for a progress bar.

/// What a long task tells its caller after each transaction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Headway {
    /// How many things it has dealt with.
    pub done: u64,
    /// How much of the whole that is, from 0 to 1. It may be an estimate.
    pub share: f64,
}

impl Headway {
    pub fn of(done: u64, total: u64) -> Self {
        Self { done, share: done as f64 / total.max(1) as f64 }
    }
}
