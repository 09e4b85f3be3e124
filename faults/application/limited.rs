//! Operations under fleet-wide limits.

use std::time::Duration;

use blackops::Result;
use blackops::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Witness;
use crate::entry::{Entry, Run};

/// The limits of the attributes below, and of the queue `narrow`.
pub const PAIRED: usize = 2;
pub const PER_SECOND: usize = 3;
pub const NARROW: usize = 3;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Member {
    pub group: u64,
}

macro_rules! limited {
    ($($(#[$($attribute:tt)*])+ $name:ident;)+) => {$(
        $(#[$($attribute)*])+
        #[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms")]
        pub struct $name(Witness);

        impl Handler for $name {
            type Value = Member;
            type Outcome = Run;

            async fn handle(&self, _: Member, context: &ExecutionContext) -> Result<Run> {
                let run = self.0.start(context)?;
                // Long enough for other workers to come for the rest of its group.
                tokio::time::sleep(Duration::from_millis(40)).await;
                self.0.note(&Entry::Stopped(run))?;
                Ok(run)
            }
        }
    )+};
}

limited! {
    #[operation("limited.paired")]
    #[limit(key = group, concurrency = 2)]
    Paired;

    #[operation("limited.paced")]
    #[limit(key = group, rate = "3/s")]
    Paced;

    #[operation("limited.ordered")]
    #[limit(key = group, ordered)]
    Ordered;

    #[operation("limited.by_queue")]
    Narrow;
}
