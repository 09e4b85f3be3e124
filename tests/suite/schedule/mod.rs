//! Schedules in production: the daemon, operators' controls, policies and run-time schedules.

mod backfill;
mod commands;
mod control;
mod daemon;
mod explaining;
mod locks;
mod policies;
mod repair;
mod run_time;

use blackops::testing::TestApp;
use blackops::{ScheduleStatus, SlotReason};
use chrono::{DateTime, Timelike, Utc};

use crate::engine::script::Script;

/// The slots that the handler has been called for, in order.
fn slots_run(script: &Script) -> Vec<DateTime<Utc>> {
    script.handler.calls().iter().map(|it| it.schedule.as_ref().unwrap().scheduled_at()).collect()
}

fn minutes_run(script: &Script) -> Vec<u32> {
    slots_run(script).iter().map(Timelike::minute).collect()
}

async fn status(app: &TestApp, name: &str) -> ScheduleStatus {
    app.schedule(name).await.unwrap().status
}

async fn reason(app: &TestApp, name: &str, at: DateTime<Utc>) -> SlotReason {
    app.explain_schedule(name, Some(at.into())).await.unwrap().reason
}
