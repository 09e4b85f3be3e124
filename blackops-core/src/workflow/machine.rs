//! Plays history to a workflow's body. This is the same for a first run, a replay and a check.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};

use super::command::Shared;
use super::record::{Fact, Record};
use crate::handler::Error;
use crate::panics::guard;
use crate::rules::lifecycle::Report;

/// Combinators wake themselves now and then, to be fair. A body that never stops is spinning.
const MAX_SELF_WAKES: usize = 100_000;

const NOT_DURABLE: &str = "awaited something that is not durable, such as tokio's sleep, a channel or \
                           a network call; move it into `flow.step`";

/// The body runs under a runtime with no timers and no I/O, where tokio refuses both at once. That
/// catches one that is raced against a durable wait, which would otherwise be dropped unnoticed
/// when the run suspends. The refusal is a panic, so it needs unwinding.
static INERT: LazyLock<Option<Runtime>> = LazyLock::new(|| {
    cfg!(panic = "unwind").then(|| Builder::new_current_thread().build().ok()).flatten()
});

const INERT_REFUSAL: &str = "on the runtime builder to enable";

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// Why the body can go no further, other than that it waits.
pub(super) enum Halt {
    Ended(Report),
    /// With the new value's JSON.
    Continued(String),
    Mismatch(String),
}

pub(super) struct Machine<'a> {
    body: BoxFuture<'a, Report>,
    pub state: Shared<'a>,
    woken: Arc<Woken>,
    begun: bool,
}

impl<'a> Machine<'a> {
    pub(super) fn new(body: BoxFuture<'a, Report>, state: Shared<'a>) -> Self {
        // tokio would otherwise make its own combinators yield, and wake them from outside.
        let body = Box::pin(tokio::task::unconstrained(body));
        Self { body, state, woken: Arc::default(), begun: false }
    }

    /// Takes in records from the database.
    pub(super) fn load(&self, records: Vec<(i64, Record)>) {
        let mut state = self.state.lock();
        for (_, record) in records {
            state.learn(&record);
            if let (
                Some(position),
                Fact::Retrying { .. }
                | Fact::Started { .. }
                | Fact::Waiting { .. }
                | Fact::Called { .. },
            ) = (record.position, &record.fact)
                && state.awaited.contains(&position)
            {
                state.fresh.push_back(position);
            }
            state.stored(record);
        }
        state.to_replay = state.undelivered.len();
    }

    /// Gives the body everything that is on record, one result at a time.
    pub(super) fn catch_up(&mut self) -> Result<(), Halt> {
        self.check()?;
        if !std::mem::replace(&mut self.begun, true) {
            self.run()?;
        }
        loop {
            // Only we wake the body, and we have seen to every wake of our own.
            if self.woken.0.load(SeqCst) {
                return Err(self.not_durable());
            }
            let Some(record) = self.state.lock().undelivered.pop_front() else { break };
            let waker = self.state.lock().deliver(record);
            if let Some(waker) = waker {
                waker.wake();
                self.run()?;
            } else {
                self.check()?;
            }
        }
        let state = self.state.lock();
        match state.history_ahead() {
            Some((position, label)) => {
                let waits = state.waits().unwrap_or_default();
                Err(Halt::Mismatch(format!(
                    "at position {position}, history has {label}, but the code is waiting for {waits}"
                )))
            }
            None => Ok(()),
        }
    }

    fn run(&mut self) -> Result<(), Halt> {
        let waker = Waker::from(self.woken.clone());
        for _ in 0..MAX_SELF_WAKES {
            self.woken.0.store(false, SeqCst);
            self.state.lock().in_body = true;
            let polled = guard(|| {
                let _inert = INERT.as_ref().map(Runtime::enter);
                self.body.as_mut().poll(&mut Context::from_waker(&waker))
            });
            self.state.lock().in_body = false;
            self.check()?;
            let continued = self.state.lock().continue_with.take();
            let halt = match (polled, continued) {
                (Err(panic), _) if panic.to_string().contains(INERT_REFUSAL) => break,
                (Err(panic), _) => return Err(Halt::Ended(panic.into_report())),
                (Ok(Poll::Ready(report)), _) => Halt::Ended(report),
                (_, Some(Ok(json))) => Halt::Continued(json),
                (_, Some(Err(refusal))) => Halt::Ended(Error::permanent(refusal).into_report()),
                _ if self.woken.0.load(SeqCst) => continue,
                _ if self.state.lock().awaited.is_empty() => break,
                _ => return Ok(()),
            };
            return Err(match self.state.lock().history_ahead() {
                Some((position, label)) => Halt::Mismatch(format!(
                    "at position {position}, history has {label}, but the code has ended"
                )),
                None => halt,
            });
        }
        Err(self.not_durable())
    }

    fn check(&self) -> Result<(), Halt> {
        self.state.lock().mismatch.take().map_or(Ok(()), |message| Err(Halt::Mismatch(message)))
    }

    fn not_durable(&self) -> Halt {
        Halt::Mismatch(format!("{}, the code {NOT_DURABLE}", self.state.lock().whereabouts()))
    }
}
