//! One call of a contestant's binary.

use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::database::Store;

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub struct Trial {
    /// Its binary is `bench-<contestant>`, with hyphens for underscores, beside the runner's.
    pub contestant: &'static str,
    pub case: &'static str,
    pub store: Store,
}

impl Trial {
    /// Runs it on a fresh database and returns the figures that it printed.
    pub fn run(self) -> Result<Value> {
        let name = format!("bench-{}", self.contestant.replace('_', "-"));
        let mut command = Command::new(env::current_exe()?.with_file_name(&name));
        self.store.with_database(|url| {
            let output = command.args([self.case, url]).stderr(Stdio::inherit()).output();
            let output = output.with_context(|| format!("could not start {name}"))?;
            ensure!(output.status.success(), "{name} ended with {}", output.status);
            serde_json::from_slice(&output.stdout).context("expected one line of JSON")
        })
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} on {:?}", self.contestant, self.case, self.store)
    }
}
