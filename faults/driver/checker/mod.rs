//! Holds the database's records against the ledger. Each check is a pure function of the evidence.

mod calls;
mod deaths;
mod effects;
mod endings;
mod evidence;
mod forgeries;
mod journals;
mod limits;
mod slots;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::evidence::{Evidence, Tally};
pub use self::forgeries::forge;

const EXAMPLES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// Every acknowledged operation ends exactly once, and as it should.
    Ending,
    /// No slot has two operations, or is missing.
    Slot,
    /// No stale worker's write lands.
    StaleWrite,
    /// Transactional effects happen once.
    Effect,
    /// Fleet-wide limits are never exceeded.
    Limit,
    /// Every journal is a legal sequence.
    Journal,
    /// No operation, workflow or call is left waiting.
    LeftWaiting,
    /// Processes recover unaided.
    Recovery,
}

/// How often each check failed, with its first few examples.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Findings {
    counts: BTreeMap<Check, usize>,
    #[serde(skip)]
    examples: Vec<(Check, String)>,
}

impl Findings {
    pub fn add(&mut self, check: Check, text: String) {
        let count = self.counts.entry(check).or_default();
        *count += 1;
        self.examples.extend((*count <= EXAMPLES).then_some((check, text)));
    }

    pub fn count(&self) -> usize {
        self.counts.values().sum()
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn examples(&self) -> impl Iterator<Item = &(Check, String)> {
        self.examples.iter()
    }
}

pub fn check(evidence: &Evidence, findings: &mut Findings) {
    endings::check(evidence, findings);
    calls::check(evidence, findings);
    slots::check(evidence, findings);
    effects::check(evidence, findings);
    limits::check(evidence, findings);
    journals::check(evidence, findings);
    deaths::check(evidence, findings);
}
