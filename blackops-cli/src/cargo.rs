//! Builds the application with Cargo.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::arguments::{Global, Target};
use crate::failure::{Exit, Failure};
use crate::launcher::hand_over;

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
    hand_over(&build(target)?, arguments)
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
