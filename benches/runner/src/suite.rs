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
    /// The binary that measures BlackOps, named as a [`Trial::contestant`].
    pub program: &'static str,
    /// The case that this binary is asked to run.
    pub ours: &'static str,
    /// The case that the peers' binaries are asked to run.
    pub theirs: &'static str,
    pub figure: Figure,
    /// Crate names. Empty if BlackOps is measured alone.
    pub peers: &'static [&'static str],
    /// One of the peers again, with other settings. Its better figure counts.
    pub retuned_peer: Option<Entry>,
    /// Stands in for a peer: a figure that one of our own trials gives.
    pub baseline: Option<Entry>,
    /// How often it runs, unless `--runs` says otherwise.
    pub runs: usize,
}

/// One figure in a line of the report, and where it comes from.
#[derive(Clone, Copy)]
pub struct Entry {
    pub name: &'static str,
    pub trial: Trial,
    /// Its key in the trial's JSON.
    pub key: &'static str,
}

impl Case {
    /// A case with nothing to compare BlackOps with.
    pub const fn alone(
        name: &'static str,
        store: Store,
        program: &'static str,
        ours: &'static str,
        figure: Figure,
    ) -> Self {
        Self {
            name,
            store,
            program,
            ours,
            theirs: ours,
            figure,
            peers: &[],
            retuned_peer: None,
            baseline: None,
            runs: 3,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let entry = |name, contestant, case| Entry {
            name,
            trial: Trial { contestant, case, store: self.store },
            key: self.figure.key,
        };
        let theirs = self.peers.iter().map(move |peer| entry(*peer, *peer, self.theirs));
        let theirs = theirs.chain(self.retuned_peer);
        [entry(BLACKOPS, self.program, self.ours)].into_iter().chain(self.baseline).chain(theirs)
    }

    /// The name by which `--only` chooses `entry`. A baseline goes with BlackOps.
    pub fn contestant(&self, entry: Entry) -> &'static str {
        let program = entry.trial.contestant;
        if self.peers.contains(&program) { program } else { BLACKOPS }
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
    pub const TIME: Self = Self { key: "seconds", unit: "s", decimals: 3, higher_is_better: false };
    pub const STATEMENTS: Self =
        Self { key: "statements", unit: "statements", decimals: 0, higher_is_better: false };

    /// How many times better `value` is than `other`.
    pub fn ratio(self, value: f64, other: f64) -> f64 {
        if self.higher_is_better { value / other } else { other / value }
    }
}
