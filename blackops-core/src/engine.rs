//! The thread on which all of BlackOps's own database work runs.
//!
//! Handlers never run here. So one that blocks its thread cannot stop a heartbeat or a time-out,
//! nor leave one of our transactions open.

use std::sync::{LazyLock, OnceLock};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, JoinHandle};
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Fallible, RuntimeError};

static ENGINE: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("blackops").enable_all().build()
});

/// Starts `work` on the engine's thread.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Fallible<JoinHandle<T>> {
    match &*ENGINE {
        Ok(engine) => Ok(engine.spawn(work)),
        Err(error) => {
            Err(RuntimeError::Configuration(format!("could not start a thread: {error}")))
        }
    }
}

/// Runs `work` on the engine's thread. Dropping the future stops it.
pub(crate) async fn run<T: Send + 'static>(
    work: impl Future<Output = Fallible<T>> + Send + 'static,
) -> Fallible<T> {
    joined(AbortOnDropHandle::new(spawn(work)?).await)
}

/// The engine is never shut down, so only a bug of ours ends a task that is being waited for.
pub(crate) fn joined<T>(result: Result<T, JoinError>) -> T {
    result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// The body of an `async fn` is compiled in each crate that polls it. A function that gives this
/// instead is compiled here once, and so is the part of the engine that it leads to.
pub(crate) type Compiled<'a, T> = futures_util::future::BoxFuture<'a, T>;

pub(crate) type Reply<A> = oneshot::Sender<Fallible<A>>;
pub(crate) type Questions<Q, A> = mpsc::UnboundedReceiver<(Q, Reply<A>)>;

/// A task on the engine's thread that answers questions, several at a time. The first question starts
/// it, and it ends when this is dropped.
pub(crate) struct Clerk<Q, A>(OnceLock<Fallible<Asker<Q, A>>>);

type Asker<Q, A> = mpsc::UnboundedSender<(Q, Reply<A>)>;

impl<Q, A> Clerk<Q, A> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) async fn ask<F: Future<Output = ()> + Send + 'static>(
        &self,
        question: Q,
        serve: impl FnOnce(Questions<Q, A>) -> F,
    ) -> Fallible<A> {
        let asker = self.0.get_or_init(|| {
            let (asker, questions) = mpsc::unbounded_channel();
            spawn(serve(questions)).map(|_| asker)
        });
        let (reply, answer) = oneshot::channel();
        let _ = asker.as_ref().map_err(Clone::clone)?.send((question, reply));
        answer
            .await
            .unwrap_or_else(|_| Err(RuntimeError::Storage("the request was abandoned".into())))
    }
}
