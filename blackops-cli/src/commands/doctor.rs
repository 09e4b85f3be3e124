//! `doctor`.

use std::time::Duration;

use blackops_core::app::App;
use blackops_core::doctor::{self, Check, Diagnosis, Finding, Severity};
use blackops_core::duration::parse_duration;
use blackops_core::word::Word;
use clap::Args;

use super::Session;
use crate::failure::Exit;
use crate::output::printable;

#[derive(Args)]
pub(crate) struct Doctor {
    /// How long to go through each of: queued values, open workflows and run-time schedules
    #[arg(long, default_value = "10s", value_parser = parse_duration, value_name = "DURATION")]
    budget: Duration,
}

pub(super) async fn run(session: &Session, app: App, Doctor { budget }: Doctor) -> Exit {
    let diagnosis = doctor::examine(session.registry(app)?, session.global.database()?, budget);
    let diagnosis = diagnosis.await?;
    session.output.verdict(diagnosis.has_problems(), &diagnosis, || text(&diagnosis))
}

fn text(diagnosis: &Diagnosis) -> String {
    let mut lines = Vec::new();
    for check in Check::ALL {
        let before = lines.len();
        lines.extend(diagnosis.findings.iter().filter(|it| it.check == *check).map(describe));
        if lines.len() == before {
            let state = if diagnosis.skipped.contains(check) { "skipped" } else { "ok" };
            lines.push(format!("{state:8} {check}"));
        }
    }
    let count = |severity| diagnosis.findings.iter().filter(|it| it.severity == severity).count();
    let (problems, warnings) = (count(Severity::Problem), count(Severity::Warning));
    format!("{}\n\nproblems: {problems}\nwarnings: {warnings}", lines.join("\n"))
}

fn describe(Finding { check, severity, message, remedy, operations, .. }: &Finding) -> String {
    let mut text = format!("{severity:8} {check}: {}", printable(message));
    for id in operations {
        text += &format!("\n{:8} operation: {id}", "");
    }
    text + &format!("\n{:8} remedy: {}", "", printable(remedy))
}
