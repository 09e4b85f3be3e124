//! Busy workers on the database's own clock.

use std::time::Duration;

use blackops::prelude::*;
use blackops::workflow::join_all;
use blackops::{Database, Filter};

use super::probe::{Go, Probe};
use crate::process::harness::until;
use crate::queue::desk::Address;
use crate::support::Store;

const NAP: Duration = Duration::from_millis(20);

workflows! {
    #[workflow(max_attempts = 1)]
    #[operation("flow.real.tree")]
    fn Tree(probe, flow, depth: u32) -> u32 {
        let before = flow.now();
        flow.sleep(NAP).await?;
        assert!(flow.now() >= before + NAP, "it woke early");
        if depth == 0 {
            return probe.step(&flow, "leaf").await.map(|_| 1);
        }
        join_all((0..3).map(|_| flow.child::<Tree>(depth - 1))).await.into_iter().sum()
    }
}

on_both_stores!(trees_end_amid_signals_and_cancellations);

async fn trees_end_amid_signals_and_cancellations(store: Store) {
    let (app, probe) = Probe::start(store, only!(Tree)).await;
    let connect = async || {
        let address = Address::of(&app);
        let database = address.place(Database::from_url(&address.url).unwrap());
        only!(Tree).provide(probe.clone()).connect(database).await.unwrap()
    };
    let (one, other) = (connect().await, connect().await);
    let workers = [one.worker().start(), other.worker().start()];
    let grow = async |number: u32| {
        let run = one.start::<Tree>(2).await.unwrap();
        // A signal that nothing waits for wakes the run at an arbitrary moment.
        for _ in 0..number {
            let _ = other.signal(run.id(), Go).await;
        }
        let cancelled = number % 2 == 1 && other.cancel(run.id()).await.is_ok();
        let outcome = run.outcome().await.unwrap();
        assert!(
            outcome == Ok(9) || cancelled && outcome == Err(WorkflowError::Cancelled),
            "{outcome:?}"
        );
    };
    join_all((0..16).map(grow)).await;

    let all = async || one.search(Filter::new(), 1000).await.unwrap().operations;
    until("every run ends", async || all().await.iter().all(|it| it.state.has_ended())).await;
    for worker in workers {
        let report = worker.shutdown().await.unwrap();
        assert_eq!((report.dead_lettered, report.failed, report.parked), (0, 0, 0));
    }
}
