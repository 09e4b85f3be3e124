//! Continue-as-new, and workflows on a schedule.

use blackops::State::{Accepted, Completed, SkippedOverlap};
use blackops::prelude::*;
use chrono::{DateTime, Utc};

use super::probe::{Go, Ping, Probe, children, finish};
use crate::engine::script::{history, states, tick};
use crate::support::{Store, minutes};

workflows! {
    #[workflow]
    #[operation("flow.generations.tally")]
    fn Tally(probe, flow, _: ()) -> Vec<u32> {
        probe.step(&flow, "open").await?;
        flow.child::<Rolling>(Vec::new()).await
    }

    #[workflow]
    #[operation("flow.generations.rolling")]
    fn Rolling(probe, flow, seen: Vec<u32>) -> Vec<u32> {
        if seen.len() == 4 {
            return Ok(seen);
        }
        let ping = flow.signal::<Ping>().await?;
        probe.held(&flow, "roll").await?;
        flow.continue_as_new([seen, vec![ping.0]].concat()).await
    }

    #[workflow]
    #[scheduled_by(name = "flow.generations.hourly", cron = "0 * * * *")]
    fn Hourly(probe, flow, again: Option<bool>) -> Option<DateTime<Utc>> {
        if again.is_none() {
            probe.step(&flow, "open").await?;
            return flow.continue_as_new(Some(true)).await;
        }
        flow.signal::<Go>().await?;
        Ok(flow.schedule().map(ScheduleContext::scheduled_at))
    }
}

on_both_stores!(
    unread_signals_and_the_parent_carry_over,
    a_scheduled_run_blocks_overlap_and_keeps_its_slot,
);

async fn unread_signals_and_the_parent_carry_over(store: Store) {
    let (app, probe) = Probe::start(store, only!(Tally, Rolling)).await;
    let run = app.start::<Tally>(()).await.unwrap();
    app.run_worker().await.unwrap();
    let child = children(&app, run.id()).await[0];
    for number in [1, 2] {
        app.signal(child, Ping(number)).await.unwrap();
    }
    let worker = app.worker().until_idle().start();
    probe.noted("roll").await;
    app.signal(child, Ping(3)).await.unwrap();
    probe.open("roll");
    worker.await.unwrap();
    let history = app.workflow_history(child).await.unwrap();
    let history: Vec<_> = history.iter().map(|it| (it.generation, it.kind)).collect();
    assert_eq!(history, [(3, "continue_as_new"), (3, "signal")]);
    assert!(app.replay_workflows().await.unwrap().problems.is_empty());

    app.signal(child, Ping(4)).await.unwrap();
    assert_eq!(finish(&app, &run).await.unwrap(), [1, 2, 3, 4]);
    assert_eq!(probe.count("roll"), 4);
}

async fn a_scheduled_run_blocks_overlap_and_keeps_its_slot(store: Store) {
    const NAME: &str = "flow.generations.hourly";
    let (app, probe) = Probe::start(store, only!(Hourly)).await;
    let slot = app.now();
    app.run_for(minutes(120)).await.unwrap();
    assert_eq!(states(&app, NAME).await, [Accepted, SkippedOverlap, SkippedOverlap]);

    let run = app.workflow::<Hourly>(history(&app, NAME).await[0].operation_id.unwrap());
    app.signal(run.id(), Go).await.unwrap();
    assert_eq!((finish(&app, &run).await, probe.count("open")), (Ok(Some(slot)), 1));
    app.advance(minutes(60));
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(states(&app, NAME).await[0], Completed);
}
