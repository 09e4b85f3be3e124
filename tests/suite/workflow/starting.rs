//! What workflows share with other operations: keys, limits, policies and retention.

use blackops::prelude::*;
use blackops::{Retention, RuntimeError, State};
use futures_util::future::join_all;

use super::probe::{Go, Ping, Probe, children, finish};
use crate::queue::desk::{assert_refused, count, state, stored};
use crate::support::{Store, minutes};

workflows! {
    #[workflow]
    #[operation("flow.starting.order")]
    fn Order(probe, flow, number: u32) -> u32 {
        probe.step(&flow, "reserve").await?;
        flow.signal::<Go>().await?;
        Ok(number)
    }

    #[workflow]
    #[operation("flow.starting.serial")]
    #[limit(key = len(), ordered)]
    fn Serial(probe, flow, name: String) -> () {
        probe.step(&flow, "begin").await?;
        flow.signal::<Go>().await?;
        probe.note(name);
        Ok(())
    }

    #[workflow]
    #[operation("flow.starting.single")]
    #[limit(key = len(), concurrency = 1)]
    fn Single(probe, flow, _: String) -> () {
        probe.held(&flow, "begin").await?;
        flow.signal::<Go>().await.map(drop)
    }

    #[workflow]
    #[operation("flow.starting.guarded")]
    #[authorize(UntilRevoked)]
    fn Guarded(_, flow, _: ()) -> String {
        flow.signal::<Go>().await?;
        Ok(flow.actor().unwrap().id().into())
    }

    #[workflow]
    #[operation("flow.starting.parent")]
    fn Parent(_, flow, _: ()) -> String {
        flow.child::<Guarded>(()).await
    }
}

#[derive(Inject)]
struct UntilRevoked(Probe);

impl Policy for UntilRevoked {
    async fn authorize(
        &self,
        _: &Actor,
        (): &(),
        _: &ExecutionContext,
    ) -> blackops::Result<Decision> {
        Ok(if self.0.release() == 0 { Decision::Allow } else { Decision::Deny("flow.revoked") })
    }
}

on_both_stores!(
    twenty_clients_with_one_id_get_one_run,
    an_ordered_limit_holds_until_the_end,
    a_waiting_run_frees_its_slot_under_a_concurrency_limit,
    the_policy_is_asked_at_the_start_and_at_each_wake,
    a_child_runs_for_the_actor_of_its_parent,
    a_retry_by_an_operator_is_a_new_run,
    history_and_letters_go_with_the_run,
);

async fn twenty_clients_with_one_id_get_one_run(store: Store) {
    let (app, probe) = Probe::start(store, only!(Order)).await;
    let _worker = app.worker().start();
    let mut clients = Vec::new();
    for _ in 0..20 {
        clients.push(blackops::Client::connect(app.database()).await.unwrap());
    }
    let starts = clients.iter().map(|it| it.start::<Order>(7).id("order-7").into_future());
    let runs: Vec<_> = join_all(starts).await.into_iter().map(Result::unwrap).collect();
    let id = runs[0].id();
    assert!(runs.iter().all(|run| run.id() == id));
    let find = async |key| app.find_workflow::<Order>(key).await.unwrap().map(|run| run.id());
    assert_eq!((find("order-7").await, find("order-8").await), (Some(id), None));
    assert!(app.find_workflow::<Serial>("order-7").await.unwrap().is_none());
    let conflict = app.start::<Order>(8).id("order-7").await;
    assert!(matches!(conflict, Err(RuntimeError::KeyConflict { existing }) if existing == id));

    app.signal(id, Go).await.unwrap();
    assert_eq!(runs[19].outcome().await.unwrap(), Ok(7));
    assert_eq!(app.start::<Order>(7).id("order-7").await.unwrap().id(), id);
    assert_eq!((probe.count("reserve"), stored(&app).await), (1, 1));
}

