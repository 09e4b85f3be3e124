//! How soon after a real minute begins a daemon has the handlers of its slots running.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use bench_harness::Tally;
use bench_schedule_set::{Delays, Schedule};
use blackops::{App, Database};
use serde_json::{Value, json};

use crate::store::Store;

/// Reports the `p99_ms` from the slot to the start of its handler. A worker with the default
/// settings runs beside the daemon. It takes up to a minute, because it waits for the next one.
pub async fn measure(store: &Store, schedules: &[Schedule]) -> Result<Value> {
    let count = schedules.len();
    let (tally, delays) = (Arc::new(Tally::new(count)), Delays::default());
    let app = schedules.iter().fold(App::new(), |app, schedule| (schedule.add_to)(app));
    let app = app.provide(tally.clone()).provide(delays.clone());
    let runtime = app.connect(Database::from_url(&store.url)?).await?;
    let names: Vec<_> = schedules.iter().map(|schedule| schedule.name).collect();
    store.place_cursors(&names, 0).await?;

    let (worker, daemon) = (runtime.worker().start(), runtime.scheduler().start());
    let all_started = async {
        while delays.sorted().len() < count {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(90), all_started).await;
    daemon.shutdown().await?;
    worker.shutdown().await?;
    ensure!(waited.is_ok(), "not every handler started");

    tally.check("by the handlers")?;
    store.expect("schedule_occurrences WHERE state = 'completed'", count).await?;
    let p99 = delays.sorted()[(count * 99).div_ceil(100) - 1];
    Ok(json!({ "p99_ms": p99.as_secs_f64() * 1e3 }))
}
