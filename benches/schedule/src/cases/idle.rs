//! A run in which nothing is due: the cost of most minutes.

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use bench_harness::scaled;
use serde_json::{Value, json};

use crate::application::{schedule_run, time};
use crate::store::Store;

const RUNS: usize = 101;

/// Reports the `p50_ms` of the whole process and, on PostgreSQL, `psql_p50_ms`.
pub async fn measure(store: &Store) -> Result<Value> {
    let mut run = schedule_run("bench-idle-app", store)?;
    let mut psql = store.is_postgres().then(|| select_one(&store.url)).transpose()?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..scaled(RUNS)? {
        // A second run within a minute would find nothing to write.
        let minute = store.place_cursors(&["leap"], 1).await?;
        ours.push(time(&mut run)?.0);
        store.expect(&format!("schedule_states WHERE cursor_at = {minute}"), 1).await?;
        if let Some(psql) = &mut psql {
            theirs.push(time(psql)?.0);
        }
    }
    store.expect("schedule_occurrences", 0).await?;
    Ok(json!({ "p50_ms": p50_ms(ours), "psql_p50_ms": p50_ms(theirs) }))
}

fn select_one(url: &str) -> Result<Command> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut paths = env::split_paths(&folders).map(|folder| folder.join("psql"));
    let path = paths.find(|path| path.is_file()).context("psql was not found")?;
    // Debian's wrapper takes longer to start than psql takes to run, which would flatter us.
    ensure!(!fs::read(&path)?.starts_with(b"#!"), "{} is a script, not psql", path.display());
    let mut command = Command::new(path);
    command.args(["--no-psqlrc", "--command", "select 1", url]);
    Ok(command)
}

fn p50_ms(mut times: Vec<Duration>) -> Option<f64> {
    times.sort();
    Some(times.get(times.len() / 2)?.as_secs_f64() * 1e3)
}
