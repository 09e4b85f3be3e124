//! Access, limits and the circuit breaker.

use blackops::prelude::*;
use blackops::service::{CallOutcome, Contract};
use futures_util::future::join_all;

use super::teams::{ACCEPTED, Dial, Plan, Teams, calls, completed, dial, plan};
use crate::support::{Store, seconds};
use crate::workflow::probe::finish;

blackops::restrict!(namespace = "billing", endpoint = "layers", allow = ["shop", "ads", "mail"]);
blackops::restrict!(
    namespace = "billing",
    endpoint = "layers",
    service = "a",
    allow = ["shop", "ads", "web"]
);

handlers! {
    Layered "edge.layered" serves Layers("layers" / "a" / "b") { allow = ["shop", "mail", "web"] };
    Anyone "edge.anyone" serves Open("edge" / "a" / "open") { allow = ["*"] };
    Nobody "edge.nobody" serves Shut("edge" / "a" / "shut") { allow = [] };
    #[blackops::authorize(OnlyShop)]
    Guarded "edge.guarded" serves Guard("edge" / "a" / "guard") { allow = ["*"] };
    Rated "edge.rated" serves Rate("edge" / "a" / "rate") { allow = ["shop"], rate = "3/10s" };
    Narrow "edge.narrow" serves Few("edge" / "a" / "few") { allow = ["shop"], rate = "6/h", concurrency = 5 };
    Fused "edge.fused" serves Fuse("edge" / "a" / "fuse")
        { allow = ["shop"], circuit_failures = 2, circuit_cooldown = "1m", timeout = "10m" };
}

#[derive(Inject)]
struct OnlyShop;

impl Policy<String> for OnlyShop {
    async fn authorize(
        &self,
        actor: &Actor,
        _: &String,
        _: &ExecutionContext,
    ) -> blackops::Result<Decision> {
        Ok(if *actor == Actor::new("shop", "namespace") {
            Decision::Allow
        } else {
            Decision::Deny("not.shop")
        })
    }
}

on_both_stores!(
    a_caller_must_be_allowed_at_every_level,
    the_runtime_says_who_calls,
    a_rate_refuses_the_excess,
    limits_hold_across_workers_and_come_in_order,
    a_circuit_opens_tries_and_closes,
    a_purge_does_not_open_a_circuit,
    a_restriction_stays_until_it_is_removed,
);

async fn a_caller_must_be_allowed_at_every_level(store: Store) {
    let teams = Teams::serving(store, only!(Layered, Anyone, Nobody)).await;
    assert_eq!(teams.at_once(plan::<Layers>("a").waits(false)).await, ACCEPTED);
    assert_eq!(teams.at_once(plan::<Shut>("a")).await, "RejectedForbidden");
    for namespace in ["ads", "mail", "web", "billing"] {
        let other = teams.other(namespace).await;
        let refused = dial(&other, plan::<Layers>("a")).await;
        assert_eq!(finish(&other, &refused).await.unwrap(), "RejectedForbidden");
        let open = dial(&other, plan::<Open>("a").waits(false)).await;
        assert_eq!(finish(&other, &open).await.unwrap(), ACCEPTED);
    }
    let missing = Plan { address: "billing/layers/a/c".into(), ..Plan::default() };
    assert_eq!(teams.at_once(missing).await, "RejectedNotFound");
    assert_eq!(teams.serve().await.completed, 5);

    let refused = calls(&teams.billing).await.remove(2);
    assert_eq!((refused.outcome, refused.operation_id), (CallOutcome::RejectedForbidden, None));
    assert_eq!((&*refused.caller_namespace, &*refused.address), ("ads", Layers::ADDRESS));
    assert_eq!(refused.policy.unwrap().allow, ["shop", "mail", "web"]);
    let as_caller = teams.other("ads").await.service_call(refused.service_call_id).await.unwrap();
    let policy = as_caller.policy.unwrap();
    assert_eq!((policy.endpoint_allow.unwrap(), policy.allow), (vec!["ads".to_owned()], vec![]));
}

async fn the_runtime_says_who_calls(store: Store) {
    let teams = Teams::serving(store, only!(Guarded)).await;
    assert_eq!(teams.call(plan::<Guard>("who")).await, completed("shop shop"));
    let ads = teams.other("ads").await;
    let posing = ads
        .start::<Dial>(plan::<Guard>("who"))
        .actor(Actor::new("shop", "namespace"))
        .await
        .unwrap();
    ads.worker().until_idle().start().await.unwrap();
    assert_eq!(teams.serve().await.rejected, 1);
    assert!(finish(&ads, &posing).await.unwrap().contains("not.shop"));
    assert_eq!(teams.probe.notes(), ["who"]);
}

