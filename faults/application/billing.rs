//! Another team's application, in a namespace of its own. It has the common operations too, so that
//! every fault can be aimed at it.

use application::contracts::{CreateInvoice, Ignore};
use application::effects::GRANT;
use application::entry::Run;
use application::{Program, Witness, effect};
use blackops::Result;
use blackops::prelude::*;

#[operation("effect.invoice")]
#[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms", timeout = "20s")]
#[serves(CreateInvoice, allow = ["shop"])]
struct Invoice(Witness);

impl Handler for Invoice {
    type Value = String;
    type Outcome = Run;

    async fn handle(&self, order: String, context: &ExecutionContext) -> Result<Run> {
        let run = self.0.start(context)?;
        effect!(self.0, context, GRANT, format!("invoice {order}"), run);
        Ok(run)
    }
}

#[operation("job.ignoring")]
#[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms")]
#[serves(Ignore, allow = ["shop"], timeout = "1s")]
struct Ignoring(Witness);

impl Handler for Ignoring {
    type Value = String;
    type Outcome = Run;

    async fn handle(&self, _: String, context: &ExecutionContext) -> Result<Run> {
        self.0.start(context)?;
        std::future::pending().await
    }
}

fn main() -> std::io::Result<std::process::ExitCode> {
    application::main(Program::Billing)
}
