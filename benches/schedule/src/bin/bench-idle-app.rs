//! An application whose one schedule is almost never due.

use std::process::ExitCode;

use blackops::prelude::*;

#[scheduled_by(name = "leap", cron = "0 0 29 2 *")]
struct Leap;

impl Handler for Leap {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<()> {
        Ok(())
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    blackops::run(App::new()).await
}
