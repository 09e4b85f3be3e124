//! Modes, results and errors.

use std::collections::HashMap;

use blackops::prelude::*;
use blackops::service::{CallErrorKind, CallStatus, Contract, HandlerFailure, Untyped};
use blackops::workflow::join_all;
use blackops::{Limit, State};
use serde_json::{Value, json};

use super::teams::{ACCEPTED, Plan, Teams, completed, plan, told, validate};
use crate::support::{Store, seconds};
use crate::workflow::probe::{Go, Probe, Refusal, finish, records, waiting_for};

handlers! {
    Echo "call.echo" serves Shout("calling" / "text" / "shout") { allow = ["shop"] };
    Later "call.later" serves Post("calling" / "text" / "post") { allow = ["shop"], mode = "async" };
    #[blackops::limit(concurrency = 1)]
    Single "call.single" serves Queue("calling" / "text" / "queue") { allow = ["shop"] };
}

#[contract(
    namespace = "billing", endpoint = "calling", service = "text", operation = "slow",
    request = String, response = HashMap<String, u128>, error = Refusal
)]
struct Slow;

#[workflow]
#[operation("call.slow")]
#[serves(Slow, allow = ["shop"])]
struct SlowHandler;

#[workflow]
impl Workflow for SlowHandler {
    type Value = String;
    type Outcome = HashMap<String, u128>;
    type Error = Refusal;

    fn validate(request: &String) -> Result<(), Rejection> {
        validate(request)
    }

    async fn run<'a>(
        &'a self,
        request: String,
        flow: Flow<'a, Self>,
    ) -> Result<Self::Outcome, WorkflowError<Refusal>> {
        flow.signal::<Go>().await?;
        if request == "refuse" {
            return Err(Refusal("later".into()).into());
        }
        Ok([(flow.caller().unwrap().namespace.clone(), u128::MAX)].into())
    }
}

/// Another type's method of the same name, which the check of call sites must leave alone.
struct Phone;

impl Phone {
    fn call<T: Default>(&self, _: &str) -> T {
        T::default()
    }
}

workflows! {
    #[workflow]
    #[operation("call.typed")]
    fn Typed(_, flow, request: String) -> String {
        let nothing = Phone.call::<String>(&request.to_lowercase());
        Ok(flow.call::<Shout>(request).completed().await?.response + &nothing)
    }

    #[workflow]
    #[operation("call.of_workflow")]
    fn OfWorkflow(_, flow, request: String) -> u128 {
        Ok(flow.call::<Slow>(request).completed().await?.response["shop"])
    }

    #[workflow]
    #[operation("call.then_wait")]
    fn ThenWait(_, flow, _: ()) -> Vec<String> {
        let first = flow.call::<Shout>("a".into()).accepted().await?;
        flow.signal::<Go>().await?;
        let id = first.service_call_id;
        Ok(vec![
            told(Ok(first)),
            told(flow.look_up_call(id).await),
            told(flow.wait_for_call::<Shout>(id).await),
            format!("{}", flow.wait_for_call::<Untyped>(id).await.unwrap().response),
        ])
    }

    #[workflow]
    #[operation("call.raw")]
    fn Raw(_, flow, request: Value) -> String {
        let error = flow.call_by_name::<Value, u8>(Shout::ADDRESS, request).await.unwrap_err();
        assert!(error.service_call_id.is_some());
        Ok(match error.kind {
            CallErrorKind::HandlerFailed(HandlerFailure::Undecodable(json)) => json,
            other => format!("{other:?}"),
        })
    }

    #[workflow]
    #[operation("call.many")]
    fn Many(_, flow, count: u32) -> Vec<String> {
        let calls = (0..count).map(|index| flow.call::<Shout>(format!("n{index}")).completed());
        join_all(calls).await.into_iter().map(|reply| Ok(reply?.response)).collect()
    }
}

on_both_stores!(
    a_call_waits_while_no_worker_of_the_target_runs,
    the_catalog_gives_the_mode_and_a_call_overrides_it,
    a_later_result_does_not_rewrite_an_acceptance,
    each_way_for_a_handler_to_fail_is_told_apart,
    an_error_that_does_not_fit_is_kept_whole,
    a_workflow_serves_a_call,
    a_call_that_cannot_be_stored_is_invalid,
    many_calls_of_one_run_keep_their_own_answers,
    the_limits_of_the_handler_and_its_queue_apply,
    a_stub_or_a_second_namespace_serves_in_a_test,
);

