//! SIGTERM and Ctrl-C.

use blackops_core::engine;
use blackops_core::error::Fallible;
use blackops_core::task::Task;
use tokio::sync::watch;

/// Watches on the engine's thread, so that blocked handlers cannot keep a signal from being seen.
#[derive(Clone)]
pub(crate) struct Signals(watch::Receiver<bool>);

impl Signals {
    /// From its return on, a signal no longer ends the process at once. A second one does.
    pub(crate) async fn listen() -> Fallible<Self> {
        let (sender, mut receiver) = watch::channel(false);
        engine::spawn(async move {
            let Ok(mut source) = Source::new() else { return };
            sender.send_replace(false);
            source.next().await;
            tracing::info!(target: "blackops", "stopping; a second signal ends the process at once");
            sender.send_replace(true);
            source.next().await;
            std::process::exit(130);
        })?;
        let _ = receiver.changed().await;
        Ok(Self(receiver))
    }

    pub(crate) async fn received(&self) {
        if self.0.clone().wait_for(|received| *received).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    /// Waits for `task`, and stops it if a signal comes first.
    pub(crate) async fn supervise<T: Send + 'static>(&self, mut task: Task<T>) -> Fallible<T> {
        tokio::select! {
            result = &mut task => result,
            () = self.received() => task.shutdown().await,
        }
    }
}

#[cfg(unix)]
struct Source([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Source {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Source(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Source {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
