//! Builds the application with Cargo.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::arguments::{Global, Target};
use crate::failure::{Exit, Failure};
use crate::launcher::hand_over;

/// The linker keeps this only in a binary that has the command line. Tools of other versions look
/// for it, so it must never change.
pub(crate) static MARK: [u8; 29] = *b"blackops:has-the-command-line";

#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
}

/// Builds the binary, and has it check its registry and write the manifest.
pub(crate) fn compile(global: &Global, target: &Target) -> Exit {
    let manifest = global.manifest_path()?;
    let mut arguments: Vec<OsString> =
        vec!["build".into(), "compile".into(), "--manifest".into(), manifest.into()];
    arguments.extend(global.json.then(|| "--json".into()));
    let binary = build(target)?;
    require_command_line(&binary)?;
    hand_over(&binary, arguments)
}

/// Any other `main` would ignore the arguments, and do its own work on the user's database.
fn require_command_line(binary: &Path) -> Result<(), Failure> {
    let shown = binary.display();
    let bytes = std::fs::read(binary)
        .map_err(|error| Failure::Configuration(format!("could not read {shown}: {error}")))?;
    memchr::memmem::find(&bytes, &MARK).map(drop).ok_or_else(|| {
        Failure::Configuration(format!(
            "{shown} does not call `blackops::run`, so it was not run; return \
             `blackops::run(app).await` from its `main`, or choose another binary with `--bin`"
        ))
    })
}

fn build(target: &Target) -> Result<PathBuf, Failure> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--message-format=json-render-diagnostics"]);
    cargo.args(target.release.then_some("--release"));
    cargo.args(target.package.iter().map(|name| format!("--package={name}")));
    cargo.args(target.bin.iter().map(|name| format!("--bin={name}")));
    let output = cargo.stderr(Stdio::inherit()).output();
    let output =
        output.map_err(|error| Failure::Configuration(format!("could not run cargo: {error}")))?;
    if !output.status.success() {
        return Err(Failure::Configuration("the application did not build".into()));
    }

    let messages = output.stdout.split(|byte| *byte == b'\n');
    let artifacts = messages.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let mut binaries: Vec<_> = artifacts.map(|artifact| artifact.executable).collect();
    binaries.sort();
    match &binaries[..] {
        [binary] => Ok(binary.clone()),
        [] => Err(Failure::Configuration(
            "the build made no binary; choose a package with `-p`".into(),
        )),
        _ => {
            let names: Vec<_> =
                binaries.iter().filter_map(|path| path.file_stem()?.to_str()).collect();
            Err(Failure::Configuration(format!(
                "the build made several binaries ({}); choose one with `--bin` or `-p`",
                names.join(", ")
            )))
        }
    }
}
