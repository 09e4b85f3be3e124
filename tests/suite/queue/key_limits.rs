//! `#[limit]`.

use blackops::testing::{TestApp, crash};
use blackops::{Limit, State, deferred, limit, operation};

use super::desk::Act::{Fail, FailOnce, Hold, Pass};
use super::desk::{Desk, count, job, reaches};
use crate::process::harness::until;
use crate::support::{Store, minutes, seconds};

jobs! {
    #[operation("queue.gates.pair")]
    #[deferred]
    #[limit(key = tenant, concurrency = 2, name = "queue.gates.shared")]
    struct Pair;

    #[operation("queue.gates.partner")]
    #[deferred(queue = "partners")]
    #[limit(key = tenant.to_lowercase(), concurrency = 2, name = "queue.gates.shared")]
    struct Partner;

    #[operation("queue.gates.paced")]
    #[deferred(backoff = "0s")]
    #[limit(key = tenant, rate = "2/m")]
    struct Paced;

    #[operation("queue.gates.serial")]
    #[deferred(max_attempts = 2, backoff = "1m")]
    #[limit(key = tenant, ordered)]
    struct Serial;

    #[operation("queue.gates.free")]
    #[deferred]
    struct Free;
}

on_both_stores!(
    concurrency_holds_across_workers_and_types,
    a_saturated_key_holds_up_no_other,
    a_saturated_key_holds_up_no_other_in_a_limited_queue,
    a_rate_counts_every_attempt,
    order_holds_across_retries_and_priorities,
    order_holds_across_a_crash,
    a_queue_that_becomes_ordered_does_not_jam,
    a_late_arrival_does_not_jam_an_ordered_queue,
    cancelling_passes_the_slot_on,
    operations_without_a_limit_touch_no_gate,
);

async fn parked(app: &TestApp, wanted: i64) {
    let parked = async || count(app, "blackops.tickets WHERE state = 'parked'").await == wanted;
    until(&format!("{wanted} are parked"), parked).await;
}

async fn concurrency_holds_across_workers_and_types(store: Store) {
    let (app, desk) = Desk::start(store, only!(Pair)).await;
    let other = desk.join(&app, only!(Partner)).await;
    let _workers = [app.worker().start(), other.worker().start()];
    app.enqueue_many::<Pair>([Hold.of("a", 1), Hold.of("a", 2)]).await.unwrap();
    desk.started(2).await;
    let late = app.enqueue_many::<Partner>([Hold.of("A", 3), Pass.of("A", 4)]).await.unwrap();
    parked(&app, 2).await;
    desk.release(1);
    desk.started(3).await;
    parked(&app, 1).await;
    assert_eq!(desk.sorted_starts(), [1, 2, 3]);
    desk.release(3);
    assert_eq!(late[1].outcome().await.unwrap(), 4);
}

async fn a_saturated_key_holds_up_no_other(store: Store) {
    let (app, desk) = Desk::start(store, only!(Pair)).await;
    app.enqueue_many::<Pair>((0..2500).map(|number| Hold.of("busy", number))).await.unwrap();
    let quiet = app.enqueue::<Pair>(Pass.of("quiet", 9999)).await.unwrap();
    let _worker = app.worker().concurrency(3).start();
    quiet.outcome().await.unwrap();
    assert_eq!(desk.sorted_starts(), [0, 1, 9999]);
    let queue = &app.queues().await.unwrap()[0];
    assert_eq!((queue.due, queue.running), (2498, 2));
}

async fn a_saturated_key_holds_up_no_other_in_a_limited_queue(store: Store) {
    let (app, desk) = Desk::start(store, only!(Paced)).await;
    app.limit_queue("default", Limit::none().concurrency(3)).await.unwrap();
    app.enqueue_many::<Paced>((0..50).map(|number| Pass.of("busy", number))).await.unwrap();
    app.enqueue::<Paced>(Pass.of("quiet", 99)).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(desk.sorted_starts(), [0, 1, 99]);
}

async fn a_rate_counts_every_attempt(store: Store) {
    let (app, desk) = Desk::start(store, only!(Paced)).await;
    app.enqueue_many::<Paced>((0..3).map(|number| FailOnce.of("a", number))).await.unwrap();
    app.enqueue::<Paced>(Pass.of("b", 9)).await.unwrap();
    for (wait, starts) in [(0, 3), (59, 3), (1, 5), (59, 5), (1, 7)] {
        app.advance(seconds(wait));
        app.run_worker().await.unwrap();
        assert_eq!(desk.starts().len(), starts, "at {}", app.now());
    }
    app.advance(minutes(1));
    app.purge(blackops::Retention::new(), false).await.unwrap();
    assert_eq!(count(&app, "blackops.gates").await, 0, "spent counters need no policy");
}

