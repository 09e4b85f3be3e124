//! The command line of every BlackOps application, and of the `blackops` tool.

mod arguments;
mod bar;
mod cargo;
mod commands;
mod completions;
#[cfg(feature = "console")]
mod console;
mod failure;
mod launcher;
mod logging;
mod manifest;
mod output;
mod project;
mod scaffold;
mod signals;
mod value;

use std::pin::Pin;
use std::process::ExitCode;

use blackops_core::app::App;

#[cfg(feature = "console")]
pub use crate::console::Console;
pub use crate::launcher::launch;

/// Runs the command line of `app`: what an application's `main` returns.
///
/// It reads the process's arguments and environment, and sends logs to stderr unless the
/// application has set up a `tracing` subscriber of its own.
pub async fn run(app: App) -> ExitCode {
    std::hint::black_box(&cargo::MARK);
    match arguments::parse(arguments::Binary::Application) {
        Ok(cli) => {
            blackops_core::program::adopt_name();
            logging::start();
            ExitCode::from(compiled_here(app, cli).await)
        }
        Err(code) => code,
    }
}

/// The body of an `async fn` is compiled in the crate that polls it. Without this box, every build
/// of an application would compile all the commands, and much of the engine, again.
#[inline(never)]
fn compiled_here(app: App, cli: arguments::Cli) -> Pin<Box<dyn Future<Output = u8> + Send>> {
    Box::pin(commands::run(app, cli))
}
