//! The settings that every drain of BlackOps shares, so that their rates can be compared.

/// How many attempts a tuned worker runs at once.
pub const TUNED_CONCURRENCY: usize = 2000;
