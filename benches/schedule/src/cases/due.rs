//! One run in which every schedule is due.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use bench_harness::Tally;
use bench_schedule_set::{Delays, Schedule};
use blackops::{App, Database};
use serde_json::{Value, json};

use crate::store::Store;

/// Applies to the connections that are opened after it.
const TRACK: &str = "DO $$ BEGIN EXECUTE
    format('ALTER DATABASE %I SET pg_stat_statements.track = top', current_database()); END $$";
/// `BEGIN` and `COMMIT` count too.
const STATEMENTS: &str = "SELECT sum(calls)::bigint FROM pg_stat_statements
    WHERE query NOT LIKE '%pg_stat_statements%'";

/// Reports `seconds` and, on PostgreSQL, `statements`. Neither includes opening the runtime.
pub async fn measure(store: &Store, schedules: &[Schedule]) -> Result<Value> {
    if store.is_postgres() {
        store.run("CREATE EXTENSION pg_stat_statements").await?;
        store.run(TRACK).await?;
    }
    let count = schedules.len();
    let tally = Arc::new(Tally::new(count));
    let app = schedules.iter().fold(App::new(), |app, schedule| (schedule.add_to)(app));
    let names: Vec<_> = schedules.iter().map(|schedule| schedule.name).collect();
    store.place_cursors(&names, 1).await?;
    let app = app.provide(tally.clone()).provide(Delays::default());
    let runtime = app.connect(Database::from_url(&store.url)?).await?;
    if store.is_postgres() {
        store.run("SELECT count(*) FROM pg_stat_statements_reset()").await?;
    }

    let started = Instant::now();
    let report = runtime.scheduler().run_once().await?;
    let seconds = started.elapsed().as_secs_f64();
    let statements = if store.is_postgres() { store.run(STATEMENTS).await? } else { None };

    ensure!(report.accepted == count as u64, "expected {count} acceptances in {report:?}");
    // Deferred operations have only been accepted so far.
    runtime.worker().until_idle().start().await?;
    tally.check("by the handlers")?;
    store.expect("schedule_occurrences", count).await?;
    store.expect("schedule_occurrences WHERE state = 'completed'", count).await?;
    store.expect("attempts WHERE state = 'completed'", count).await?;
    Ok(json!({ "seconds": seconds, "statements": statements }))
}
