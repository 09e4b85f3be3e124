//! The command tree.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use blackops_core::calendar::ZONE_DATA_VERSION;
use blackops_core::duration::parse_duration;
use blackops_core::task::Timing;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::doctor::Doctor;
use crate::commands::maintenance::Maintenance;
use crate::commands::operator::{Retry, Search};
use crate::commands::queue::Queue;
pub(crate) use crate::commands::schedule::Schedule;
use crate::commands::service::Service;
use crate::commands::worker::Worker;
use crate::commands::workflow::Workflow;
use crate::completions::Shell;
use crate::failure::Failure;
use crate::logging;
use crate::output::Output;

/// Schedules, background jobs and workflows for work that must happen
#[derive(Parser)]
#[command(name = "blackops")]
pub(crate) struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Global {
    /// Print JSON in place of text
    #[arg(long, global = true)]
    pub json: bool,
    /// `postgres://…` or `sqlite:PATH` [default: BLACKOPS_DATABASE_URL, DATABASE_URL, or
    /// blackops.db at the root of the Cargo project]
    #[arg(long, global = true, value_name = "URL")]
    pub database_url: Option<String>,
    /// The manifest that names the application [default: .blackops/manifest.json at the root of
    /// the Cargo project]
    #[arg(long, global = true, value_name = "PATH")]
    pub manifest: Option<PathBuf>,
    /// The form of what is written to stderr [default: BLACKOPS_LOG_FORMAT, or text]
    #[arg(long, global = true, value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<logging::Format>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a new application
    New {
        /// The folder to create, which also names the package
        name: PathBuf,
    },
    /// Build and check the application
    #[command(subcommand)]
    Build(Build),
    /// Create, migrate and check the database
    #[command(subcommand)]
    Database(Database),
    /// Run and look into schedules
    #[command(subcommand)]
    Schedule(Schedule),
    /// Run deferred operations
    #[command(subcommand)]
    Worker(Worker),
    /// Start and look into operations
    #[command(subcommand)]
    Operation(Operation),
    /// Start, signal and look into workflows
    #[command(subcommand)]
    Workflow(Workflow),
    /// Publish service operations, and look into calls
    #[command(subcommand)]
    Service(Service),
    /// Look at, pause and limit queues
    #[command(subcommand)]
    Queue(Queue),
    /// Purge history by the retention policy
    #[command(subcommand)]
    Maintenance(Maintenance),
    /// Read the journal
    #[command(subcommand)]
    Journal(Journal),
    /// Check this binary against the database, and change nothing
    Doctor(Doctor),
    /// Print a script that completes these commands in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Serve the web console on this host
    Console(crate::commands::console::Settings),
    /// Migrate, then run schedules, a worker and the console in one process, and show what happens
    Dev {
        /// Evaluate once, work until idle, and exit
        #[arg(long)]
        once: bool,
        /// Do not serve the web console
        #[arg(long)]
        no_console: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum Build {
    /// Build the application, check its registry and write the manifest
    Compile(Target),
}

#[derive(Args, Default, PartialEq)]
pub(crate) struct Target {
    /// Build with optimizations
    #[arg(long)]
    pub release: bool,
    /// The package to build
    #[arg(short, long, value_name = "NAME")]
    pub package: Option<String>,
    /// The binary to build
    #[arg(long, value_name = "NAME")]
    pub bin: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum Database {
    /// Create the database, or bring its schema up to date
    Migrate {
        /// Say what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Show the schema version, and whether migrations are pending
    Status,
}

#[derive(Args)]
pub(crate) struct Next {
    /// Five fields: minute, hour, day, month and weekday
    #[arg(long, allow_hyphen_values = true)]
    pub cron: String,
    /// An IANA zone name
    #[arg(long, default_value = "UTC", allow_hyphen_values = true)]
    pub timezone: String,
    /// A time with its offset, such as 2027-01-02T09:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    pub after: Option<String>,
    /// How many to show
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub count: u32,
}

#[derive(Args)]
pub(crate) struct TimingArgs {
    /// How long after this process dies its work is run again
    #[arg(long, default_value = "30s", value_parser = parse_duration, value_name = "DURATION")]
    lease: Duration,
    /// How long running work may go on after SIGTERM, before it is released
    #[arg(long, default_value = "8s", value_parser = parse_duration, value_name = "DURATION")]
    grace: Duration,
}

impl TimingArgs {
    pub(crate) fn timing(&self) -> Result<Timing, Failure> {
        Ok(Timing { lease: self.lease, grace: self.grace }.check()?)
    }
}

#[derive(Subcommand)]
pub(crate) enum Operation {
    /// Show the application's operations
    List,
    /// Start an operation by hand
    Run {
        /// The operation's type
        #[arg(value_name = "TYPE")]
        operation_type: String,
        /// Its value: JSON, `@FILE`, or `-` for standard input
        #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
        value: Option<String>,
        #[command(flatten)]
        timing: TimingArgs,
    },
    /// Show an operation's state and timeline
    Inspect {
        /// The operation's id
        id: String,
        /// Also show its value, its outcome and the text of its errors
        #[arg(long)]
        reveal: bool,
    },
    /// Find operations, newest first
    Search(Search),
    /// Cancel an operation that has not ended
    Cancel {
        /// The operation's id
        id: String,
    },
    /// Do the work of a failed operation again, or of all dead letters that match
    Retry(Retry),
}

#[derive(Subcommand)]
pub(crate) enum Journal {
    /// Print an operation's events, one JSON line each
    Show {
        /// The operation's id
        id: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binary {
    Application,
    Tool,
}

/// The spellings of the PHP BlackOps.
const COLON_COMMANDS: &[(&str, [&str; 2])] = &[
    ("operation:schedule:run", ["schedule", "run"]),
    ("database:migrate", ["database", "migrate"]),
    ("database:status", ["database", "status"]),
    ("build:compile", ["build", "compile"]),
    ("worker:run", ["worker", "run"]),
    ("scheduler:run", ["maintenance", "run"]),
    ("scheduler:daemon", ["maintenance", "daemon"]),
    ("operation:list", ["operation", "list"]),
    ("operation:inspect", ["operation", "inspect"]),
];

fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let mut index = 1;
    while let Some(option) =
        arguments.get(index).and_then(|it| it.to_str()).filter(|it| it.starts_with('-'))
    {
        index +=
            if ["--database-url", "--log-format", "--manifest"].contains(&option) { 2 } else { 1 };
    }
    let colon =
        |command: &OsString| COLON_COMMANDS.iter().find(|(spelling, _)| command == spelling);
    if let Some((_, words)) = arguments.get(index).and_then(colon) {
        arguments.splice(index..=index, words.map(OsString::from));
    }
    arguments
}

pub(crate) fn tree(binary: Binary) -> clap::Command {
    let version = format!("{} (zone data {ZONE_DATA_VERSION})", env!("CARGO_PKG_VERSION"));
    Cli::command()
        .version(version)
        .mut_subcommand("new", |it| it.hide(binary == Binary::Application))
}

/// Gives the exit code if there is nothing more to do: after help, or a mistake.
pub(crate) fn parse(binary: Binary) -> Result<Cli, ExitCode> {
    let arguments = arguments();
    let output = Output { json: arguments.iter().any(|argument| argument == "--json") };
    let parsed =
        tree(binary).try_get_matches_from(&arguments).and_then(|it| Cli::from_arg_matches(&it));
    let cli = parsed.map_err(|mut error| {
        if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
            let _ = error.print();
            return ExitCode::SUCCESS;
        }
        hide_data(&mut error);
        let _ = error.print();
        ExitCode::from(output.failure(&Failure::Reported))
    })?;
    logging::choose(cli.global.log_format).map_err(|failure| output.failure(&failure))?;
    Ok(cli)
}

/// An argument in the wrong place may be an address or a value, so only plain words are echoed.
fn hide_data(error: &mut clap::Error) {
    let is_data = |text: &str| {
        text.len() > 80 || text.contains(|c: char| c.is_control() || "/@{[\"=".contains(c))
    };
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue]
    {
        if matches!(error.get(kind), Some(ContextValue::String(text)) if is_data(text)) {
            error.insert(kind, ContextValue::String("…".into()));
            error.remove(ContextKind::Suggested);
        }
    }
}
