//! Whether the schedules are being evaluated, and can run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};

use super::report::{Check, Finding, counted};
use crate::clock::timestamp;
use crate::error::Fallible;
use crate::panics::guard;
use crate::runtime::Runtime;
use crate::scheduler::{OVERDUE_AFTER, OrphanedSchedule, ScheduleStatus, ScheduleSummary};
use crate::store::operations::Values;

const PAGE: usize = 1000;

const EVALUATE: &str =
    "keep `blackops schedule daemon` running, or call `schedule run` every minute";

pub(super) async fn schedules(runtime: &Runtime, budget: Duration) -> Fallible<Vec<Finding>> {
    let (now, declared) = (runtime.store().time().await?, runtime.schedules().await?);
    let mut findings: Vec<_> = declared.iter().filter_map(schedule_trouble).collect();
    // An overdue slot says as much already.
    if declared.iter().all(|schedule| schedule.status != ScheduleStatus::Overdue) {
        findings.extend(unattended_since(&declared, now).map(|since| {
            let message = format!("no scheduler has come since {}", timestamp(since));
            Finding::problem(Check::Schedules, message, EVALUATE)
        }));
    }
    findings.extend(made_at_run_time(runtime, budget).await?);
    findings.extend(runtime.orphaned_schedules().await?.into_iter().map(orphan));
    findings.extend(moved(runtime, &declared).await?);
    Ok(findings)
}

/// The schedules that have changed their type under an unfinished operation, which stops every run.
async fn moved(runtime: &Runtime, declared: &[ScheduleSummary]) -> Fallible<Vec<Finding>> {
    let names: Vec<_> = declared.iter().map(|schedule| schedule.name.clone()).collect();
    let pending = runtime.store().run(|store| async move {
        let mut tx = store.read().await?;
        let pending = tx.pending_of(names.iter().map(String::as_str).collect()).await?;
        tx.commit().await.map(|()| pending)
    });
    let pending = pending.await?;
    let finding = |ScheduleSummary { name, operation_type, .. }: &ScheduleSummary| {
        let old = pending
            .iter()
            .find(|it| it.schedule == *name && it.operation_type != *operation_type)?;
        let message = format!(
            "the schedule `{name}` now starts `{operation_type}`, but its operation of type `{}` has not ended",
            old.operation_type
        );
        let remedy = "let that end under the old type first, or give the new schedule another name";
        let finding = Finding::problem(Check::Schedules, message, remedy).about(name);
        Some(Finding { operations: vec![old.id], ..finding })
    };
    Ok(declared.iter().filter_map(finding).collect())
}

/// When a scheduler last came, if that is too long ago. It moves the cursor of a declared schedule
/// every minute, so its absence shows before a slot is missed.
pub fn unattended_since(
    schedules: &[ScheduleSummary],
    now: DateTime<Utc>,
) -> Option<DateTime<Utc>> {
    let sound =
        schedules.iter().filter(|it| it.declared && it.status != ScheduleStatus::CursorAhead);
    let newest = sound.filter_map(|it| it.cursor_at).max()?;
    (newest + TimeDelta::minutes(1) + OVERDUE_AFTER < now).then_some(newest)
}

pub fn schedule_trouble(schedule: &ScheduleSummary) -> Option<Finding> {
    let name = &schedule.name;
    let is = |state: &str| format!("the schedule `{name}` {state}");
    let finding = match schedule.status {
        ScheduleStatus::Active => return None,
        ScheduleStatus::CursorAhead => Finding::problem(
            Check::Schedules,
            is(&format!("has its cursor in the future, at {}", timestamp(schedule.cursor_at?))),
            "if the clock is right now, run `blackops schedule repair --all`",
        ),
        ScheduleStatus::Overdue => {
            let slot = timestamp(schedule.overdue_since?);
            let message = is(&format!("is overdue: nobody has evaluated its slot at {slot}"));
            Finding::problem(Check::Schedules, message, EVALUATE)
        }
        ScheduleStatus::Blocked => {
            let id = schedule.blocked_by?;
            let remedy = format!(
                "see why with `blackops operation inspect {id}`, and cancel it if it is stuck"
            );
            let message = is("is blocked by an operation that has not ended");
            Finding { operations: vec![id], ..Finding::warning(Check::Schedules, message, remedy) }
        }
        // Their owners may pause those made at run time, which no scheduler sees until they are due.
        _ if !schedule.declared => return None,
        ScheduleStatus::Paused => {
            let remedy = format!("run `blackops schedule resume {name}`");
            Finding::warning(Check::Schedules, is("is paused"), remedy)
        }
        ScheduleStatus::New => {
            let remedy = format!("unless this deploy adds it, {EVALUATE}");
            Finding::warning(Check::Schedules, is("has never been evaluated"), remedy)
        }
    };
    Some(finding.about(name))
}

