//! Injects faults into real processes under load, and checks what they did. See `docs/faults.md`.

#[path = "../application/added.rs"]
mod added;
mod checker;
mod cluster;
mod faults;
mod fleet;
mod ledger;
mod load;
mod options;
mod patience;
mod proxy;
mod report;
mod round;
mod sabotage;
mod store;

use std::process::ExitCode;

use clap::Parser;
use futures_util::future::try_join_all;
use tokio::signal::unix::{SignalKind, signal};

use self::options::Options;
use self::report::Report;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    match run(&options).await {
        Ok(report) => {
            report.print(options.json);
            ExitCode::from(u8::from(!report.is_clean()))
        }
        Err(error) => {
            eprintln!("error: {error} (seed {})", options.seed);
            ExitCode::from(2)
        }
    }
}

/// However it ends, dropping the rounds stops their processes.
async fn run(options: &Options) -> Fallible<Report> {
    let plans = options.plans();
    if plans.is_empty() {
        return Err("none of those faults applies to that store".into());
    }
    let mut terminate = signal(SignalKind::terminate())?;
    let started = std::time::Instant::now();
    tokio::select! {
        rounds = try_join_all(plans.into_iter().map(round::play)) => {
            Ok(Report::new(options.seed, started.elapsed(), rounds?))
        }
        () = tokio::time::sleep(options.time_limit()) => Err("the time limit has passed".into()),
        _ = tokio::signal::ctrl_c() => Err("interrupted".into()),
        _ = terminate.recv() => Err("interrupted".into()),
    }
}
