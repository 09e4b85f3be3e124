//! A call's deadline, and the time-out of a wait for it.

use blackops::State;
use blackops::prelude::*;
use blackops::service::CallErrorKind;
use blackops::testing::crash;

use super::teams::{Teams, completed, plan, told};
use crate::queue::desk::state;
use crate::support::{Store, seconds, time};
use crate::workflow::probe::{Go, finish};

handlers! {
    Timed "due.timed" serves Soon("due" / "a" / "soon") { allow = ["shop"], timeout = "1m" };
    Dated "due.dated" serves ByNine("due" / "a" / "nine") { allow = ["shop"], deadline_at = "2030-01-01T09:05:00+09:00" };
}

workflows! {
    #[workflow]
    #[operation("due.impatient")]
    fn Impatient(_, flow, _: ()) -> Vec<String> {
        let call = flow.call::<Soon>("a".into()).wait_timeout(seconds(10)).completed();
        let id = match call.await {
            Err(error) => match error.kind {
                CallErrorKind::WaitTimedOut(id) => id,
                _ => return Err(error.into()),
            },
            Ok(reply) => return Ok(vec![reply.response]),
        };
        let standing = told(flow.look_up_call(id).await);
        flow.signal::<Go>().await?;
        Ok(vec![standing, told(flow.wait_for_call::<Soon>(id).await)])
    }
}

on_both_stores!(
    a_deadline_holds_with_no_worker_of_the_target,
    a_deadline_holds_with_no_worker_at_all,
    nothing_renews_a_deadline,
    a_late_result_does_not_replace_the_time_out,
    an_absolute_deadline_has_its_offset,
    a_wait_time_out_ends_only_the_wait,
    an_answer_in_time_wins_however_late_the_worker,
);

async fn a_deadline_holds_with_no_worker_of_the_target(store: Store) {
    let teams = Teams::serving(store, only!(Timed)).await;
    let run = teams.dial(plan::<Soon>("a")).await;
    teams.shop.run_for(seconds(59)).await.unwrap();
    assert_eq!(state(&teams.shop, run.id()).await, State::Waiting);
    teams.shop.run_for(seconds(3600)).await.unwrap();
    assert_eq!(run.outcome().await.unwrap(), Ok("TimedOut".into()));
    let call = teams.last().await;
    assert_eq!(
        (call.call_deadline_at, call.ended_at),
        (Some(time("2030-01-01T00:01:00Z")), call.call_deadline_at)
    );
    assert_eq!(state(&teams.billing, call.operation_id.unwrap()).await, State::Cancelled);
    assert_eq!((teams.serve().await, teams.probe.notes()), Default::default());
}

async fn a_deadline_holds_with_no_worker_at_all(store: Store) {
    let teams = Teams::serving(store, only!(Timed)).await;
    teams.at_once(plan::<Soon>("a").key("k").waits(false)).await;
    teams.shop.advance(seconds(60));
    assert_eq!(teams.standing().await, ["failed timed_out"]);
    assert_eq!(teams.at_once(plan::<Soon>("a").key("k")).await, "TimedOut");
}

async fn nothing_renews_a_deadline(store: Store) {
    let teams = Teams::serving(store, only!(Timed)).await;
    let runs = [teams.dial(plan::<Soon>("snooze")).await, teams.dial(plan::<Soon>("hold")).await];
    for _ in 0..2 {
        let (worker, seen) = (teams.billing.worker().start(), teams.probe.count("hold"));
        while teams.probe.count("hold") == seen {
            tokio::task::yield_now().await;
        }
        crash(worker).await;
        teams.shop.advance(seconds(31));
    }
    let attempts = teams.probe.notes().len();
    teams.serve().await;
    for (run, call) in runs.iter().zip(teams.calls().await) {
        assert_eq!(teams.told(run).await, "TimedOut");
        assert_eq!(call.call_deadline_at, Some(time("2030-01-01T00:01:00Z")));
        assert!(state(&teams.billing, call.operation_id.unwrap()).await.has_ended());
    }
    assert_eq!(teams.probe.notes().len(), attempts);
}

async fn a_late_result_does_not_replace_the_time_out(store: Store) {
    let teams = Teams::serving(store, only!(Timed)).await;
    let run = teams.dial(plan::<Soon>("hold")).await;
    let worker = teams.billing.worker().lease(seconds(600)).until_idle().start();
    teams.probe.noted("hold").await;
    teams.shop.advance(seconds(60));
    teams.probe.open("hold");
    worker.await.unwrap();
    assert_eq!(teams.told(&run).await, "TimedOut");
    assert_eq!(teams.standing().await, ["failed timed_out"]);
}

async fn an_absolute_deadline_has_its_offset(store: Store) {
    let teams = Teams::serving(store, only!(Dated)).await;
    teams.shop.advance(seconds(299));
    assert_eq!(teams.call(plan::<ByNine>("a")).await, completed("A"));
    assert_eq!(teams.last().await.call_deadline_at, Some(time("2030-01-01T00:05:00Z")));
    teams.shop.advance(seconds(1));
    assert_eq!(teams.call(plan::<ByNine>("b")).await, "TimedOut");
    assert_eq!((teams.last().await.operation_id, teams.probe.notes()), (None, vec!["a".into()]));
}

async fn a_wait_time_out_ends_only_the_wait(store: Store) {
    let teams = Teams::start(store, only!(Impatient), only!(Timed)).await;
    for answered_first in [false, true] {
        let run = teams.shop.start::<Impatient>(()).await.unwrap();
        teams.shop.run_for(seconds(10)).await.unwrap();
        if answered_first {
            teams.serve().await;
        }
        teams.shop.signal(run.id(), Go).await.unwrap();
        teams.shop.run_worker().await.unwrap();
        teams.serve().await;
        let told = finish(&teams.shop, &run).await.unwrap();
        assert_eq!(told, ["accepted accepted ()", "completed completed \"A\""]);
    }
    assert_eq!(teams.probe.notes(), ["a", "a"]);
}

async fn an_answer_in_time_wins_however_late_the_worker(store: Store) {
    let teams = Teams::start(store, only!(Impatient), only!(Timed)).await;
    let run = teams.shop.start::<Impatient>(()).await.unwrap();
    teams.shop.run_for(seconds(9)).await.unwrap();
    teams.serve().await;
    teams.shop.advance(seconds(3600));
    assert_eq!(finish(&teams.shop, &run).await.unwrap(), ["A"]);
}
