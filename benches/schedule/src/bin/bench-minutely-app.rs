//! An application with one minutely schedule. Its last line of output is its peak memory.

use std::process::ExitCode;

use blackops::prelude::*;

#[scheduled_by(name = "minutely", cron = "* * * * *")]
struct Minutely;

impl Handler for Minutely {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<()> {
        Ok(())
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let code = blackops::run(App::new()).await;
    if let Some(peak) = bench_harness::peak_mb() {
        println!("{peak}");
    }
    code
}