/// One finding for each type and kind of trouble, since there may be very many schedules.
async fn made_at_run_time(runtime: &Runtime, budget: Duration) -> Fallible<Vec<Finding>> {
    let (started, mut checked, mut after) = (Instant::now(), 0, None);
    let mut groups = BTreeMap::<_, (Finding, u64)>::new();
    let (mut first_unreadable, mut unreadable) = (None, 0);
    let complete = loop {
        let mut page = runtime.schedule_page(after.as_deref(), PAGE).await?;
        page.schedules.retain(|schedule| !schedule.declared);
        checked += page.schedules.len() as u64;
        let troubled = page
            .schedules
            .iter()
            .filter_map(|it| Some((it, Some(it.status), schedule_trouble(it)?)));
        let unfit = undecodable(runtime, &page.schedules).await?.into_iter().map(|it| {
            let message =
                format!("the schedule `{}` has a value that this binary cannot decode", it.name);
            let remedy =
                "make the type read the old form, or use `blackops schedule change --value`";
            (it, None, Finding::problem(Check::Schedules, message, remedy).about(&it.name))
        });
        for (schedule, kind, finding) in troubled.chain(unfit) {
            groups.entry((schedule.operation_type.clone(), kind)).or_insert((finding, 0)).1 += 1;
        }
        unreadable += page.unreadable.len() as u64;
        first_unreadable = first_unreadable.or(page.unreadable.into_iter().next());
        after = page.next;
        if after.is_none() || started.elapsed() >= budget {
            break after.is_none();
        }
    };
    let findings = groups.into_values().map(|(mut finding, count)| {
        if count > 1 {
            finding.message += &format!("; likewise {} of its type", counted(count - 1, "other"));
        }
        finding
    });
    let unreadable = first_unreadable.map(|name| {
        let message = format!(
            "this binary cannot read the expression or the zone of {}; the first is `{name}`",
            counted(unreadable, "run-time schedule")
        );
        let remedy = "build it with newer zone data, or change or delete the schedules";
        Finding::problem(Check::Schedules, message, remedy).about(name)
    });
    let partial = (!complete).then(|| Finding::cut_short(Check::Schedules, checked, "schedule"));
    Ok(findings.chain(unreadable).chain(partial).collect())
}

async fn undecodable<'a>(
    runtime: &Runtime,
    schedules: &'a [ScheduleSummary],
) -> Fallible<Vec<&'a ScheduleSummary>> {
    let names: Vec<_> = schedules.iter().map(|schedule| schedule.name.clone()).collect();
    let cursors = runtime.store().run(|store| async move {
        let mut tx = store.read().await?;
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let cursors = tx.cursors(&names, Values::With).await?;
        tx.commit().await.map(|()| cursors)
    });
    let cursors = cursors.await?;
    let fits = |schedule: &ScheduleSummary| {
        let terms = cursors.get(&schedule.name)?.terms.as_ref()?;
        let decode = runtime.registry().get(&terms.operation_type)?.definition.decode;
        Some(guard(|| decode(&terms.value).is_ok()).unwrap_or(false))
    };
    Ok(schedules.iter().filter(|schedule| fits(schedule) == Some(false)).collect())
}

fn orphan(OrphanedSchedule { name, count, abandoned, .. }: OrphanedSchedule) -> Finding {
    let finding = match (name.strip_suffix(":*"), abandoned) {
        (Some(of_type), _) => {
            let message = format!(
                "`{of_type}` has {} made at run time, which this binary cannot run",
                counted(count, "schedule")
            );
            let remedy = "keep the operation and its `#[schedulable]` in some binary, or delete the schedules";
            let finding = if abandoned { Finding::problem } else { Finding::warning };
            finding(Check::Schedules, message, remedy)
        }
        (None, true) => Finding::warning(
            Check::Schedules,
            format!(
                "the schedule `{name}` is orphaned: this binary lacks it, and nobody evaluates it"
            ),
            format!("declare it again, or forget it with `blackops schedule delete {name}`"),
        ),
        (None, false) => Finding::warning(
            Check::Schedules,
            format!("another binary evaluates the schedule `{name}`, and this one lacks it"),
            "if this binary replaces that one, the schedule stops; keep it, unless that is meant",
        ),
    };
    finding.about(name)
}
