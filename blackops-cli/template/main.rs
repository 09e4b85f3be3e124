use blackops::prelude::*;

/// Runs every minute, inside `blackops schedule run`. With `#[deferred]`, a worker would run it.
#[scheduled_by(name = "hello.minutely", cron = "* * * * *")]
struct SayHello;

impl Handler for SayHello {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, _value: (), context: &ExecutionContext) -> blackops::Result<()> {
        if let Some(slot) = context.schedule() {
            // Standard output is kept for the command's own report.
            eprintln!("Hello from {} at {}", slot.name(), slot.local_time());
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    blackops::run(App::new()).await
}
