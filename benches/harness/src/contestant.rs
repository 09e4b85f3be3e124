//! What a job queue supplies to be measured.

use anyhow::{Result, bail};

use crate::{Case, Payload};

/// The size of a PostgreSQL pool: one connection for each producing task, and some to spare.
pub const CONNECTIONS: u32 = 40;

/// A job queue, driven through its public API with durability on.
pub trait Contestant: Sized + Send + Sync + 'static {
    /// Connects with the settings for `case` and creates the schema. It is never timed.
    ///
    /// A case with two processes calls it in both, one after the other.
    fn set_up(url: &str, case: Case) -> impl Future<Output = Result<Self>>;

    /// Enqueues a batch and waits for its commit.
    fn enqueue_many(&self, payloads: Vec<Payload>) -> impl Future<Output = Result<()>> + Send;

    /// Enqueues one job and waits for its commit.
    fn enqueue(&self, payload: Payload) -> impl Future<Output = Result<()>> + Send;

    /// Begins a transaction on a pool of [`CONNECTIONS`], enqueues one job in it, and commits.
    fn enqueue_in_transaction(&self, _: Payload) -> impl Future<Output = Result<()>> + Send {
        async { bail!("this contestant does not enqueue in a caller's transaction") }
    }

    /// Runs a worker, whose handler only calls [`handle`](crate::handle), until the process ends.
    fn work(&self) -> impl Future<Output = Result<()>> + Send;

    /// Refreshes the planner's statistics before a drain. Doing nothing opts out.
    fn analyze(&self) -> impl Future<Output = Result<()>> + Send;

    /// Reads back the [`Payload::index`] of every waiting job, in any order.
    fn stored(&self) -> impl Future<Output = Result<Vec<i64>>> + Send;

    /// Counts the jobs that the database shows as having succeeded.
    ///
    /// A queue that deletes them subtracts what is left from `enqueued`. The end of a drain polls
    /// this and stops the clock at the start of the first complete count, so it must be one quick
    /// statement that does not wait for the worker.
    fn finished(&self, enqueued: i64) -> impl Future<Output = Result<i64>> + Send;
}
