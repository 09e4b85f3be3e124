//! Times whole processes, as cron would start them.

use std::env;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::store::Store;

/// `schedule run` of one of the applications in `src/bin`.
pub fn schedule_run(application: &str, store: &Store) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?.with_file_name(application));
    command.args(["schedule", "run", "--json", "--database-url", &store.url]);
    Ok(command)
}

/// The time from its start to its exit, and what it printed.
pub fn time(command: &mut Command) -> Result<(Duration, String)> {
    let started = Instant::now();
    let output = command.output().with_context(|| format!("could not start {command:?}"))?;
    let spent = started.elapsed();
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}: {errors}", output.status);
    Ok((spent, String::from_utf8(output.stdout)?))
}
