//! A contestant's command line, and the second process that some cases need.

use std::process::{Stdio, exit};
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;
use tokio::process::Command;
use tokio::runtime::Runtime;

use crate::{Contestant, cases};

const PRODUCER: &str = "--producer";

/// Runs the case that the command line names, and prints its figures.
pub fn main<C: Contestant>() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (case, url, is_producer) = match arguments.as_slice() {
        [case, url] => (case.parse()?, url, false),
        [case, url, role] if role == PRODUCER => (case.parse()?, url, true),
        _ => bail!("expected the arguments <case> <database-url>"),
    };
    let runtime = Runtime::new()?;
    let contestant = Arc::new(runtime.block_on(C::set_up(url, case))?);
    // Applications enqueue from tasks. The main thread would add a wake-up to every await.
    let task = match is_producer {
        true => runtime.spawn(cases::produce(contestant, case)),
        false => runtime.spawn(cases::measure(contestant, case)),
    };
    println!("{}", runtime.block_on(task)??);
    // The database is about to be dropped, so a worker has no reason to stop gracefully.
    exit(0)
}

/// Runs the producing half of this case in another process, and returns what it printed.
pub(crate) async fn run_producer<T: DeserializeOwned>() -> Result<T> {
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args().skip(1)).arg(PRODUCER).stdout(Stdio::piped());
    let output = command.spawn()?.wait_with_output().await?;
    ensure!(output.status.success(), "the producer failed ({})", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The most memory that this process has had resident, in units of 2^20 bytes. Needs Linux.
pub(crate) fn peak_mb() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kilobytes: f64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1024.0)
}
