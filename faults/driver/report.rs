//! What a run prints at its end.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::checker::{Evidence, Findings, Tally};
use crate::faults::Fault;
use crate::store::Kind;

#[derive(Serialize)]
pub struct Report {
    operations: usize,
    faults: usize,
    violations: usize,
    seed: u64,
    seconds: u64,
    stores: Vec<Outcome>,
}

/// The result of one round.
#[derive(Serialize)]
pub struct Outcome {
    store: Kind,
    #[serde(flatten)]
    tally: Tally,
    injected: BTreeMap<Fault, usize>,
    found: Findings,
}

impl Outcome {
    pub fn new(
        store: Kind,
        evidence: &Evidence,
        injected: BTreeMap<Fault, usize>,
        found: Findings,
    ) -> Self {
        Self { store, tally: evidence.tally(), injected, found }
    }
}

impl Report {
    pub fn new(seed: u64, took: Duration, stores: Vec<Outcome>) -> Self {
        Self {
            operations: stores.iter().map(|it| it.tally.acknowledged).sum(),
            faults: stores.iter().flat_map(|it| it.injected.values()).sum(),
            violations: stores.iter().map(|it| it.found.count()).sum(),
            seed,
            seconds: took.as_secs(),
            stores,
        }
    }

    pub fn is_clean(&self) -> bool {
        self.violations == 0
    }

    pub fn print(&self, json: bool) {
        for Outcome { store, tally, found, .. } in &self.stores {
            eprintln!("{store:?}: {tally:?}");
            found.examples().for_each(|(check, text)| eprintln!("{store:?}: {check:?}: {text}"));
        }
        let Self { operations, faults, violations, seed, seconds, .. } = self;
        match json {
            true => println!("{}", serde_json::to_string(self).unwrap_or_default()),
            false => println!(
                "{operations} operations, {faults} faults, {violations} violations \
                 (seed {seed}, {seconds} s)"
            ),
        }
    }
}
