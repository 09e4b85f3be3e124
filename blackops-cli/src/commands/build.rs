//! `build compile`, in the application's binary.

use blackops_core::app::App;
use blackops_core::app::registry::Registry;
use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::Session;
use crate::arguments::Target;
use crate::failure::Exit;
use crate::manifest::Manifest;

/// Describes this very binary, unless it is asked to build another.
pub(super) fn compile(session: &Session, app: App, target: &Target) -> Exit {
    if *target != Target::default() {
        return crate::cargo::compile(&session.global, target);
    }
    let registry = Registry::new(app)?;
    let schedules = registry.schedules();
    let now = Utc::now();
    let mut notes = Vec::new();
    for (schedule, entry) in &schedules {
        // Five years is long enough for a weekly time to meet a change on any rule in use.
        if let Some(time) = entry.calendar()?.first_skipped(now, now + TimeDelta::days(5 * 366)) {
            notes.push(format!(
                "the schedule `{}` will not run at {}, because a clock change in {} skips that time",
                schedule.name,
                time.format("%Y-%m-%d %H:%M"),
                schedule.timezone
            ));
        }
    }

    let path = session.global.manifest_path()?;
    let manifest = Manifest::write(&registry, &path)?;
    let operations = registry.operations().count();
    let body = json!({
        "build_id": manifest.build_id,
        "manifest": path.to_string_lossy(),
        "operations": operations,
        "schedules": schedules.len(),
        "notes": notes,
    });
    session.output.ok(body, || {
        let notes: String = notes.iter().map(|note| format!("\nnote: {note}")).collect();
        format!(
            "Wrote {}.\nbuild_id: {}\noperations: {operations}\nschedules: {}{notes}",
            path.display(),
            manifest.build_id,
            schedules.len()
        )
    })
}
