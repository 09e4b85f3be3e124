//! The terms in which a suite is written.

use crate::database::Store;
use crate::trial::Trial;

/// The contestant that the others are compared with.
pub const BLACKOPS: &str = "blackops";

pub struct Suite {
    pub name: &'static str,
    pub cases: &'static [Case],
}

/// One line of the report.
pub struct Case {
    pub name: &'static str,
    pub store: Store,
    /// The case that the BlackOps binary is asked to run.
    pub ours: &'static str,
    /// The case that the peers' binaries are asked to run.
    pub theirs: &'static str,
    pub figure: Figure,
    /// Crate names. Empty if BlackOps is measured alone.
    pub peers: &'static [&'static str],
}

impl Case {
    pub fn trials(&self) -> impl Iterator<Item = Trial> {
        let trial = |contestant, case| Trial { contestant, case, store: self.store };
        let theirs = self.peers.iter().map(move |peer| trial(*peer, self.theirs));
        [trial(BLACKOPS, self.ours)].into_iter().chain(theirs)
    }
}

/// One of the numbers that a contestant prints.
#[derive(Clone, Copy)]
pub struct Figure {
    /// Its key in the contestant's JSON.
    pub key: &'static str,
    pub unit: &'static str,
    pub decimals: usize,
    pub higher_is_better: bool,
}

impl Figure {
    pub const RATE: Self =
        Self { key: "per_second", unit: "jobs/s", decimals: 0, higher_is_better: true };
    pub const LATENCY: Self =
        Self { key: "p50_ms", unit: "ms", decimals: 3, higher_is_better: false };
    pub const MEMORY: Self =
        Self { key: "peak_mb", unit: "MB", decimals: 1, higher_is_better: false };

    /// How many times better `value` is than `other`.
    pub fn ratio(self, value: f64, other: f64) -> f64 {
        if self.higher_is_better { value / other } else { other / value }
    }
}
