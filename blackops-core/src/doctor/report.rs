//! What `doctor` has found.

use std::time::Duration;

use serde::Serialize;

use crate::id::OperationId;
use crate::program::program;
use crate::word::words;

/// The most findings of one check. One cause can touch every type or schedule.
const MAX_FINDINGS: usize = 50;

pub(super) const MAX_EXAMPLES: usize = 3;

words! {
    /// One of the things that `doctor` looks at.
    #[non_exhaustive]
    pub enum Check {
        /// The schema is the version that this binary needs.
        Migrations = "migrations",
        /// This binary can decode the values of unfinished operations.
        Values = "values",
        /// This binary can replay the open workflows.
        Workflows = "workflows",
        /// Work that waits has a worker.
        Workers = "workers",
        /// The schedules are evaluated, and nothing keeps them from running.
        Schedules = "schedules",
        /// The contracts that this binary calls are served, and allow it.
        Services = "services",
        /// Nothing keeps the database from reclaiming space.
        Vacuum = "vacuum",
        /// History is purged.
        Retention = "retention",
        /// The time zone rules that are compiled in are recent.
        ZoneData = "zone_data",
    }
}

words! {
    /// How much a finding matters.
    pub enum Severity {
        /// Something is broken, or would be with this binary.
        Problem = "problem",
        /// It may be meant, or does harm only in time.
        Warning = "warning",
    }
}

/// Something that is wrong, and what to do about it. It holds no values, actors or error text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check that found it.
    pub check: Check,
    /// How much it matters.
    pub severity: Severity,
    /// The type, queue, schedule or contract that it is about.
    pub subject: Option<String>,
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub remedy: String,
    /// Up to three of the operations that it is about.
    pub operations: Vec<OperationId>,
}

impl Finding {
    pub(super) fn problem(check: Check, message: String, remedy: impl Into<String>) -> Self {
        let (subject, operations) = Default::default();
        Self {
            check,
            severity: Severity::Problem,
            subject,
            message,
            remedy: remedy.into().replace("`blackops ", &format!("`{} ", program())),
            operations,
        }
    }

    pub(super) fn warning(check: Check, message: String, remedy: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::problem(check, message, remedy) }
    }

    pub(super) fn cut_short(check: Check, checked: u64, noun: &str) -> Self {
        let message = format!("the time ran out after {}", counted(checked, noun));
        Self::warning(check, message, "raise `--budget` to check the rest")
    }

    pub(super) fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }
}

/// The report of [`Runtime::doctor`](crate::runtime::Runtime::doctor).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// In the order of the checks, and within one, problems first.
    pub findings: Vec<Finding>,
    /// The checks that were made.
    pub checked: Vec<Check>,
    /// The checks that the database's version did not allow.
    pub skipped: Vec<Check>,
}

impl Diagnosis {
    /// Whether something would break. Warnings do not count.
    pub fn has_problems(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Problem)
    }

    pub(super) fn add(&mut self, check: Check, mut findings: Vec<Finding>) {
        findings.sort_by_key(|finding| finding.severity);
        if findings.len() > MAX_FINDINGS {
            let more = format!("{} more findings are left out", findings.len() - MAX_FINDINGS);
            findings.truncate(MAX_FINDINGS);
            findings.push(Finding::warning(check, more, "see to these, and run `doctor` again"));
        }
        self.findings.extend(findings);
        self.checked.push(check);
    }
}

/// `1 run`, `2 runs`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// In the largest unit that there are two of.
pub(super) fn roughly(time: chrono::TimeDelta) -> String {
    let seconds = time.to_std().unwrap_or(Duration::ZERO).as_secs();
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "second"));
    counted(seconds / size, unit)
}
