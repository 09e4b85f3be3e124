//! The scheduler that stays running.

use blackops::State;
use blackops::prelude::*;

use super::script::states;
use crate::process::harness::until;
use crate::support::{Store, minutes};

#[scheduled_by(name = "embedded.minutely", cron = "* * * * *")]
struct Minutely;

impl Handler for Minutely {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<()> {
        Ok(())
    }
}

on_both_stores!(it_runs_each_minute_until_it_is_stopped);

async fn it_runs_each_minute_until_it_is_stopped(store: Store) {
    let app = store.start(only!(Minutely)).await;
    let scheduler = app.scheduler().start();
    for slots in 1..=3 {
        app.advance(minutes((slots > 1).into()));
        let ran = async || states(&app, "embedded.minutely").await == vec![State::Completed; slots];
        until(&format!("{slots} slots have run"), ran).await;
    }
    scheduler.shutdown().await.unwrap();
    app.advance(minutes(1));
    assert_eq!(app.run_schedules().await.unwrap().accepted, 1, "it left this slot alone");
}
