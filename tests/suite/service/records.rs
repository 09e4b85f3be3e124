//! Finding calls, following them, and purging them.

use blackops::prelude::*;
use blackops::service::{CallFilter, CallStatus};
use blackops::{Retention, RuntimeError};

use super::teams::{Teams, calls, completed, dial, plan};
use crate::support::{Store, minutes};
use crate::workflow::probe::{Go, finish};

handlers! {
    Clerk "log.clerk" serves Log("log" / "a" / "b") { allow = ["shop", "ads"] };
}

workflows! {
    #[workflow]
    #[operation("log.attaching")]
    fn Attaching(_, flow, _: ()) -> String {
        let reply = flow.call::<Log>("a".into()).idempotency_key("k").accepted().await?;
        flow.signal::<Go>().await?;
        Ok(flow.wait_for_call::<Log>(reply.service_call_id).await?.response)
    }

    #[workflow]
    #[scheduled_by(name = "log.hourly", cron = "0 * * * *")]
    fn Hourly(_, flow, _: ()) -> () {
        flow.child::<Lingering>(()).await
    }

    #[workflow]
    #[operation("log.lingering")]
    fn Lingering(_, flow, _: ()) -> () {
        flow.call::<Log>("a".into()).await?;
        flow.signal::<Go>().await.map(drop)
    }
}

on_both_stores!(
    a_run_that_attaches_finds_the_call_and_keeps_it,
    only_the_two_namespaces_see_a_call,
    calls_are_listed_by_status_in_pages,
    one_correlation_id_leads_from_a_slot_to_the_handler,
    the_caller_purges_a_call_once_nothing_needs_it,
);

async fn only_the_two_namespaces_see_a_call(store: Store) {
    let teams = Teams::serving(store, only!(Clerk)).await;
    let ads = teams.other("ads").await;
    teams.call(plan::<Log>("secret")).await;
    dial(&ads, plan::<Log>("b")).await;
    let counts = [
        calls(&teams.shop).await.len(),
        calls(&ads).await.len(),
        calls(&teams.billing).await.len(),
    ];
    assert_eq!(counts, [1, 1, 2]);

    let id = teams.last().await.service_call_id;
    for result in [ads.service_call(id).await, ads.cancel_service_call(id).await] {
        assert!(matches!(result, Err(RuntimeError::NoSuchCall(_))), "{result:?}");
    }
    let call = teams.shop.service_call(id).await.unwrap();
    assert_eq!(call.reveal(), Some("\"SECRET\""));
    assert!(!format!("{call:?} {}", serde_json::to_string(&call).unwrap()).contains("SECRET"));
    assert!(matches!(
        teams.shop.inspect(call.operation_id.unwrap()).await,
        Err(RuntimeError::NotFound(_))
    ));
}

async fn calls_are_listed_by_status_in_pages(store: Store) {
    let teams = Teams::serving(store, only!(Clerk)).await;
    for request in ["a", "b", "c", "break", "flaky"] {
        teams.dial(plan::<Log>(request)).await;
    }
    teams.serve().await;
    teams.dial(plan::<Log>("d")).await;
    let all = teams.calls().await;
    let page = async |filter| {
        let page = teams.shop.service_calls(filter, 2).await.unwrap();
        let place = |id| all.iter().position(|it| it.service_call_id == id).unwrap();
        (page.calls.iter().map(|it| place(it.service_call_id)).collect::<Vec<_>>(), page.next)
    };
    let of = |status| CallFilter::new().status(status);
    let (first, next) = page(of(CallStatus::Completed)).await;
    assert_eq!(
        (first, page(of(CallStatus::Completed).before(next)).await),
        (vec![2, 1], (vec![0], None))
    );
    assert_eq!(page(of(CallStatus::Failed)).await, (vec![3], None));
    assert_eq!(page(of(CallStatus::Started)).await, (vec![4], None));
    assert_eq!(page(of(CallStatus::Accepted)).await, (vec![5], None));
    assert_eq!(page(of(CallStatus::Cancelled)).await, (vec![], None));
    assert_eq!(page(of(CallStatus::Pending)).await, (vec![], None));
    assert!(teams.shop.service_calls(CallFilter::new(), 0).await.is_err());
}

async fn one_correlation_id_leads_from_a_slot_to_the_handler(store: Store) {
    let teams = Teams::start(store, only!(Hourly, Lingering), only!(Clerk)).await;
    teams.shop.run_schedules().await.unwrap();
    teams.call(plan::<Log>("unrelated")).await;
    let root = teams.shop.schedule_history("log.hourly", 1).await.unwrap()[0].operation_id.unwrap();
    let found = teams
        .billing
        .service_calls(CallFilter::new().correlation_id(root), 10)
        .await
        .unwrap()
        .calls;
    assert_eq!(found.len(), 1);
    let handler = teams.billing.inspect(found[0].operation_id.unwrap()).await.unwrap();
    assert_eq!(
        (handler.correlation_id, handler.causation_id, handler.attempts),
        (root, Some(found[0].caller_id), 1)
    );
}

async fn the_caller_purges_a_call_once_nothing_needs_it(store: Store) {
    let teams = Teams::start(store, only!(Lingering), only!(Clerk)).await;
    teams.shop.start::<Lingering>(()).await.unwrap();
    teams.call(plan::<Log>("plain")).await;
    teams.call(plan::<Log>("keyed").key("k")).await;
    teams.at_once(plan::<Log>("open").waits(false)).await;
    teams.shop.advance(minutes(10));
    let retention = Retention::new().completed(minutes(10));
    assert_eq!(teams.billing.purge(retention.keys(minutes(0)), false).await.unwrap().calls, 0);
    assert_eq!(teams.shop.purge(retention, true).await.unwrap().calls, 1);
    assert_eq!(teams.shop.purge(retention, false).await.unwrap().calls, 1);
    assert_eq!(teams.at_once(plan::<Log>("keyed").key("k")).await, completed("KEYED"));

    assert_eq!(teams.shop.purge(retention.keys(minutes(10)), false).await.unwrap().calls, 1);
    assert_eq!(teams.standing().await, ["completed completed", "accepted accepted"]);
    assert_eq!(teams.call(plan::<Log>("other").key("k")).await, completed("OTHER"));
}

async fn a_run_that_attaches_finds_the_call_and_keeps_it(store: Store) {
    let teams = Teams::start(store, only!(Attaching), only!(Clerk)).await;
    teams.call(plan::<Log>("a").key("k")).await;
    let run = teams.shop.start::<Attaching>(()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    let found = teams.shop.service_calls(CallFilter::new().correlation_id(run.id()), 5).await;
    assert_eq!(found.unwrap().calls.len(), 1);
    let everything = Retention::new().completed(minutes(0)).keys(minutes(0));
    assert_eq!(teams.shop.purge(everything, false).await.unwrap().calls, 0);
    teams.shop.signal(run.id(), Go).await.unwrap();
    assert_eq!(finish(&teams.shop, &run).await, Ok("A".into()));
    assert_eq!(teams.shop.purge(everything, false).await.unwrap().calls, 1);
}