async fn order_holds_across_retries_and_priorities(store: Store) {
    let (app, desk) = Desk::start(store, only!(Serial)).await;
    app.enqueue::<Serial>(FailOnce.of("a", 1)).priority(-1).await.unwrap();
    app.enqueue::<Serial>(Fail.of("a", 2)).queue("elsewhere").await.unwrap();
    app.enqueue::<Serial>(Pass.of("a", 3)).priority(9).await.unwrap();
    app.enqueue::<Serial>(Pass.of("b", 0)).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(desk.sorted_starts(), [0, 1]);
    app.run_for(minutes(5)).await.unwrap();
    assert_eq!(desk.starts()[2..], [1, 2, 2, 3]);
}

async fn order_holds_across_a_crash(store: Store) {
    let (app, desk) = Desk::start(store, only!(Serial)).await;
    app.enqueue_many::<Serial>([Hold.of("a", 1), Pass.of("a", 2)]).await.unwrap();
    let worker = app.worker().start();
    desk.started(1).await;
    crash(worker).await;
    desk.release(1);
    app.advance(seconds(31));
    app.run_worker().await.unwrap();
    assert_eq!(desk.starts(), [1, 1, 2]);
}

async fn a_queue_that_becomes_ordered_does_not_jam(store: Store) {
    let (app, desk) = Desk::start(store, only!(Pair)).await;
    let jobs = [Hold.of("a", 1), Hold.of("a", 2), Pass.of("a", 3), Pass.of("a", 4)];
    app.enqueue_many::<Pair>(jobs).await.unwrap();
    let _worker = app.worker().start();
    parked(&app, 2).await;
    app.limit_queue("default", Limit::none().ordered()).await.unwrap();
    let last = app.enqueue::<Pair>(Pass.of("a", 5)).await.unwrap();
    parked(&app, 3).await;
    desk.release(1);
    reaches(&app, last.id(), State::Completed).await;
    assert_eq!(desk.starts()[2..], [3, 4, 5]);
}

async fn a_late_arrival_does_not_jam_an_ordered_queue(store: Store) {
    let (app, desk) = Desk::start(store, only!(Serial)).await;
    app.limit_queue("default", Limit::none().ordered()).await.unwrap();
    app.enqueue::<Serial>(FailOnce.of("a", 1)).queue("elsewhere").await.unwrap();
    app.enqueue::<Serial>(Pass.of("a", 3)).await.unwrap();
    app.run_worker().await.unwrap();
    app.enqueue::<Serial>(Pass.of("a", 2)).run_at(app.now() - seconds(1)).await.unwrap();
    app.advance(minutes(1));
    let _worker = app.worker().start();
    desk.started(4).await;
    assert_eq!(desk.starts(), [1, 1, 2, 3]);
}

async fn cancelling_passes_the_slot_on(store: Store) {
    let (app, desk) = Desk::start(store, only!(Serial)).await;
    let unserved = app.enqueue::<Serial>(Pass.of("a", 0)).queue("unserved").await.unwrap();
    let jobs = [Hold.of("a", 1), Pass.of("a", 2), Fail.of("a", 3), Pass.of("a", 4)];
    let line = app.enqueue_many::<Serial>(jobs).await.unwrap();
    let _worker = app.worker().queue("default").start();
    parked(&app, 4).await;

    assert_eq!(app.cancel(unserved.id()).await.unwrap(), State::Cancelled, "first in line");
    desk.started(1).await;
    assert_eq!(app.cancel(line[1].id()).await.unwrap(), State::Cancelled, "parked");
    assert_eq!(app.cancel(line[0].id()).await.unwrap(), State::Running);
    reaches(&app, line[2].id(), State::RetryScheduled).await;
    assert_eq!(app.cancel(line[2].id()).await.unwrap(), State::Cancelled, "keeping its slot");
    line[3].outcome().await.unwrap();
    assert_eq!(desk.starts(), [1, 3, 4]);
    assert_eq!(count(&app, "blackops.tickets").await + count(&app, "blackops.gates").await, 0);
}

async fn operations_without_a_limit_touch_no_gate(store: Store) {
    let (app, desk) = Desk::start(store, only!(Free)).await;
    super::desk::execute(&app, "DROP TABLE blackops.gates; DROP TABLE blackops.tickets").await;
    app.enqueue_many::<Free>([job(1), FailOnce.job(2)]).await.unwrap();
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(desk.sorted_starts(), [1, 2, 2]);
}
