//! The commands of an application's binary.

mod build;
pub(crate) mod calendar;
pub(crate) mod console;
pub(crate) mod database;
mod dev;
pub(crate) mod doctor;
mod inspect;
pub(crate) mod maintenance;
mod monitor;
mod operation;
pub(crate) mod operator;
pub(crate) mod queue;
pub(crate) mod schedule;
pub(crate) mod service;
pub(crate) mod worker;
pub(crate) mod workflow;

use std::sync::OnceLock;

use blackops_core::app::App;
use blackops_core::app::registry::Registry;
use blackops_core::controls::Controls;
use blackops_core::runtime::{self, Runtime};

use crate::arguments::{Binary, Build, Cli, Command, Global, Journal, Operation};
use crate::failure::{Exit, Failure};
use crate::manifest::Manifest;
use crate::output::Output;

/// What every command has to work with.
struct Session {
    global: Global,
    output: Output,
    runtime: OnceLock<Runtime>,
}

impl Session {
    fn registry(&self, app: App) -> Result<Registry, Failure> {
        let registry = Registry::new(app)?;
        if let Some(manifest) = &self.global.manifest {
            Manifest::require_current(manifest, &registry)?;
        }
        Ok(registry)
    }

    async fn open(&self, registry: Registry) -> Result<&Runtime, Failure> {
        let runtime = runtime::open(registry, self.global.database()?).await?;
        Ok(self.runtime.get_or_init(|| runtime))
    }

    async fn connect(&self, app: App) -> Result<&Runtime, Failure> {
        self.open(self.registry(app)?).await
    }
}

pub(crate) async fn run(app: App, Cli { global, command }: Cli) -> u8 {
    let session =
        Session { output: Output { json: global.json }, global, runtime: OnceLock::new() };
    let code = session.output.finish(dispatch(&session, app, command).await);
    if let Some(runtime) = session.runtime.get() {
        runtime.close().await;
        // tokio would wait for ever for a handler that blocks its thread.
        if Controls(runtime).has_live_attempts() {
            std::process::exit(code.into());
        }
    }
    code
}

async fn dispatch(session: &Session, app: App, command: Command) -> Exit {
    match command {
        Command::New { .. } => {
            Err(Failure::Configuration("`new` is a command of the `blackops` tool".into()))
        }
        Command::Build(Build::Compile(target)) => build::compile(session, app, &target),
        Command::Database(command) => database::run(&session.global, command).await,
        Command::Schedule(command) => schedule::run(session, app, command).await,
        Command::Worker(command) => worker::run(session, app, command).await,
        Command::Workflow(command) => workflow::run(session, app, command).await,
        Command::Service(command) => service::run(session, app, command).await,
        Command::Queue(command) => queue::run(session, app, command).await,
        Command::Maintenance(command) => maintenance::run(session, app, command).await,
        Command::Operation(command) => match command {
            Operation::Search(search) => operator::search(session, app, search).await,
            Operation::Cancel { id } => {
                let id = id.parse()?;
                operator::cancel(session, session.connect(app).await?, id).await
            }
            Operation::Retry(retry) => operator::retry(session, app, retry).await,
            Operation::List => operation::list(session, app),
            Operation::Run { operation_type, value, timing } => {
                operation::run(session, app, &operation_type, value, timing.timing()?).await
            }
            Operation::Inspect { id, reveal } => {
                inspect::operation(session, app, &id, reveal).await
            }
        },
        Command::Doctor(options) => doctor::run(session, app, options).await,
        Command::Completions { shell } => crate::completions::print(shell, Binary::Application),
        Command::Journal(Journal::Show { id }) => inspect::journal(session, app, &id).await,
        Command::Console(settings) => console::run(session, app, settings).await,
        Command::Dev { once, no_console } => dev::run(session, app, once, !no_console).await,
    }
}
