//! A line of the ledger.

use blackops::OperationId;
use serde::{Deserialize, Serialize};

/// Names one call of a handler, in one process. It is also the handler's outcome, so the database
/// shows whose write landed.
pub type Run = i64;

/// A process counts its runs from its own number times this.
pub const RUNS_PER_PROCESS: Run = 1_000_000_000;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Entry {
    /// An enqueue returned this id.
    Acknowledged(OperationId, Promise),
    Started(Start),
    /// A handler under a limit has done its work.
    Stopped(Run),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Start {
    pub id: OperationId,
    pub attempt: u32,
    pub run: Run,
    /// Microseconds since 1970.
    pub at: i64,
    /// The schedule, and the slot in minutes since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<Box<(String, i64)>>,
}

/// What must become of an acknowledged operation. All but the first two must complete.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Promise {
    DeadLettered,
    Cancelled,
    Completed,
    /// At most `most` of its group run at once.
    Concurrent {
        group: u64,
        most: usize,
    },
    /// Its group was sent at this time, and starts at `limited::PER_SECOND`.
    Paced {
        group: u64,
        sent_at: i64,
    },
    /// It runs after those before it in its group have ended.
    Ordered {
        group: u64,
        position: usize,
    },
}

pub fn now() -> i64 {
    chrono::Utc::now().timestamp_micros()
}
