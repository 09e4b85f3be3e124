//! The first run after a minutely schedule has been down for a year.

use anyhow::{Context, Result};
use bench_harness::scaled;
use serde_json::{Value, json};

use crate::application::{schedule_run, time};
use crate::store::Store;

const YEAR_MINUTES: usize = 365 * 24 * 60;

/// Reports the `seconds` and `peak_mb` of the whole process.
pub async fn measure(store: &Store) -> Result<Value> {
    let slots = scaled(YEAR_MINUTES)?;
    store.place_cursors(&["minutely"], slots).await?;
    let (spent, output) = time(&mut schedule_run("bench-minutely-app", store)?)?;
    let peak_mb: f64 =
        output.lines().last().and_then(|line| line.parse().ok()).context("no peak")?;

    store.expect("schedule_occurrences WHERE state = 'skipped_misfire'", slots - 1).await?;
    store.expect("schedule_occurrences WHERE state = 'completed'", 1).await?;
    Ok(json!({ "seconds": spent.as_secs_f64(), "peak_mb": peak_mb }))
}
