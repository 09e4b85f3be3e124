//! The operations that the loads are made of.

use std::io;
use std::time::Duration;

use bench_harness::Payload;
use blackops::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

/// One job in this many fails once.
pub const FAILURE_PERIOD: usize = 10;
const KEYS: usize = 1000;

/// Where a handler says that its job ran.
#[derive(Clone)]
pub enum Sink {
    Harness,
    /// In a helper process, for the parent's harness.
    Relay(UnboundedSender<usize>),
    /// For jobs that only make history.
    Nowhere,
}

impl Sink {
    fn ran(&self, payload: &Payload) -> blackops::Result<()> {
        match self {
            Self::Harness => bench_harness::handle(payload),
            Self::Relay(sender) => sender.send(payload.index)?,
            Self::Nowhere => {}
        }
        Ok(())
    }
}

macro_rules! plain {
    ($($operation:ident = $name:literal),*) => {$(
        #[operation($name)]
        #[deferred]
        pub struct $operation {
            sink: Sink,
        }

        impl Handler for $operation {
            type Value = Payload;
            type Outcome = ();

            async fn handle(&self, payload: Payload, _: &ExecutionContext) -> blackops::Result<()> {
                self.sink.ran(&payload)
            }
        }
    )*};
}

plain!(Job = "bench.job", Unknown = "bench.unknown");
plain!(Second = "bench.second", Third = "bench.third", Fourth = "bench.fourth");

#[operation("bench.flaky")]
#[deferred(backoff = "0s")]
pub struct Flaky {
    sink: Sink,
}

impl Handler for Flaky {
    type Value = Payload;
    type Outcome = ();

    async fn handle(&self, payload: Payload, context: &ExecutionContext) -> blackops::Result<()> {
        if payload.index.is_multiple_of(FAILURE_PERIOD) && context.attempt() == 1 {
            return Err(io::Error::other("the first attempt fails").into());
        }
        self.sink.ran(&payload)
    }
}

#[operation("bench.slow")]
#[deferred]
pub struct Slow {
    sink: Sink,
}

impl Handler for Slow {
    type Value = Payload;
    type Outcome = ();

    async fn handle(&self, payload: Payload, _: &ExecutionContext) -> blackops::Result<()> {
        tokio::time::sleep(Duration::from_millis(5)).await;
        self.sink.ran(&payload)
    }
}

#[derive(Deserialize, Serialize)]
pub struct Keyed {
    key: usize,
    payload: Payload,
}

impl Keyed {
    pub fn new(index: usize) -> Self {
        Self { key: index % KEYS, payload: Payload::new(index) }
    }
}

#[operation("bench.limited")]
#[deferred]
#[limit(key = key, concurrency = 2)]
pub struct Limited {
    sink: Sink,
}

impl Handler for Limited {
    type Value = Keyed;
    type Outcome = ();

    async fn handle(&self, value: Keyed, _: &ExecutionContext) -> blackops::Result<()> {
        self.sink.ran(&value.payload)
    }
}
