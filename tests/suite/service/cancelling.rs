//! Cancelling calls, their callers and their handlers.

use blackops::State;
use blackops::prelude::*;
use blackops::service::{CallId, CallStatus};

use super::teams::{Dial, Teams, completed, plan, told};
use crate::queue::desk::state;
use crate::support::{Store, seconds};
use crate::workflow::probe::finish;

handlers! {
    Plain "stop.plain" serves Stop("stop" / "a" / "plain") { allow = ["shop", "ads"] };
    Steady "stop.steady" serves Stay("stop" / "a" / "steady")
        { allow = ["shop"], on_caller_cancel = "continue", timeout = "1m" };
}

workflows! {
    #[workflow]
    #[operation("stop.two_waits")]
    fn TwoWaits(_, flow, _: ()) -> [String; 2] {
        let id = flow.call::<Stop>("a".into()).accepted().await?.service_call_id;
        let waits = (flow.wait_for_call::<Stop>(id), flow.uncancellable().wait_for_call::<Stop>(id));
        let (plain, shielded) = blackops::workflow::join(waits.0, waits.1).await;
        Ok([told(plain), told(shielded)])
    }

    #[workflow]
    #[operation("stop.by_id")]
    fn ById(_, flow, id: CallId) -> String {
        Ok(told(flow.cancel_call(id).await))
    }

    #[workflow]
    #[operation("stop.changing")]
    fn Changing(probe, flow, _: ()) -> String {
        Ok(told(flow.call::<Stop>(probe.release().to_string()).await))
    }
}

on_both_stores!(
    a_wait_that_cannot_be_cancelled_keeps_the_call,
    cancelling_the_caller_cancels_the_call,
    a_running_handler_is_stopped,
    a_handler_that_waits_to_retry_never_runs_again,
    the_catalog_can_let_a_call_go_on,
    a_call_goes_on_for_another_caller,
    a_cancelled_caller_learns_of_an_end_that_came_first,
    cancelling_the_handler_resolves_the_caller,
    a_run_cancels_only_calls_of_its_namespace,
    a_parked_caller_cancels_its_calls,
    cancelling_during_the_start_keeps_the_deadline,
);

async fn cancelling_the_caller_cancels_the_call(store: Store) {
    let teams = Teams::serving(store, only!(Plain)).await;
    let run = teams.dial(plan::<Stop>("a")).await;
    teams.shop.cancel(run.id()).await.unwrap();
    assert_eq!(teams.told(&run).await, "Cancelled");
    assert_eq!(teams.standing().await, ["cancelled cancelled"]);
    assert_eq!((teams.serve().await, teams.probe.notes()), Default::default());
}

async fn a_running_handler_is_stopped(store: Store) {
    let teams = Teams::serving(store, only!(Plain)).await;
    let run = teams.dial(plan::<Stop>("hold")).await;
    let worker = teams.billing.worker().until_idle().start();
    teams.probe.noted("hold").await;
    let call = teams.shop.cancel_service_call(teams.last().await.service_call_id).await.unwrap();
    assert_eq!(call.status, CallStatus::Cancelled);
    assert_eq!(worker.await.unwrap().cancelled, 1);
    assert_eq!(teams.told(&run).await, "Cancelled");
}

async fn a_handler_that_waits_to_retry_never_runs_again(store: Store) {
    let teams = Teams::serving(store, only!(Plain)).await;
    // More than a worker stops at once.
    for _ in 0..70 {
        teams.shop.start::<Dial>(plan::<Stop>("flaky")).await.unwrap();
    }
    teams.shop.run_worker().await.unwrap();
    teams.serve().await;
    for call in teams.calls().await {
        teams.billing.cancel_service_call(call.service_call_id).await.unwrap();
    }
    teams.shop.advance(seconds(5));
    teams.serve().await;
    assert_eq!(
        state(&teams.billing, teams.last().await.operation_id.unwrap()).await,
        State::Cancelled
    );
    assert_eq!(teams.probe.notes().len(), 70);
}

