//! Sleeping, recorded values and long histories.

use std::time::Duration;

use blackops::State;
use blackops::prelude::*;
use chrono::{DateTime, Utc};

use super::probe::{Ping, Probe, finish, records, waiting_for};
use crate::queue::desk::{count, state};
use crate::support::{Store, minutes, seconds};

const DAY: Duration = minutes(24 * 60);
const LABOURS: [&str; 4] = ["a", "b", "c", "d"];

workflows! {
    #[workflow(timeout = "1m", max_attempts = 1)]
    #[operation("flow.time.trial")]
    fn Trial(probe, flow, days: u32) -> DateTime<Utc> {
        for _ in 0..days {
            flow.sleep(DAY).await?;
            probe.step(&flow, "remind").await?;
        }
        Ok(flow.now())
    }

    #[workflow]
    #[operation("flow.time.values")]
    fn Values(probe, flow, until: DateTime<Utc>) -> DateTime<Utc> {
        probe.note(format!("{} {} {}", flow.now(), flow.uuid(), flow.random()));
        flow.sleep_until(until).await?;
        Ok(flow.now())
    }

    #[workflow]
    #[operation("flow.time.long")]
    fn Long(probe, flow, pings: u32) -> Vec<u32> {
        probe.note("from the start");
        for _ in 0..40 {
            probe.step(&flow, "early").await?;
        }
        let mut seen = Vec::new();
        for _ in 0..pings {
            seen.push(flow.signal::<Ping>().timeout(DAY).await?.0);
            probe.step(&flow, "late").await?;
        }
        Ok(seen)
    }

    #[workflow(timeout = "5m", max_attempts = 1)]
    #[operation("flow.time.laborious")]
    fn Laborious(probe, flow, _: ()) -> () {
        for name in LABOURS {
            flow.now();
            probe.held(&flow, name).await?;
        }
        Ok(())
    }

    #[workflow]
    #[operation("flow.time.endless")]
    fn Endless(probe, flow, _: ()) -> String {
        for _ in 0..=100_000 {
            flow.random();
        }
        probe.step(&flow, "beyond").await
    }
}

on_both_stores!(
    thirty_days_pass_at_once_and_cost_no_attempt,
    a_sleeper_holds_no_slot_and_wakes_on_time,
    values_are_the_same_on_a_replay,
    a_long_history_stays_in_memory_between_wakes,
    a_long_history_moves_between_workers,
    steps_together_may_outlast_the_attempt_time_out,
    history_has_a_limit,
);

async fn thirty_days_pass_at_once_and_cost_no_attempt(store: Store) {
    let (app, probe) = Probe::start(store, only!(Trial)).await;
    let (run, end) = (app.start::<Trial>(30).await.unwrap(), app.now() + 30 * DAY);
    app.run_for(31 * DAY).await.unwrap();
    assert_eq!((finish(&app, &run).await, probe.count("remind")), (Ok(end), 30));
}

async fn a_sleeper_holds_no_slot_and_wakes_on_time(store: Store) {
    let (app, _) = Probe::start(store, only!(Trial)).await;
    let runs = [app.start::<Trial>(1).await.unwrap(), app.start::<Trial>(1).await.unwrap()];
    assert_eq!(app.worker().concurrency(1).until_idle().start().await.unwrap().waiting, 2);
    assert_eq!(count(&app, "blackops.leases").await, 0);
    assert_eq!(waiting_for(&app, runs[0].id()).await, "`sleep` until 2030-01-02T00:00:00.000000Z");
    app.run_for(DAY - seconds(1)).await.unwrap();
    assert_eq!(state(&app, runs[1].id()).await, State::Waiting);
    app.advance(seconds(1));
    assert_eq!(finish(&app, &runs[1]).await, Ok(app.now()));
}

async fn values_are_the_same_on_a_replay(store: Store) {
    let (app, probe) = Probe::start(store, only!(Values)).await;
    let run = app.start::<Values>(app.now() + DAY).await.unwrap();
    app.run_for(DAY).await.unwrap();
    assert_eq!(finish(&app, &run).await, Ok(app.now()));
    let recorded = ["now recorded", "uuid recorded", "random recorded", "sleep waiting"];
    assert_eq!(records(&app, run.id()).await[..4], recorded);

    let past = app.start::<Values>(app.now() - DAY).await.unwrap();
    assert_eq!(finish(&app, &past).await, Ok(app.now()));
    let notes = probe.notes();
    assert!(notes[0].starts_with("2030-01-01 00:00:00 UTC") && notes[0] == notes[1], "{notes:?}");
    assert!(notes[0].split(' ').zip(notes[2].split(' ')).skip(3).all(|(a, b)| a != b));
}

async fn a_long_history_stays_in_memory_between_wakes(store: Store) {
    let (app, probe) = Probe::start(store, only!(Long)).await;
    let run = app.start::<Long>(5).await.unwrap();
    for number in 0..5 {
        assert_eq!(app.run_worker().await.unwrap().waiting, 1);
        app.signal(run.id(), Ping(number)).await.unwrap();
    }
    assert_eq!(finish(&app, &run).await.unwrap(), [0, 1, 2, 3, 4]);
    assert_eq!(["from the start", "early", "late"].map(|note| probe.count(note)), [1, 40, 5]);
}

async fn a_long_history_moves_between_workers(store: Store) {
    let (app, probe) = Probe::start(store, only!(Long)).await;
    let other = probe.join(&app, only!(Long)).await;
    let run = app.start::<Long>(6).await.unwrap();
    for (number, runtime) in (0..6).zip([&*app, &other].into_iter().cycle()) {
        assert_eq!(runtime.worker().until_idle().start().await.unwrap().waiting, 1);
        // The time-out of the wait that this worker last saw has passed when it comes back.
        app.advance(DAY - seconds(1));
        app.signal(run.id(), Ping(number)).await.unwrap();
    }
    assert_eq!(finish(&app, &run).await.unwrap(), [0, 1, 2, 3, 4, 5]);
    assert_eq!(["from the start", "early", "late"].map(|note| probe.count(note)), [2, 40, 6]);
}

async fn steps_together_may_outlast_the_attempt_time_out(store: Store) {
    let (app, probe) = Probe::start(store, only!(Laborious)).await;
    let run = app.start::<Laborious>(()).await.unwrap();
    let _worker = app.worker().start();
    for name in LABOURS {
        probe.noted(name).await;
        app.advance(minutes(2));
        probe.open(name);
    }
    assert_eq!(run.outcome().await.unwrap(), Ok(()));
    assert_eq!(probe.notes(), LABOURS);
}

async fn history_has_a_limit(store: Store) {
    let (app, probe) = Probe::start(store, only!(Endless)).await;
    let run = app.start::<Endless>(()).await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().parked, 1);
    assert!(waiting_for(&app, run.id()).await.contains("limit of 100000 records"));
    assert_eq!(probe.count("beyond"), 0);
}
