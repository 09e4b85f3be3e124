//! Choosing, pausing, limiting and listing queues.

use blackops::testing::crash;
use blackops::{Limit, State, deferred, operation};

use super::desk::Act::{Fail, FailOnce, Hold};
use super::desk::{Desk, assert_refused, job, state};
use crate::process::harness::until;
use crate::support::{Store, minutes, seconds};

jobs! {
    #[operation("queue.queues.mail")]
    #[deferred(queue = "mail", backoff = "1m")]
    struct Mail;

    #[operation("queue.queues.parcel")]
    #[deferred(queue = "mail")]
    struct Parcel;
}

on_both_stores!(
    a_worker_claims_only_its_queues_and_types,
    a_pause_stops_claims_and_nothing_else,
    concurrency_holds_across_workers_and_a_crash,
    a_rate_holds_across_workers,
    order_holds_across_types_retries_and_cancellation,
    bad_limits_are_refused,
    workers_are_listed_while_they_run,
);

async fn a_worker_claims_only_its_queues_and_types(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    for (number, queue) in (1..).zip(["a", "b", "c"]) {
        app.enqueue::<Mail>(job(number)).queue(queue).await.unwrap();
    }
    app.enqueue::<Parcel>(job(4)).queue("a").await.unwrap();
    app.worker().queue("a").queue("c").until_idle().start().await.unwrap();
    assert_eq!(desk.sorted_starts(), [1, 3]);
    let due: Vec<_> = app.queues().await.unwrap().iter().map(|queue| queue.due).collect();
    assert_eq!(due, [1, 1, 0]);
}

async fn a_pause_stops_claims_and_nothing_else(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let _worker = app.worker().start();
    let running = app.enqueue::<Mail>(Hold.job(1)).await.unwrap();
    desk.started(1).await;
    assert!(app.pause_queue("mail").await.unwrap() && !app.pause_queue("mail").await.unwrap());
    let waiting = app.enqueue::<Mail>(job(2)).await.unwrap();
    app.enqueue::<Mail>(job(3)).delay(minutes(1)).await.unwrap();
    app.enqueue::<Mail>(job(4)).queue("other").await.unwrap().outcome().await.unwrap();

    let mail = app.queues().await.unwrap().remove(0);
    assert_eq!((mail.paused, mail.due, mail.later, mail.running), (true, 1, 1, 1));
    assert_eq!(mail.oldest_due_at, Some(app.now()));
    desk.release(1);
    running.outcome().await.unwrap();
    assert_eq!(state(&app, waiting.id()).await, State::Accepted);
    assert!(app.resume_queue("mail").await.unwrap());
    waiting.outcome().await.unwrap();
    let history = app.queue_history("mail", usize::MAX).await.unwrap();
    let events: Vec<_> = history.iter().map(|it| &it.event).collect();
    assert_eq!(events, ["queue.resumed", "queue.paused"]);
}

async fn concurrency_holds_across_workers_and_a_crash(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let other = desk.join(&app, only!(Mail)).await;
    app.limit_queue("mail", Limit::none().concurrency(2)).await.unwrap();
    let held = app.enqueue_many::<Mail>((1..=4).map(|number| Hold.job(number))).await.unwrap();
    let first = app.worker().start();
    desk.started(2).await;
    crash(first).await;

    let _second = other.worker().start();
    app.enqueue::<Mail>(job(9)).queue("other").await.unwrap().outcome().await.unwrap();
    assert_eq!(desk.sorted_starts(), [1, 2, 9], "the dead worker's leases still count");
    app.advance(seconds(31));
    desk.started(5).await;
    app.enqueue::<Mail>(job(9)).queue("other").await.unwrap().outcome().await.unwrap();
    assert_eq!(desk.starts().len(), 6);

    assert!(app.limit_queue("mail", Limit::none()).await.unwrap());
    (1..=4).for_each(|number| desk.release(number));
    for handle in held {
        handle.outcome().await.unwrap();
    }
}

async fn a_rate_holds_across_workers(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    let other = desk.join(&app, only!(Mail)).await;
    app.limit_queue("mail", Limit::none().rate(3, minutes(1))).await.unwrap();
    app.enqueue_many::<Mail>((0..8).map(job)).await.unwrap();
    for (wait, starts) in [(0, 3), (59, 3), (1, 6), (60, 8)] {
        app.advance(seconds(wait));
        tokio::try_join!(app.run_worker(), other.worker().until_idle().start()).unwrap();
        assert_eq!(desk.starts().len(), starts);
    }
}

async fn order_holds_across_types_retries_and_cancellation(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail, Parcel)).await;
    app.limit_queue("mail", Limit::none().ordered()).await.unwrap();
    app.enqueue::<Mail>(FailOnce.job(1)).await.unwrap();
    app.enqueue::<Parcel>(job(2)).priority(9).await.unwrap();
    let stuck = app.enqueue::<Mail>(Fail.job(3)).await.unwrap().id();
    app.enqueue::<Parcel>(job(4)).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(desk.starts(), [1]);
    app.advance(minutes(1));
    app.run_worker().await.unwrap();
    assert_eq!(desk.starts(), [1, 1, 2, 3]);
    app.cancel(stuck).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(desk.starts(), [1, 1, 2, 3, 4]);
}

async fn bad_limits_are_refused(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Mail)).await;
    let none = Limit::none();
    assert_refused(app.limit_queue("mail", none.concurrency(0)).await, "pause the queue");
    assert_refused(app.limit_queue("mail", none.concurrency(2).ordered()).await, "one at a time");
    assert_refused(app.limit_queue("mail", none.rate(1, seconds(0))).await, "above zero");
    assert_refused(app.pause_queue("").await, "invalid queue name");
    assert_eq!(app.queues().await.unwrap(), []);
}

async fn workers_are_listed_while_they_run(store: Store) {
    let (app, desk) = Desk::start(store, only!(Mail)).await;
    app.enqueue::<Mail>(Hold.job(1)).await.unwrap();
    let worker = app.worker().queue("mail").concurrency(7).start();
    desk.started(1).await;
    until("it is listed", async || !app.workers().await.unwrap().is_empty()).await;
    let listed = app.workers().await.unwrap().remove(0);
    assert_eq!((listed.alive, listed.running, listed.concurrency), (true, 1, 7));
    assert_eq!([listed.queues, listed.types], [["mail"], ["queue.queues.mail"]]);
    desk.release(1);
    worker.shutdown().await.unwrap();
    assert!(app.workers().await.unwrap().is_empty());
}