async fn a_wait_that_cannot_be_cancelled_keeps_the_call(store: Store) {
    let teams = Teams::start(store, only!(TwoWaits), only!(Plain)).await;
    let run = teams.shop.start::<TwoWaits>(()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    teams.shop.cancel(run.id()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    teams.serve().await;
    assert_eq!(
        finish(&teams.shop, &run).await.unwrap(),
        ["Cancelled", "completed completed \"A\""]
    );
}

async fn the_catalog_can_let_a_call_go_on(store: Store) {
    let teams = Teams::serving(store, only!(Steady)).await;
    let run = teams.dial(plan::<Stay>("a")).await;
    teams.shop.cancel(run.id()).await.unwrap();
    assert_eq!(teams.told(&run).await, "Cancelled");
    teams.serve().await;
    assert_eq!(teams.standing().await, ["completed completed"]);
}

async fn a_call_goes_on_for_another_caller(store: Store) {
    let teams = Teams::serving(store, only!(Plain)).await;
    let pair = async |key| {
        [teams.dial(plan::<Stop>("a").key(key)).await, teams.dial(plan::<Stop>("a").key(key)).await]
    };
    let ([first, kept], both) = (pair("one leaves").await, pair("both leave").await);
    teams.at_once(plan::<Stop>("a").key("accepted").waits(false)).await;
    let beside_accepted = teams.dial(plan::<Stop>("a").key("accepted")).await;
    for run in [&first, &both[0], &both[1], &beside_accepted] {
        teams.shop.cancel(run.id()).await.unwrap();
        assert_eq!(teams.told(run).await, "Cancelled");
    }
    teams.serve().await;
    assert_eq!(teams.told(&kept).await, completed("A"));
    assert_eq!(
        teams.standing().await,
        ["completed completed", "cancelled cancelled", "completed completed"]
    );
}

async fn a_cancelled_caller_learns_of_an_end_that_came_first(store: Store) {
    let teams = Teams::serving(store, only!(Plain)).await;
    let run = teams.dial(plan::<Stop>("a")).await;
    teams.shop.cancel(run.id()).await.unwrap();
    teams.shop.advance(seconds(1));
    teams.serve().await;
    assert_eq!(teams.told(&run).await, completed("A"));
    let call = teams.shop.cancel_service_call(teams.last().await.service_call_id).await.unwrap();
    assert_eq!(call.status, CallStatus::Completed);
}

async fn cancelling_the_handler_resolves_the_caller(store: Store) {
    let teams = Teams::serving(store, only!(Plain)).await;
    let run = teams.dial(plan::<Stop>("a")).await;
    let handler = teams.last().await.operation_id.unwrap();
    teams.billing.cancel(handler).await.unwrap();
    teams.billing.retry(handler).await.unwrap();
    assert_eq!(teams.serve().await.completed, 1);
    assert_eq!(teams.told(&run).await, "Cancelled");
    assert_eq!(teams.standing().await, ["cancelled cancelled"]);
}

async fn a_run_cancels_only_calls_of_its_namespace(store: Store) {
    let teams = Teams::start(store, only!(ById), only!(Plain)).await;
    let waiting = teams.dial(plan::<Stop>("a")).await;
    let id = teams.last().await.service_call_id;
    let ads = teams.probe.join(&teams.shop, only!(ById).namespace("ads")).await;
    assert_eq!(
        finish(&ads, &ads.start::<ById>(id).await.unwrap()).await.unwrap(),
        "RejectedNotFound"
    );
    let ours = teams.shop.start::<ById>(id).await.unwrap();
    assert_eq!(finish(&teams.shop, &ours).await.unwrap(), "cancelled cancelled ()");
    assert_eq!(teams.told(&waiting).await, "Cancelled");
}

async fn a_parked_caller_cancels_its_calls(store: Store) {
    let teams = Teams::start(store, only!(Changing), only!(Plain)).await;
    let run = teams.shop.start::<Changing>(()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    teams.probe.deploy(1);
    teams.shop.cancel(run.id()).await.unwrap();
    assert_eq!(teams.shop.run_worker().await.unwrap().parked, 1);
    assert_eq!(teams.shop.cancel(run.id()).await.unwrap(), State::Cancelled);
    assert_eq!(teams.standing().await, ["cancelled cancelled"]);
}

async fn cancelling_during_the_start_keeps_the_deadline(store: Store) {
    let teams = Teams::serving(store, only!(Plain, Steady)).await;
    // The others may all be cancelled before they call.
    let certain = teams.dial(plan::<Stay>("a")).await;
    let call = teams.last().await.service_call_id;
    teams.shop.cancel(certain.id()).await.unwrap();
    let worker = teams.shop.worker().start();
    let mut runs = vec![certain];
    for round in 0..40 {
        let plan = if round % 2 == 0 { plan::<Stay>("a") } else { plan::<Stop>("a") };
        let run = teams.shop.start::<Dial>(plan).await.unwrap();
        teams.shop.cancel(run.id()).await.unwrap();
        runs.push(run);
    }
    for run in runs {
        let outcome = run.outcome().await.unwrap();
        assert!(
            outcome == Ok("Cancelled".into()) || outcome == Err(WorkflowError::Cancelled),
            "{outcome:?}"
        );
    }
    drop(worker);
    teams.shop.advance(seconds(60));
    let calls = teams.calls().await;
    assert!(calls.iter().all(|call| call.status.has_ended()));
    let call = calls.iter().find(|it| it.service_call_id == call).unwrap();
    assert_eq!(call.ended_at, Some(teams.shop.now()));
}
