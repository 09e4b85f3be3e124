//! Tells a running handler to stop.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Interrupt {
    raised: AtomicBool,
    watched: AtomicBool,
    change: Notify,
}

impl Interrupt {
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