async fn an_ordered_limit_holds_until_the_end(store: Store) {
    let (app, probe) = Probe::start(store, only!(Serial)).await;
    let first = app.start::<Serial>("a".into()).await.unwrap();
    let second = app.start::<Serial>("b".into()).await.unwrap();
    app.signal(second.id(), Go).await.unwrap();
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(probe.notes(), ["begin"]);
    app.signal(first.id(), Go).await.unwrap();
    assert_eq!(finish(&app, &second).await, Ok(()));
    assert_eq!(probe.notes(), ["begin", "a", "begin", "b"]);
}

async fn a_waiting_run_frees_its_slot_under_a_concurrency_limit(store: Store) {
    let (app, probe) = Probe::start(store, only!(Single)).await;
    let first = app.start::<Single>("a".into()).await.unwrap();
    let second = app.start::<Single>("b".into()).await.unwrap();
    let _worker = app.worker().start();
    probe.noted("begin").await;
    app.signal(second.id(), Go).await.unwrap();
    assert_eq!(state(&app, second.id()).await, State::Accepted);
    probe.open("begin");
    assert_eq!(second.outcome().await.unwrap(), Ok(()));
    app.signal(first.id(), Go).await.unwrap();
    assert_eq!(first.outcome().await.unwrap(), Ok(()));
}

async fn the_policy_is_asked_at_the_start_and_at_each_wake(store: Store) {
    let (app, probe) = Probe::start(store, only!(Guarded)).await;
    assert_refused(app.start::<Guarded>(()).await, "needs `.actor(…)`");
    let start = || app.start::<Guarded>(()).actor(Actor::new("7", "user"));
    let run = start().await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().waiting, 1);
    probe.deploy(1);
    assert!(matches!(start().await, Err(RuntimeError::Rejected { .. })));
    app.signal(run.id(), Go).await.unwrap();
    let denial = Rejection::new(Category::Forbidden, "flow.revoked");
    assert_eq!(finish(&app, &run).await, Err(WorkflowError::Rejected(denial)));
}

async fn a_child_runs_for_the_actor_of_its_parent(store: Store) {
    let (app, _) = Probe::start(store, only!(Parent, Guarded)).await;
    let nobody = finish(&app, &app.start::<Parent>(()).await.unwrap()).await;
    assert!(matches!(nobody, Err(WorkflowError::Rejected(_))), "{nobody:?}");
    let run = app.start::<Parent>(()).actor(Actor::new("7", "user")).await.unwrap();
    app.run_worker().await.unwrap();
    app.signal(children(&app, run.id()).await[0], Go).await.unwrap();
    assert_eq!(finish(&app, &run).await.unwrap(), "7");
}

async fn a_retry_by_an_operator_is_a_new_run(store: Store) {
    let (app, probe) = Probe::start(store, only!(Order)).await;
    let first = app.start::<Order>(1).await.unwrap();
    app.run_worker().await.unwrap();
    app.cancel(first.id()).await.unwrap();
    assert_eq!(finish(&app, &first).await, Err(WorkflowError::Cancelled));
    let second = app.workflow::<Order>(app.retry(first.id()).await.unwrap());
    app.signal(second.id(), Go).await.unwrap();
    assert_eq!((finish(&app, &second).await, probe.count("reserve")), (Ok(1), 2));
}

async fn history_and_letters_go_with_the_run(store: Store) {
    let (app, _) = Probe::start(store, only!(Order)).await;
    let run = app.start::<Order>(1).await.unwrap();
    app.signal(run.id(), Ping(0)).await.unwrap();
    app.run_for(minutes(60)).await.unwrap();
    let purge = async || {
        let retention = Retention::new().completed(minutes(0)).failed(minutes(0));
        let purged = app.purge(retention, false).await.unwrap().operations;
        (purged, count(&app, "blackops.history").await, count(&app, "blackops.letters").await)
    };
    assert_eq!(purge().await, (0, 2, 1));
    app.signal(run.id(), Go).await.unwrap();
    assert_eq!(finish(&app, &run).await, Ok(1));
    assert_eq!(purge().await, (1, 0, 0));
}
