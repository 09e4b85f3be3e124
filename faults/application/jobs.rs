//! Deferred operations. They have attempts enough that no number of faults uses them up.

use std::time::Duration;

use blackops::prelude::*;
use blackops::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::effects::{CREDIT, DEBIT, GRANT};
use crate::entry::{Entry, Promise, Run};
use crate::{THREADS, Witness};

const POLL: Duration = Duration::from_millis(10);

/// What a handler does.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Act {
    Pass,
    Sleep {
        millis: u64,
    },
    FailOnce,
    PanicOnce,
    HangOnce,
    /// Enqueues a child, outside any transaction.
    Spawn,
    /// Until the driver opens this gate.
    Wait(String),
    /// The same, holding every thread of the runtime.
    Block(String),
    Abort,
}

impl Act {
    pub async fn perform(self, witness: &Witness, context: &ExecutionContext) -> Result<Run> {
        let run = witness.start(context)?;
        match self {
            Self::Pass => {}
            Self::FailOnce | Self::PanicOnce | Self::HangOnce if context.attempt() > 1 => {}
            Self::FailOnce => return Err(Error::retryable("as planned")),
            Self::PanicOnce => panic!("as planned"),
            Self::HangOnce => std::future::pending().await,
            Self::Sleep { millis } => tokio::time::sleep(Duration::from_millis(millis)).await,
            Self::Spawn => {
                let child = context.enqueue::<Plain>(Self::Pass).await?;
                witness.note(&Entry::Acknowledged(child.id(), Promise::Completed))?;
            }
            Self::Wait(gate) => {
                while !witness.is_open(&gate) {
                    tokio::time::sleep(POLL).await;
                }
            }
            Self::Block(gate) => block_every_thread(witness.clone(), gate),
            Self::Abort => std::process::abort(),
        }
        Ok(run)
    }
}

fn block_every_thread(witness: Witness, gate: String) {
    let block = move || {
        while !witness.is_open(&gate) {
            std::thread::sleep(POLL);
        }
    };
    // From outside the runtime: a task that is spawned here would wait for this very thread.
    for _ in 1..THREADS {
        let (runtime, block) = (tokio::runtime::Handle::current(), block.clone());
        std::thread::spawn(move || drop(runtime.spawn(async move { block() })));
    }
    block();
}

#[operation("job.plain")]
#[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms")]
pub struct Plain(Witness);

impl Handler for Plain {
    type Value = Act;
    type Outcome = Run;

    async fn handle(&self, act: Act, context: &ExecutionContext) -> Result<Run> {
        act.perform(&self.0, context).await
    }
}

/// Writes a debit and enqueues its credit, both in its transaction. The time-out ends a statement
/// of its own on a connection that has gone silent.
#[operation("effect.transfer")]
#[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms", timeout = "20s")]
pub struct Transfer(Witness);

impl Handler for Transfer {
    type Value = Act;
    type Outcome = Run;

    async fn handle(&self, act: Act, context: &ExecutionContext) -> Result<Run> {
        let run = act.perform(&self.0, context).await?;
        let subject = context.operation_id().to_string();
        effect!(self.0, context, DEBIT, &subject, run);
        context.enqueue::<Post>(Posting::Credit(subject)).await?;
        Ok(run)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Posting {
    Credit(String),
    Grant(String),
}

/// Writes one effect.
#[operation("effect.post")]
#[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms", timeout = "20s")]
pub struct Post(Witness);

impl Handler for Post {
    type Value = Posting;
    type Outcome = Run;

    async fn handle(&self, posting: Posting, context: &ExecutionContext) -> Result<Run> {
        let run = self.0.start(context)?;
        let (label, subject) = match posting {
            Posting::Credit(subject) => (CREDIT, subject),
            Posting::Grant(subject) => (GRANT, subject),
        };
        effect!(self.0, context, label, &subject, run);
        Ok(run)
    }
}
