//! A contestant's command line, and the second process that some cases need.

use std::process::{Stdio, exit};
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;
use tokio::process::Command;
use tokio::runtime::Runtime;

use crate::{Contestant, cases};

const HELPER: &str = "--helper";

/// What the command line asks for. `K` is an enum of the binary's cases.
pub struct Call<K> {
    pub case: K,
    pub url: String,
    /// Whether [`helper`] started this process.
    pub is_helper: bool,
}

impl<K: DeserializeOwned> Call<K> {
    pub fn parse() -> Result<Self> {
        let arguments: Vec<String> = env::args().skip(1).collect();
        let (case, url, is_helper) = match arguments.as_slice() {
            [case, url] => (case, url, false),
            [case, url, role] if role == HELPER => (case, url, true),
            _ => bail!("expected the arguments <case> <database-url>"),
        };
        Ok(Self {
            case: serde_json::from_value(case.as_str().into())?,
            url: url.clone(),
            is_helper,
        })
    }
}

/// Runs the case that the command line names, and prints its figures.
pub fn main<C: Contestant>() -> Result<()> {
    let Call { case, url, is_helper } = Call::parse()?;
    let runtime = Runtime::new()?;
    let contestant = Arc::new(runtime.block_on(C::set_up(&url, case))?);
    // Applications enqueue from tasks. The main thread would add a wake-up to every await.
    let task = match is_helper {
        true => runtime.spawn(cases::produce(contestant, case)),
        false => runtime.spawn(cases::measure(contestant, case)),
    };
    println!("{}", runtime.block_on(task)??);
    // The database is about to be dropped, so a worker has no reason to stop gracefully.
    exit(0)
}

/// The command for another process of this binary, on the same case and database.
pub fn helper() -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args().skip(1)).arg(HELPER).stdout(Stdio::piped());
    Ok(command)
}

/// Runs the producing half of this case in another process, and returns what it printed.
pub(crate) async fn run_producer<T: DeserializeOwned>() -> Result<T> {
    let output = helper()?.spawn()?.wait_with_output().await?;
    ensure!(output.status.success(), "the producer failed ({})", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The most memory that this process has had resident, in units of 2^20 bytes. Needs Linux.
pub fn peak_mb() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kilobytes: f64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1024.0)
}
