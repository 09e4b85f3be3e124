//! The names of the cases.

use serde::Deserialize;

/// What is being measured. A contestant may choose its settings by it.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Case {
    /// One producer enqueues large batches. Reports `per_second`.
    Bulk,
    /// Many tasks each wait for their own commit. Reports `per_second`.
    Single,
    /// As [`Single`](Self::Single), in the caller's own transactions.
    SingleTx,
    /// A worker finishes a backlog. Reports `per_second` and `peak_mb`.
    Drain,
    /// As [`Drain`](Self::Drain), with the settings that a user gets without tuning.
    DrainDefault,
    /// An idle worker takes jobs from its own process. Reports `p50_ms`.
    Pickup,
    /// An idle worker takes jobs from another process. Reports `p50_ms`.
    PickupRemote,
}
