//! The `blackops` tool. It cannot see another program's operations, so for most commands it finds
//! the application through the manifest and becomes it.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use crate::arguments::{self, Binary, Build, Cli, Command, Schedule};
use crate::failure::{Exit, Failure};
use crate::manifest::Manifest;
use crate::output::Output;
use crate::{cargo, commands, completions, scaffold};

/// The `main` of the `blackops` tool.
pub fn launch() -> ExitCode {
    match arguments::parse(Binary::Tool) {
        Ok(cli) => Output { json: cli.global.json }.finish(dispatch(cli)).into(),
        Err(code) => code,
    }
}

fn dispatch(Cli { global, command }: Cli) -> Exit {
    let output = Output { json: global.json };
    let application = || {
        let manifest = global.manifest_path()?;
        Ok::<_, Failure>((Manifest::binary(&manifest)?, manifest))
    };
    let (binary, manifest) = match command {
        Command::New { name } => return scaffold::create(output, &name),
        Command::Build(Build::Compile(target)) => return cargo::compile(&global, &target),
        Command::Schedule(Schedule::Next(next)) => return commands::calendar::next(output, &next),
        Command::Completions { shell } => return completions::print(shell, Binary::Tool),
        Command::Database(command) => match application() {
            Ok(application) => application,
            Err(_) => {
                let runtime = tokio::runtime::Builder::new_current_thread().build();
                let runtime = runtime.map_err(|error| Failure::Runtime(error.to_string()))?;
                return runtime.block_on(commands::database::run(&global, command));
            }
        },
        _ => application()?,
    };
    // Given the manifest, the application checks that it is not stale.
    let named = global.manifest.is_none().then(|| ["--manifest".into(), manifest.into()]);
    hand_over(&binary, named.into_iter().flatten().chain(std::env::args_os().skip(1)).collect())
}

/// Replaces this process, so that signals and the exit code are the application's own.
pub(crate) fn hand_over(binary: &Path, arguments: Vec<OsString>) -> Exit {
    let mut command = std::process::Command::new(binary);
    command.args(arguments);
    // Its advice then names the tool, which is what the user typed.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut command, blackops_core::program::program());
    #[cfg(unix)]
    let status: std::io::Result<std::process::ExitStatus> =
        Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    let status = command.status();
    match status {
        Ok(status) => Ok(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)),
        Err(error) => Err(Failure::Configuration(format!(
            "could not run {}: {error}; run `blackops build compile`",
            binary.display()
        ))),
    }
}
