//! Clients, handles, inline runs and children.

use blackops::prelude::*;
use blackops::{Client, Database, Filter, OperationId, Result, RuntimeError, State};

use super::desk::{Act, Address, Desk, Job, assert_refused, execute, job, reaches, state, stored};
use crate::engine::script::{Gate, Move, Script, tick};
use crate::support::Store;

jobs! {
    #[operation("queue.clients.plain")]
    #[deferred(max_attempts = 2, backoff = "0s")]
    struct Plain;

    #[operation("queue.clients.inline")]
    struct Inline;
}

scripted! {
    #[operation("queue.clients.guarded")]
    #[deferred]
    #[authorize(Gate)]
    struct Guarded;

    #[operation("queue.clients.guarded_inline")]
    #[authorize(Gate)]
    struct GuardedInline;
}

#[operation("queue.clients.middle")]
#[deferred]
struct Middle;

impl Handler for Middle {
    type Value = ();
    type Outcome = (Option<String>, bool);

    async fn handle(&self, (): (), context: &ExecutionContext) -> Result<Self::Outcome> {
        context.enqueue::<Guarded>(()).await?;
        Ok((context.origin_actor().map(|it| it.id().into()), context.schedule().is_some()))
    }
}

#[scheduled_by(name = "queue.clients.root", cron = "0 0 * * *")]
#[authorize(Gate)]
struct Root;

impl Handler for Root {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, (): (), context: &ExecutionContext) -> Result<()> {
        context.enqueue::<Middle>(()).actor(Actor::new("deputy", "user")).await?;
        Ok(())
    }
}

#[operation("queue.clients.picky")]
#[deferred]
struct Picky;

impl Handler for Picky {
    type Value = u32;
    type Outcome = ();

    fn validate(value: &u32) -> Result<(), Rejection> {
        if *value > 0 { Ok(()) } else { Err(Rejection::new(Category::Validation, "picky.zero")) }
    }

    async fn handle(&self, _: u32, _: &ExecutionContext) -> Result<()> {
        Ok(())
    }
}

on_both_stores!(
    a_producer_needs_no_services,
    a_handle_waits_from_another_client,
    a_handle_tells_why_there_is_no_outcome,
    a_wait_ends_when_its_operation_is_purged,
    many_are_enqueued_whole_or_not_at_all,
    an_inline_run_gives_its_outcome,
    a_dropped_inline_run_fails,
    authorization_needs_an_actor_and_services,
    children_carry_their_origin_but_no_schedule,
);

async fn a_producer_needs_no_services(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    let address = Address::of(&app);
    let from_url = Database::from_url(&address.url).unwrap();
    let from_pool = with_pool!(&app, 1, |pool| Database::from_pool(pool)).unwrap();
    let worker = app.worker().start();
    for (number, database) in (1..).zip([from_url, from_pool]) {
        let client = Client::connect(address.place(database)).await.unwrap();
        let handle = client.enqueue::<Plain>(job(number)).run_at(app.now()).await.unwrap();
        assert_eq!(handle.outcome().await.unwrap(), number);
    }
    assert_eq!(worker.shutdown().await.unwrap().completed, 2);
}

#[tokio::test]
async fn the_short_constructors_open_the_same_database() {
    let (app, _desk) = Desk::start(Store::Sqlite, only!(Plain)).await;
    let from_url = Client::from_url(&Address::of(&app).url).await.unwrap();
    let from_pool = with_pool!(&app, 1, |pool| Client::from_pool(pool).await).unwrap();
    let id = from_url.enqueue::<Plain>(job(1)).await.unwrap().id();
    assert_eq!(state(&from_pool, id).await, State::Accepted);
}

async fn a_handle_waits_from_another_client(store: Store) {
    let (app, desk) = Desk::start(store, only!(Plain)).await;
    let id = app.enqueue::<Plain>(Act::FailOnce.job(7)).await.unwrap().id();
    let handle = Client::connect(app.database()).await.unwrap().handle::<Plain>(id);
    let (outcome, _) = tokio::join!(handle.outcome(), app.run_worker());
    assert_eq!((outcome.unwrap(), desk.starts()), (7, vec![7, 7]));
    assert_eq!(handle.outcome().await.unwrap(), 7, "it can be asked again");
}

async fn a_handle_tells_why_there_is_no_outcome(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    let jobs = [Act::Fail, Act::FailForGood, Act::Reject].map(|act| act.job(0));
    let handles = app.enqueue_many::<Plain>(jobs).await.unwrap();
    app.run_worker().await.unwrap();
    let error = async |index: usize| handles[index].outcome().await.unwrap_err();
    assert!(matches!(error(0).await, RuntimeError::Ended { state: State::DeadLettered, .. }));
    assert!(matches!(error(1).await, RuntimeError::Ended { state: State::Failed, .. }));
    let RuntimeError::Rejected { rejection, .. } = error(2).await else { panic!("no rejection") };
    assert_eq!(rejection, Rejection::new(Category::Conflict, "desk.refused"));

    assert_refused(app.handle::<Picky>(handles[0].id()).outcome().await, "not a `queue.clients.");
    let unknown: OperationId = "01900000-0000-7000-8000-000000000000".parse().unwrap();
    assert!(matches!(app.handle::<Plain>(unknown).outcome().await, Err(RuntimeError::NotFound(_))));
}

