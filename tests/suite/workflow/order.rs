//! Joins and races.

use blackops::prelude::*;
use blackops::testing::crash;
use blackops::workflow::{Either, race};
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::probe::{Go, Probe, finish, records};
use crate::support::{Store, minutes, seconds};

workflows! {
    #[workflow]
    #[operation("flow.order.as_they_end")]
    fn AsTheyEnd(probe, flow, _: ()) -> Vec<String> {
        let mut steps = FuturesUnordered::from_iter([probe.held(&flow, "slow"), probe.step(&flow, "fast")]);
        let mut follow_ups = Vec::new();
        while let Some(name) = steps.next().await {
            let name = name?;
            follow_ups.push(flow.step("follow up", move |_| async move {
                probe.note(format!("after {name}"));
                Ok(name)
            }).await?);
        }
        probe.held(&flow, "last").await?;
        Ok(follow_ups)
    }

    #[workflow]
    #[operation("flow.order.race")]
    fn Race(probe, flow, _: ()) -> String {
        let winner = match race(probe.held(&flow, "slow"), flow.sleep(seconds(5))).await {
            Either::First(name) => name?,
            Either::Second(slept) => slept.map(|()| "timer".into())?,
        };
        probe.note("decided");
        flow.signal::<Go>().await?;
        Ok(winner)
    }

    #[workflow]
    #[operation("flow.order.timers")]
    fn Timers(_, flow, _: ()) -> bool {
        Ok(matches!(race(flow.sleep(minutes(2)), flow.sleep(minutes(1))).await, Either::Second(_)))
    }
}

on_both_stores!(
    a_replay_gets_results_in_the_order_that_they_came,
    a_race_keeps_its_winner_and_stops_the_loser,
    the_earlier_timer_wins_after_an_outage,
);

async fn a_replay_gets_results_in_the_order_that_they_came(store: Store) {
    let (app, probe) = Probe::start(store, only!(AsTheyEnd)).await;
    let run = app.start::<AsTheyEnd>(()).await.unwrap();
    let worker = app.worker().start();
    probe.noted("after fast").await;
    probe.open("slow");
    probe.noted("last").await;
    crash(worker).await;
    app.advance(seconds(31));
    probe.open("last");
    assert_eq!(finish(&app, &run).await.unwrap(), ["fast", "slow"]);
    assert_eq!(["slow", "fast", "after slow", "after fast"].map(|it| probe.count(it)), [1; 4]);
}

async fn a_race_keeps_its_winner_and_stops_the_loser(store: Store) {
    let (app, probe) = Probe::start(store, only!(Race)).await;
    let run = app.start::<Race>(()).await.unwrap();
    let worker = app.worker().until_idle().start();
    probe.noted("slow").await;
    app.advance(seconds(5));
    assert_eq!(worker.await.unwrap().waiting, 1);
    probe.open("slow");
    app.signal(run.id(), Go).await.unwrap();
    assert_eq!(finish(&app, &run).await.unwrap(), "timer");
    assert_eq!(probe.notes(), ["slow", "decided", "decided"]);
    assert!(!records(&app, run.id()).await.contains(&"slow completed".into()));
}

async fn the_earlier_timer_wins_after_an_outage(store: Store) {
    let (app, _) = Probe::start(store, only!(Timers)).await;
    let run = app.start::<Timers>(()).await.unwrap();
    app.run_worker().await.unwrap();
    app.advance(minutes(60));
    assert_eq!(finish(&app, &run).await, Ok(true));
}