async fn a_call_waits_while_no_worker_of_the_target_runs(store: Store) {
    let teams = Teams::start(store, only!(Typed), only!(Echo)).await;
    let run = teams.shop.start::<Typed>("hold".into()).await.unwrap();
    assert_eq!(teams.shop.run_worker().await.unwrap().waiting, 1);
    let id = teams.last().await.service_call_id;
    assert_eq!(
        waiting_for(&teams.shop, run.id()).await,
        format!("call `{}` ({id})", Shout::ADDRESS)
    );
    assert_eq!(teams.standing().await, ["accepted accepted"]);

    let worker = teams.billing.worker().until_idle().start();
    teams.probe.noted("hold").await;
    assert_eq!(teams.standing().await, ["started accepted"]);
    teams.probe.open("hold");
    worker.await.unwrap();
    assert_eq!(teams.standing().await, ["completed completed"]);
    assert_eq!(finish(&teams.shop, &run).await, Ok("HOLD".into()));
    let history = ["called", "completed"].map(|event| format!("{} {event}", Shout::ADDRESS));
    assert_eq!(records(&teams.shop, run.id()).await, history);
}

async fn the_catalog_gives_the_mode_and_a_call_overrides_it(store: Store) {
    let teams = Teams::serving(store, only!(Echo, Later)).await;
    assert_eq!(teams.at_once(plan::<Post>("a")).await, "accepted accepted None");
    assert_eq!(teams.at_once(plan::<Shout>("b").waits(false)).await, ACCEPTED);
    assert_eq!(teams.call(plan::<Shout>("c")).await, completed("C"));
    assert_eq!(teams.call(plan::<Post>("d").waits(true)).await, "completed completed \"D\"");
    let modes: Vec<_> = teams.calls().await.iter().map(|it| it.mode.to_string()).collect();
    assert_eq!(modes, ["async", "async", "sync", "sync"]);
    assert_eq!(teams.standing().await, ["completed completed"; 4]);
}