async fn a_wait_ends_when_its_operation_is_purged(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    let [waiting, ended] = &app.enqueue_many::<Plain>([job(1), job(2)]).await.unwrap()[..] else {
        panic!("two values give two handles")
    };
    app.cancel(ended.id()).await.unwrap();
    let purge = async {
        // Waits share a poll, so by this answer the other operation has been seen.
        ended.outcome().await.unwrap_err();
        execute(&app, "DELETE FROM blackops.operations").await;
    };
    let (outcome, ()) = tokio::join!(biased; waiting.outcome(), purge);
    assert!(matches!(outcome, Err(RuntimeError::NotFound(_))), "{outcome:?}");
}

async fn many_are_enqueued_whole_or_not_at_all(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain, Picky)).await;
    assert!(app.enqueue_many::<Picky>([]).await.unwrap().is_empty());
    let refused = app.enqueue_many::<Picky>([1, 0, 2]).await;
    let Err(RuntimeError::Rejected { id, .. }) = refused else { panic!("{refused:?}") };
    assert_eq!((state(&app, id).await, stored(&app).await), (State::Rejected, 1));

    let handles = app.enqueue_many::<Plain>((0..300).map(job)).await.unwrap();
    assert_eq!(app.run_worker().await.unwrap().completed, 300);
    let outcomes = futures_util::future::try_join_all(handles.iter().map(|it| it.outcome())).await;
    assert_eq!(outcomes.unwrap(), Vec::from_iter(0..300));
}

async fn an_inline_run_gives_its_outcome(store: Store) {
    let (app, desk) = Desk::start(store, only!(Inline)).await;
    assert_eq!(app.run::<Inline>(job(3)).await.unwrap(), 3);
    for act in [Act::Fail, Act::Snooze] {
        let failed = app.run::<Inline>(Job { act, ..job(4) }).await;
        assert!(matches!(failed, Err(RuntimeError::Ended { state: State::Failed, .. })));
    }
    let rejected = app.run::<Inline>(Act::Reject.job(5)).await;
    assert!(matches!(rejected, Err(RuntimeError::Rejected { .. })));
    assert_eq!(desk.starts(), [3, 4, 4, 5]);
}

async fn a_dropped_inline_run_fails(store: Store) {
    let (app, desk) = Desk::start(store, only!(Inline)).await;
    tokio::select! {
        outcome = app.run::<Inline>(Act::Hold.job(1)).into_future() => panic!("{outcome:?}"),
        () = desk.started(1) => {}
    }
    let id = app.search(Filter::new(), 1).await.unwrap().operations[0].id;
    reaches(&app, id, State::Failed).await;
}

async fn authorization_needs_an_actor_and_services(store: Store) {
    let (app, script) = Script::start(store, only!(Guarded, GuardedInline)).await;
    let ann = || Actor::new("ann", "user");
    assert_refused(app.enqueue::<Guarded>(()).await, "needs `.actor(…)`");
    assert_refused(app.run::<GuardedInline>(()).await, "needs `.actor(…)`");
    let bare = Client::connect(app.database()).await.unwrap();
    let unserved = bare.enqueue::<Guarded>(()).actor(ann()).await;
    assert!(matches!(unserved, Err(RuntimeError::Configuration(_))), "{unserved:?}");
    assert_eq!(stored(&app).await, 0);

    script.policy.plan([Move::Refuse]);
    let denied = app.enqueue::<Guarded>(()).actor(ann()).await;
    assert!(matches!(denied, Err(RuntimeError::Rejected { .. })), "{denied:?}");
    app.client().enqueue::<Guarded>(()).actor(ann()).await.unwrap();
    app.run::<GuardedInline>(()).actor(ann()).await.unwrap();
    app.run_worker().await.unwrap();
    let actors: Vec<_> = script.handler.calls().into_iter().map(|call| call.actor).collect();
    assert_eq!(actors, [Some(ann()), Some(ann())]);
}

async fn children_carry_their_origin_but_no_schedule(store: Store) {
    let (app, script) = Script::start(store, only!(Root, Middle, Guarded)).await;
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    app.run_worker().await.unwrap();
    let found = app.search(Filter::new(), 10).await.unwrap().operations;
    let (middle, root) = (found[1].id, found[2].id);

    let seen = app.handle::<Middle>(middle).outcome().await.unwrap();
    assert_eq!(seen, (Some("robot".into()), false));
    let inspection = app.inspect(middle).await.unwrap();
    assert_eq!((inspection.correlation_id, inspection.causation_id), (root, Some(root)));
    let leaf = script.handler.called(1).await;
    assert_eq!((leaf.correlation_id, leaf.causation_id), (root, Some(middle)));
    assert_eq!((leaf.actor, leaf.schedule), (Some(Actor::new("deputy", "user")), None));
}
