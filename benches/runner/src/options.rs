//! The command line.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};

use crate::suite::Case;
use crate::suites;
use crate::trial::Trial;

const USAGE: &str =
    "usage: benches/run SUITE [--json] [--case NAME]... [--runs N] [--only CONTESTANT]...";

pub struct Options {
    /// The chosen cases that have a chosen contestant.
    pub cases: Vec<&'static Case>,
    pub json: bool,
    runs: Option<usize>,
    only: Vec<&'static str>,
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self> {
        let name = arguments.next().context(USAGE)?;
        let suite = find("suite", &name, suites::ALL, |suite| suite.name).context(USAGE)?;
        let mut options = Self { cases: Vec::new(), runs: None, json: false, only: Vec::new() };
        while let Some(flag) = arguments.next() {
            let mut value = || arguments.next().with_context(|| format!("{flag} needs a value"));
            match flag.as_str() {
                "--json" => options.json = true,
                "--case" => options.cases.push(find("case", &value()?, suite.cases, |c| c.name)?),
                "--runs" => {
                    let runs = value()?.parse::<NonZeroUsize>();
                    options.runs = Some(runs.context("--runs needs a number above zero")?.get());
                }
                "--only" => {
                    let all = suite.cases.iter().flat_map(|c| c.entries().map(|e| c.contestant(e)));
                    options.only.push(find("contestant", &value()?, all, |name| name)?);
                }
                _ => bail!("unknown option `{flag}`\n{USAGE}"),
            }
        }
        if options.cases.is_empty() {
            options.cases.extend(suite.cases);
        }
        let chosen = options.cases.iter().filter(|case| options.trials(case).next().is_some());
        options.cases = chosen.copied().collect();
        ensure!(!options.cases.is_empty(), "none of those contestants runs any of those cases");
        Ok(options)
    }

    /// The trials of `case` that `--only` leaves in.
    pub fn trials(&self, case: &Case) -> impl Iterator<Item = Trial> {
        let chosen = |name| self.only.is_empty() || self.only.contains(&name);
        case.entries().filter(move |&entry| chosen(case.contestant(entry))).map(|entry| entry.trial)
    }

    /// How often `case` is to run.
    pub fn runs(&self, case: &Case) -> usize {
        self.runs.unwrap_or(case.runs)
    }
}

fn find<T>(
    kind: &str,
    wanted: &str,
    items: impl IntoIterator<Item = T>,
    name_of: impl Fn(&T) -> &'static str,
) -> Result<T> {
    let mut known = Vec::new();
    for item in items {
        match name_of(&item) {
            name if name == wanted => return Ok(item),
            name if !known.contains(&name) => known.push(name),
            _ => {}
        }
    }
    bail!("unknown {kind} `{wanted}`, expected one of: {}", known.join(", "))
}
