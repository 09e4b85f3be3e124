//! Two namespaces in one database.

use blackops::prelude::*;
use blackops::testing::{TestApp, crash};
use blackops::{Retention, Runtime, RuntimeError, State};

use super::probe::{Go, Probe, children, finish};
use crate::queue::desk::{state, stored};
use crate::support::{Store, minutes, seconds};

workflows! {
    #[workflow]
    #[operation("flow.spaces.parent")]
    fn Parent(_, flow, number: u32) -> u32 {
        flow.child::<Child>(number).await
    }

    #[workflow]
    #[operation("flow.spaces.child")]
    #[limit(key = is_power_of_two(), ordered)]
    fn Child(probe, flow, number: u32) -> u32 {
        probe.held(&flow, "child").await?;
        flow.signal::<Go>().await?;
        Ok(number)
    }

    #[workflow]
    #[scheduled_by(name = "flow.spaces.hourly", cron = "0 * * * *")]
    fn Hourly(_, flow, _: ()) -> () {
        flow.signal::<Go>().await.map(drop)
    }
}

on_both_stores!(
    runs_children_and_signals_stay_in_their_namespace,
    keys_limits_and_queues_are_separate,
    schedules_are_separate,
    a_crash_in_one_is_not_carried_on_by_the_other,
    a_purge_leaves_the_other_alone,
);

/// The default namespace, and `other`.
async fn both(store: Store) -> ((TestApp, Probe), (Runtime, Probe)) {
    let app = || only!(Parent, Child, Hourly);
    let ((home, ours), theirs) = (Probe::start(store, app()).await, Probe::default());
    theirs.open("child");
    let other = theirs.join(&home, app().namespace("other")).await;
    ((home, ours), (other, theirs))
}

async fn runs_children_and_signals_stay_in_their_namespace(store: Store) {
    let ((home, ours), (other, _)) = both(store).await;
    let run = other.start::<Parent>(1).await.unwrap();
    assert_eq!(home.run_worker().await.unwrap(), Default::default());
    other.worker().until_idle().start().await.unwrap();
    let child = children(&other, run.id()).await[0];
    assert_eq!((stored(&home).await, stored(&other).await), (0, 2));
    assert_eq!(home.replay_workflows().await.unwrap().checked, 0);
    for result in [
        home.signal(child, Go).await,
        home.inspect(child).await.map(drop),
        home.cancel(child).await.map(drop),
        home.retry(child).await.map(drop),
        home.workflow_history(child).await.map(drop),
        home.workflow::<Child>(child).outcome().await.map(drop),
    ] {
        assert!(matches!(result, Err(RuntimeError::NotFound(_))), "{result:?}");
    }
    other.signal(child, Go).await.unwrap();
    assert_eq!((finish(&other, &run).await, ours.notes()), (Ok(1), vec![]));
}

async fn keys_limits_and_queues_are_separate(store: Store) {
    let ((home, ours), (other, _)) = both(store).await;
    ours.open("child");
    home.start::<Child>(1).id("k").await.unwrap();
    assert_eq!(home.run_worker().await.unwrap().waiting, 1);
    home.pause_queue("default").await.unwrap();
    let run = other.start::<Child>(2).id("k").await.unwrap();
    let queues = other.queues().await.unwrap();
    assert_eq!((queues.len(), queues[0].due, queues[0].later, queues[0].paused), (1, 1, 0, false));
    other.signal(run.id(), Go).await.unwrap();
    assert_eq!(finish(&other, &run).await, Ok(2));
}

async fn schedules_are_separate(store: Store) {
    let ((home, _), (other, _)) = both(store).await;
    assert_eq!(home.run_schedules().await.unwrap().accepted, 1);
    assert_eq!(other.scheduler().run_once().await.unwrap().accepted, 1);
    let slots = other.schedule_history("flow.spaces.hourly", 10).await.unwrap();
    assert_eq!(slots.len(), 1);
    other.cancel(slots[0].operation_id.unwrap()).await.unwrap();
    home.advance(minutes(60));
    assert_eq!(home.run_schedules().await.unwrap().skipped_overlap, 1);
    assert_eq!(other.scheduler().run_once().await.unwrap().accepted, 1);
}

async fn a_crash_in_one_is_not_carried_on_by_the_other(store: Store) {
    let ((home, ours), (other, theirs)) = both(store).await;
    let run = home.start::<Child>(1).await.unwrap();
    home.signal(run.id(), Go).await.unwrap();
    let worker = home.worker().start();
    ours.noted("child").await;
    crash(worker).await;
    home.advance(seconds(31));
    other.worker().until_idle().start().await.unwrap();
    ours.open("child");
    assert_eq!((finish(&home, &run).await, theirs.notes()), (Ok(1), vec![]));
}

async fn a_purge_leaves_the_other_alone(store: Store) {
    let ((home, _), (other, _)) = both(store).await;
    let run = other.start::<Child>(1).id("k").await.unwrap();
    other.signal(run.id(), Go).await.unwrap();
    finish(&other, &run).await.unwrap();
    let retention = Retention::new().completed(minutes(0)).keys(minutes(0));
    let purged = home.purge(retention, false).await.unwrap();
    assert_eq!((purged.operations, purged.keys), (0, 0));
    assert_eq!(state(&other, run.id()).await, State::Completed);
    assert_eq!(other.purge(retention, false).await.unwrap().operations, 1);
}
