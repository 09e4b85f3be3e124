//! One run among schedules that were made at run time, of which only some are due.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use bench_harness::Tally;
use blackops::Database;
use blackops::prelude::*;
use serde_json::{Value, json};

use crate::store::Store;

const ZONES: [&str; 10] = [
    "UTC",
    "Africa/Nairobi",
    "America/Bogota",
    "America/Sao_Paulo",
    "Asia/Dubai",
    "Asia/Kathmandu",
    "Asia/Kolkata",
    "Asia/Tokyo",
    "Australia/Brisbane",
    "Europe/Istanbul",
];

#[operation("bench.report")]
#[schedulable]
#[deferred]
struct Report {
    tally: Arc<Tally>,
}

impl Handler for Report {
    type Value = String;
    type Outcome = ();

    async fn handle(&self, _: String, context: &ExecutionContext) -> blackops::Result<()> {
        let key = context.schedule().and_then(ScheduleContext::key).unwrap_or_default();
        let (zone, copy) = key.trim_start_matches("due-").split_once('-').unwrap_or_default();
        self.tally.mark(copy.parse::<usize>()? * ZONES.len() + zone.parse::<usize>()?);
        Ok(())
    }
}

/// Reports the `seconds` until all that is due has been accepted.
pub async fn measure(store: &Store, stored: usize, due: usize) -> Result<Value> {
    let tally = Arc::new(Tally::new(due));
    let app = App::new().only::<Report>().provide(tally.clone());
    let runtime = app.connect(Database::from_url(&store.url)?).await?;
    for (kind, cron, count) in [("due", "* * * * *", due), ("idle", "0 9 29 2 *", stored - due)] {
        for (index, zone) in ZONES.into_iter().enumerate().filter(|_| count > 0) {
            let key = format!("{kind}-{index}-0");
            runtime.create_schedule::<Report>(key, cron, "x".repeat(98)).timezone(zone).await?;
        }
        store.run(&copies(kind, count / ZONES.len())).await?;
    }
    store.expect("schedule_states", stored).await?;
    store.make_due("cron = '* * * * *'").await?;

    let started = Instant::now();
    let report = runtime.scheduler().run_once().await?;
    let seconds = started.elapsed().as_secs_f64();

    ensure!([report.evaluated, report.accepted] == [due as u64; 2], "expected {due} in {report:?}");
    runtime.worker().until_idle().start().await?;
    tally.check("by the handlers")?;
    store.expect("schedule_occurrences WHERE state = 'completed'", due).await?;
    Ok(json!({ "seconds": seconds }))
}

/// Makes `count` of each schedule whose key starts with `kind`, sooner than a commit for each would.
fn copies(kind: &str, count: usize) -> String {
    const SAME: &str =
        "cursor_at, first_evaluated_at, next_at, operation_type, cron, timezone, value";
    format!(
        "WITH RECURSIVE copies (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < {count})
         INSERT INTO blackops.schedule_states (schedule_name, {SAME})
         SELECT schedule_name || n, {SAME} FROM blackops.schedule_states, copies
         WHERE n > 0 AND schedule_name LIKE 'bench.report:{kind}-%'"
    )
}