async fn a_later_result_does_not_rewrite_an_acceptance(store: Store) {
    let teams = Teams::start(store, only!(ThenWait), only!(Echo)).await;
    let run = teams.shop.start::<ThenWait>(()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    teams.serve().await;
    assert_eq!(teams.shop.run_worker().await.unwrap(), Default::default());
    teams.shop.signal(run.id(), Go).await.unwrap();
    let expected = [ACCEPTED, "completed completed ()", "completed completed \"A\"", "\"A\""];
    assert_eq!(finish(&teams.shop, &run).await.unwrap(), expected);
    assert_eq!(teams.probe.notes(), ["a"]);
}

async fn each_way_for_a_handler_to_fail_is_told_apart(store: Store) {
    let teams = Teams::start(store, only!(Typed), only!(Echo)).await;
    assert_eq!(
        teams.call(plan::<Shout>("refuse")).await,
        "HandlerFailed(Application(Refusal(\"closed\")))"
    );
    assert_eq!(teams.call(plan::<Shout>("break")).await, "HandlerFailed(Failed(\"permanent\"))");
    let invalid = teams.call(plan::<Shout>("invalid")).await;
    assert!(invalid.starts_with("HandlerFailed(Rejected(") && invalid.contains("request.invalid"));
    assert_eq!(teams.standing().await, ["failed handler_failed"; 3]);
    assert_eq!(teams.probe.notes(), ["refuse", "break"]);

    let flaky = teams.dial(plan::<Shout>("flaky")).await;
    assert_eq!(teams.serve().await.retry_scheduled, 1);
    assert_eq!(teams.last().await.status, CallStatus::Started);
    teams.shop.advance(seconds(1));
    teams.serve().await;
    assert_eq!(teams.told(&flaky).await, completed("FLAKY"));

    let run = teams.shop.start::<Typed>("refuse".into()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    teams.serve().await;
    assert_eq!(finish(&teams.shop, &run).await, Err(Refusal("closed".into()).into()));
}

async fn an_error_that_does_not_fit_is_kept_whole(store: Store) {
    let teams = Teams::start(store, only!(Raw), only!(Echo)).await;
    for (request, expected) in
        [(json!("refuse"), "\"closed\""), (json!(5), "HandlerFailed(Failed(\"undecodable\"))")]
    {
        let run = teams.shop.start::<Raw>(request).await.unwrap();
        teams.shop.run_worker().await.unwrap();
        teams.serve().await;
        assert_eq!(finish(&teams.shop, &run).await.unwrap(), expected);
    }
}

async fn a_workflow_serves_a_call(store: Store) {
    let teams = Teams::start(store, only!(OfWorkflow), only!(SlowHandler)).await;
    let invalid = WorkflowError::Rejected(validate("invalid").unwrap_err());
    for (request, expected) in [
        ("a", Ok(u128::MAX)),
        ("refuse", Err(Refusal("later".into()).into())),
        ("invalid", Err(invalid)),
    ] {
        let run = teams.shop.start::<OfWorkflow>(request.into()).await.unwrap();
        teams.shop.run_worker().await.unwrap();
        if teams.serve().await.waiting == 1 {
            let call = teams.last().await;
            assert_eq!(call.status, CallStatus::Started);
            teams.billing.signal(call.operation_id.unwrap(), Go).await.unwrap();
            teams.serve().await;
        }
        assert_eq!(finish(&teams.shop, &run).await, expected);
    }
}

async fn a_call_that_cannot_be_stored_is_invalid(store: Store) {
    let teams = Teams::serving(store, only!(Echo)).await;
    let at = |address: &str| Plan { address: address.into(), ..Plan::default() };
    for (plan, cause) in [
        (at("billing/text/shout"), "namespace/endpoint/service/operation"),
        (at("billing/calling/text/shout/"), "invalid address"),
        (at("billing/calling/Text\0/shout"), "invalid part of an address"),
        (plan::<Shout>("a").key(""), "1 to 1024 bytes"),
        (plan::<Shout>("a").key(&"k".repeat(1025)), "1 to 1024 bytes"),
    ] {
        let told = teams.at_once(plan).await;
        assert!(told.starts_with("Invalid(") && told.contains(cause), "{told}");
    }
    assert!(teams.calls().await.is_empty());
    assert_eq!(teams.call(plan::<Shout>("a\0'").key("\0'")).await, completed("A\0'"));
}

async fn many_calls_of_one_run_keep_their_own_answers(store: Store) {
    let teams = Teams::start(store, only!(Many), only!(Echo)).await;
    let (_shop, _billing) =
        (teams.shop.worker().start(), teams.billing.worker().concurrency(7).start());
    let run = teams.shop.start::<Many>(600).await.unwrap();
    let expected: Vec<_> = (0..600).map(|index| format!("N{index}")).collect();
    assert_eq!(run.outcome().await.unwrap(), Ok(expected));
    assert_eq!((teams.calls().await.len(), teams.probe.notes().len()), (600, 600));
}

async fn the_limits_of_the_handler_and_its_queue_apply(store: Store) {
    let teams = Teams::serving(store, only!(Single)).await;
    teams.at_once(plan::<Queue>("hold").waits(false)).await;
    teams.billing.limit_queue("default", Limit::none().concurrency(5)).await.unwrap();
    let worker = teams.billing.worker().until_idle().start();
    teams.probe.noted("hold").await;
    let second = teams.dial(plan::<Queue>("b")).await;
    teams.billing.pause_queue("default").await.unwrap();
    teams.probe.open("hold");
    worker.await.unwrap();
    assert_eq!(teams.probe.notes(), ["hold"]);
    assert_eq!(teams.shop.inspect(second.id()).await.unwrap().state, State::Waiting);
    teams.billing.resume_queue("default").await.unwrap();
    teams.serve().await;
    assert_eq!(teams.told(&second).await, completed("B"));
}

async fn a_stub_or_a_second_namespace_serves_in_a_test(store: Store) {
    let (shop, probe) = Probe::start(store, only!(Typed).namespace("shop")).await;
    let call = async |request: &str| {
        let run = shop.start::<Typed>(request.into()).await.unwrap();
        shop.run_for(seconds(5)).await.unwrap();
        run.outcome().await.unwrap()
    };
    shop.stub::<Shout>(|request| Ok(format!("stub {request}"))).await.unwrap();
    assert_eq!(call("a").await, Ok("stub a".into()));
    shop.stub::<Shout>(|_| Err(Refusal("no".into()))).await.unwrap();
    assert_eq!(call("a").await, Err(Refusal("no".into()).into()));
    shop.join(only!(Echo).namespace("billing").provide(probe)).await.unwrap();
    assert_eq!(call("flaky").await, Ok("FLAKY".into()));
}
