//! The handle of something that runs in the background.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::engine;
use crate::error::{Fallible, RuntimeError};

/// How long a lease lasts, and how long running work may go on once it is asked to stop.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub lease: Duration,
    pub grace: Duration,
}

impl Timing {
    /// The grace is under the ten seconds after which Docker kills a container.
    pub const DEFAULT: Self =
        Self { lease: Duration::from_secs(30), grace: Duration::from_secs(8) };

    pub fn check(self) -> Fallible<Self> {
        let day = Duration::from_secs(24 * 60 * 60);
        if !(Duration::from_secs(1)..=day).contains(&self.lease) {
            return Err(RuntimeError::Configuration("a lease must last from 1s to 24h".into()));
        }
        Ok(Self { grace: self.grace.min(day), ..self })
    }
}

/// A worker or a scheduler run in progress. Await it for its result.
///
/// Dropping it is the same as calling [`stop`](Self::stop).
#[derive(Debug)]
#[must_use = "dropping the handle stops the work"]
pub struct Task<T> {
    stop: CancellationToken,
    work: Fallible<JoinHandle<Fallible<T>>>,
}

impl<T: Send + 'static> Task<T> {
    pub(crate) fn start<F>(work: impl FnOnce(CancellationToken) -> F) -> Self
    where
        F: Future<Output = Fallible<T>> + Send + 'static,
    {
        let stop = CancellationToken::new();
        Self { work: engine::spawn(work(stop.clone())), stop }
    }

    /// Asks it to take no more work. What is running has a grace period to finish, and is then
    /// cancelled and released, at no cost in attempts.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Calls [`stop`](Self::stop), and waits for the end.
    ///
    /// # Errors
    ///
    /// If the database could not be told what had finished. That work runs again after its lease.
    pub async fn shutdown(self) -> Result<T, RuntimeError> {
        self.stop();
        self.await
    }

    /// Ends it at once and records nothing, as the death of its process would.
    pub(crate) async fn crash(mut self) {
        if let Ok(work) = &mut self.work {
            work.abort();
            let _ = work.await;
        }
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, RuntimeError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.work {
            Ok(work) => Pin::new(work).poll(context).map(engine::joined),
            Err(error) => Poll::Ready(Err(error.clone())),
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
