//! Idempotency keys.

use blackops::prelude::*;
use blackops::workflow::join;
use futures_util::future::join_all;

use super::teams::{ACCEPTED, Dial, Teams, completed, dial, plan};
use crate::support::{Store, seconds};
use crate::workflow::probe::finish;

handlers! {
    First "key.first" serves One("keys" / "a" / "one") { allow = ["shop", "ads"] };
    Second "key.second" serves Two("keys" / "a" / "two") { allow = ["shop"], rate = "1/m" };
}

workflows! {
    #[workflow]
    #[operation("key.twice")]
    fn Twice(_, flow, _: ()) -> (String, bool) {
        let call = || flow.call::<One>("a".into()).idempotency_key("k").completed();
        let (first, second) = join(call(), call()).await;
        let (first, second) = (first?, second?);
        Ok((second.response, first.service_call_id == second.service_call_id))
    }
}

on_both_stores!(
    runs_of_many_workers_attach_to_one_call,
    one_run_attaches_twice,
    a_key_is_scoped_to_the_namespace_and_the_address,
    a_refusal_does_not_use_up_the_key,
    authorization_comes_before_the_look_up,
);

async fn runs_of_many_workers_attach_to_one_call(store: Store) {
    let teams = Teams::serving(store, only!(First)).await;
    let shops = join_all((0..4).map(|_| teams.other("shop"))).await;
    let start = |_| teams.shop.start::<Dial>(plan::<One>("a").key("k")).into_future();
    let runs = join_all((0..40).map(start)).await;
    // Billing works meanwhile, so some attach before the end and some after.
    let _billing = teams.billing.worker().start();
    let _workers: Vec<_> = shops.iter().map(|shop| shop.worker().concurrency(2).start()).collect();
    for run in runs {
        assert_eq!(run.unwrap().outcome().await.unwrap(), Ok(completed("A")));
    }
    assert_eq!((teams.calls().await.len(), teams.probe.notes().len()), (1, 1));

    assert_eq!(
        teams.at_once(plan::<One>("a").key("k").waits(false)).await,
        "completed completed ()"
    );
    assert_eq!(teams.at_once(plan::<One>("b").key("k")).await, "IdempotencyConflict");
    assert_eq!(teams.standing().await, ["completed completed", "failed idempotency_conflict"]);
}

async fn one_run_attaches_twice(store: Store) {
    let teams = Teams::start(store, only!(Twice), only!(First)).await;
    let run = teams.shop.start::<Twice>(()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    assert_eq!(teams.serve().await.completed, 1);
    assert_eq!(finish(&teams.shop, &run).await, Ok(("A".into(), true)));
}

async fn a_key_is_scoped_to_the_namespace_and_the_address(store: Store) {
    let teams = Teams::serving(store, only!(First, Second)).await;
    teams.dial(plan::<One>("a").key("k")).await;
    teams.dial(plan::<Two>("b").key("k")).await;
    dial(&teams.other("ads").await, plan::<One>("c").key("k")).await;
    teams.dial(plan::<One>("d")).await;
    teams.dial(plan::<One>("d")).await;
    assert_eq!(teams.serve().await.completed, 5);
}

async fn a_refusal_does_not_use_up_the_key(store: Store) {
    let teams = Teams::serving(store, only!(Second)).await;
    let call = async |request, key| teams.at_once(plan::<Two>(request).key(key).waits(false)).await;
    assert_eq!(call("a", "first").await, ACCEPTED);
    assert_eq!(call("b", "second").await, "RejectedThrottled");
    assert_eq!(call("a", "first").await, ACCEPTED, "attaching is no new call");
    teams.shop.advance(seconds(60));
    assert_eq!(call("c", "second").await, ACCEPTED);
    teams.serve().await;
    assert_eq!(teams.probe.count("a") + teams.probe.count("c"), teams.probe.notes().len());
}

handlers! {
    Closed "key.closed" serves OneAgain("keys" / "a" / "one") { allow = ["ads"] };
}

async fn authorization_comes_before_the_look_up(store: Store) {
    let teams = Teams::serving(store, only!(First)).await;
    assert_eq!(teams.call(plan::<One>("a").key("k")).await, completed("A"));
    let closed = teams.probe.join(&teams.shop, only!(Closed).namespace("billing")).await;
    closed.publish_services(true).await.unwrap();
    for request in ["a", "b"] {
        assert_eq!(teams.at_once(plan::<One>(request).key("k")).await, "RejectedForbidden");
    }
}
