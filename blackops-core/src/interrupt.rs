//! Tells a running handler to stop.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::Notify;
use tokio::task::AbortHandle;

#[derive(Default)]
pub(crate) struct Interrupt {
    raised: AtomicBool,
    watched: AtomicBool,
    change: Notify,
    abandoned: AtomicBool,
    task: OnceLock<AbortHandle>,
}

impl Interrupt {
    pub(crate) fn attach(&self, task: AbortHandle) {
        let task = self.task.get_or_init(|| task);
        if self.is_abandoned() {
            task.abort();
        }
    }

    /// Drops the handler at its next `await`.
    pub(crate) fn abandon(&self) {
        self.abandoned.store(true, SeqCst);
        if let Some(task) = self.task.get() {
            task.abort();
        }
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.abandoned.load(SeqCst)
    }

    /// Says whether the handler has ever looked, and so is worth waiting for.
    pub(crate) fn raise(&self) -> bool {
        self.raised.store(true, SeqCst);
        self.change.notify_waiters();
        self.watched.load(SeqCst)
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.watched.store(true, SeqCst);
        self.raised.load(SeqCst)
    }

    pub(crate) async fn raised(&self) {
        let change = self.change.notified();
        if !self.is_raised() {
            change.await;
        }
    }
}