async fn a_rate_refuses_the_excess(store: Store) {
    let teams = Teams::serving(store, only!(Rated)).await;
    let mut told = Vec::new();
    for wait in [0, 0, 6, 0, 3, 1, 0, 0] {
        teams.shop.advance(seconds(wait));
        told.push(teams.at_once(plan::<Rate>("a").waits(false)).await);
    }
    let no = "RejectedThrottled";
    assert_eq!(told, [ACCEPTED, ACCEPTED, ACCEPTED, no, no, ACCEPTED, ACCEPTED, no]);
}

async fn limits_hold_across_workers_and_come_in_order(store: Store) {
    let teams = Teams::serving(store, only!(Narrow)).await;
    let shops = join_all((0..4).map(|_| teams.other("shop"))).await;
    let burst = async |count| {
        let before = teams.calls().await.len();
        for _ in 0..count {
            teams.shop.start::<Dial>(plan::<Few>("a").waits(false)).await.unwrap();
        }
        let workers = shops.iter().map(|shop| shop.worker().concurrency(3).until_idle().start());
        join_all(workers.collect::<Vec<_>>()).await;
        let calls = teams.calls().await.split_off(before);
        [
            CallOutcome::Accepted,
            CallOutcome::RejectedConcurrencyLimited,
            CallOutcome::RejectedThrottled,
        ]
        .map(|outcome| calls.iter().filter(|it| it.outcome == outcome).count())
    };
    assert_eq!(burst(40).await, [5, 35, 0]);
    teams.serve().await;
    assert_eq!(burst(10).await, [1, 0, 9]);
}

async fn a_circuit_opens_tries_and_closes(store: Store) {
    let teams = Teams::serving(store, only!(Fused)).await;
    let open =
        async || teams.at_once(plan::<Fuse>("a").waits(false)).await == "RejectedCircuitOpen";
    // The contract's error is an answer, so it ends a run of failures.
    for request in ["break", "refuse", "break", "break"] {
        assert!(teams.call(plan::<Fuse>(request)).await.starts_with("HandlerFailed"));
    }
    assert!(open().await);
    teams.shop.advance(seconds(59));
    assert!(open().await);

    teams.shop.advance(seconds(1));
    let trial = teams.dial(plan::<Fuse>("break")).await;
    assert!(open().await, "one trial at a time");
    teams.shop.advance(seconds(30));
    teams.serve().await;
    assert!(teams.told(&trial).await.starts_with("HandlerFailed"));
    teams.shop.advance(seconds(59));
    assert!(open().await, "a failed trial starts the cooldown again");

    teams.shop.advance(seconds(1));
    assert_eq!(teams.call(plan::<Fuse>("a")).await, completed("A"));
    assert!(!open().await && !open().await);
    teams.shop.advance(seconds(600));
    assert!(open().await, "two calls have timed out");
}

async fn a_purge_does_not_open_a_circuit(store: Store) {
    let teams = Teams::serving(store, only!(Fused)).await;
    for request in ["break", "a", "break"] {
        teams.shop.advance(seconds(1));
        teams.call(plan::<Fuse>(request)).await;
    }
    let purged = teams.shop.purge(blackops::Retention::new().completed(seconds(0)), false).await;
    assert_eq!(purged.unwrap().calls, 1);
    assert_eq!(teams.call(plan::<Fuse>("a")).await, completed("A"));
}

async fn a_restriction_stays_until_it_is_removed(store: Store) {
    let teams = Teams::serving(store, only!(Layered)).await;
    let mail = teams.other("mail").await;
    let told =
        async || finish(&mail, &dial(&mail, plan::<Layers>("a").waits(false)).await).await.unwrap();
    assert!(teams.billing.remove_restriction(Layers::ADDRESS).await.is_err());
    teams.billing.remove_restriction("billing/layers").await.unwrap();
    assert_eq!(told().await, "RejectedForbidden");
    teams.billing.remove_restriction("billing/layers/a").await.unwrap();
    teams.serve().await;
    assert_eq!(told().await, ACCEPTED);
}
