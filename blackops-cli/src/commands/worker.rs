//! `worker run`.

use blackops_core::app::App;
use blackops_core::task::Timing;
use blackops_core::worker::WorkerReport;

use super::Session;
use crate::failure::Exit;
use crate::signals::Signals;

pub(super) async fn run(
    session: &Session,
    app: App,
    concurrency: usize,
    until_idle: bool,
    timing: Timing,
) -> Exit {
    let signals = Signals::listen().await?;
    let worker = session.connect(app).await?.worker();
    let worker = worker.concurrency(concurrency).lease(timing.lease).grace(timing.grace);
    tracing::info!(target: "blackops", concurrency, "the worker has started");
    let report =
        signals.supervise(if until_idle { worker.until_idle() } else { worker }.start()).await?;
    let WorkerReport { completed, retry_scheduled, rejected, failed, dead_lettered, .. } = report;
    session.output.ok(report, || {
        format!(
            "Worker stopped.\ncompleted: {completed}\nretry_scheduled: {retry_scheduled}\n\
             rejected: {rejected}\nfailed: {failed}\ndead_lettered: {dead_lettered}"
        )
    })
}
