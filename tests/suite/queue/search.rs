//! Searching operations.

use blackops::{Client, Filter, OperationId, State, deferred, limit, operation};

use super::desk::{Act, Desk, assert_refused, job};
use crate::process::harness::until;
use crate::support::{Store, minutes};

jobs! {
    #[operation("queue.search.plain")]
    #[deferred(max_attempts = 1)]
    struct Plain;

    #[operation("queue.search.serial")]
    #[deferred]
    #[limit(ordered)]
    struct Serial;
}

on_both_stores!(every_state_is_found_page_by_page, conditions_combine, those_in_line_are_found);

/// Every match, oldest first, fetched two at a time.
async fn find(client: &Client, filter: Filter) -> Vec<(OperationId, State)> {
    let (mut found, mut before) = (Vec::new(), None);
    loop {
        let page = client.search(filter.clone().before(before), 2).await.unwrap();
        assert!(page.next.is_none() || page.operations.len() == 2);
        found.extend(page.operations.iter().map(|it| (it.id, it.state)));
        before = page.next;
        if before.is_none() {
            found.reverse();
            return found;
        }
    }
}

async fn every_state_is_found_page_by_page(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain)).await;
    let cases = [
        (State::Accepted, Act::Pass),
        (State::Cancelled, Act::Pass),
        (State::Running, Act::Hold),
        (State::RetryScheduled, Act::Snooze),
        (State::Completed, Act::Pass),
        (State::Rejected, Act::Reject),
        (State::Failed, Act::FailForGood),
        (State::DeadLettered, Act::Fail),
    ];
    let mut all = Vec::new();
    for (state, act) in cases.into_iter().cycle().take(40) {
        let waits = matches!(state, State::Accepted | State::Cancelled);
        let id = app.enqueue::<Plain>(act.job(0)).delay(minutes(waits.into())).await.unwrap().id();
        if state == State::Cancelled {
            app.cancel(id).await.unwrap();
        }
        all.push((id, state));
    }
    let _worker = app.worker().start();
    until("each is in its state", async || find(&app, Filter::new()).await == all).await;
    for (state, _) in cases {
        let expected: Vec<_> = all.iter().copied().filter(|it| it.1 == state).collect();
        for filter in [Filter::new(), Filter::new().operation_type("queue.search.plain")] {
            assert_eq!(find(&app, filter.state(state)).await, expected, "{state}");
        }
    }
}

async fn conditions_combine(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Plain, Serial)).await;
    let first = app.enqueue::<Plain>(job(1)).await.unwrap().id();
    app.advance(minutes(1));
    let second = app.enqueue::<Plain>(job(2)).queue("mail").await.unwrap().id();
    let third = app.enqueue::<Serial>(job(3)).queue("mail").await.unwrap().id();
    let plain = || Filter::new().operation_type("queue.search.plain");
    for (filter, expected) in [
        (plain(), vec![first, second]),
        (Filter::new().queue("mail"), vec![second, third]),
        (Filter::new().until(app.now()), vec![first]),
        (plain().since(app.now()).state(State::Accepted), vec![second]),
        (plain().queue("unused"), vec![]),
    ] {
        let ids: Vec<_> = find(&app, filter).await.iter().map(|it| it.0).collect();
        assert_eq!(ids, expected);
    }
    // Pages that run across the lanes of one type.
    let mut all = vec![first, second];
    for priority in [3, 1, 1, 1, 2, 3, 1] {
        all.push(app.enqueue::<Plain>(job(4)).priority(priority).await.unwrap().id());
        app.enqueue::<Serial>(job(5)).await.unwrap();
    }
    assert_eq!(find(&app, plain()).await.iter().map(|it| it.0).collect::<Vec<_>>(), all);
    assert_refused(app.search(Filter::new(), 0).await, "a page holds");
    assert_refused(app.search(Filter::new().queue("\0"), 1).await, "invalid queue name");
    assert_refused(app.search(Filter::new().state(State::Claimed), 1).await, "occurrences");
}

async fn those_in_line_are_found(store: Store) {
    let (app, _desk) = Desk::start(store, only!(Serial)).await;
    let all = app.enqueue_many::<Serial>([Act::Fail.job(1), job(2)]).await.unwrap();
    app.run_worker().await.unwrap();
    for (handle, state) in all.iter().zip([State::RetryScheduled, State::Accepted]) {
        assert_eq!(find(&app, Filter::new().state(state)).await, [(handle.id(), state)]);
    }
}

/// Statistics change the plan, so the table is analysed first.
#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_rare_type_is_found_without_reading_the_others() {
    use super::desk::{Address, count, execute};

    let (app, _desk) = Desk::start(Store::Postgres, only!(Plain, Serial)).await;
    let rare = app.enqueue::<Serial>(job(0)).await.unwrap().id();
    app.enqueue_many::<Plain>((0..20_000).map(job)).await.unwrap();
    execute(&app, "ANALYZE blackops.operations").await;
    let found = find(&app, Filter::new().operation_type("queue.search.serial")).await;
    assert_eq!(found, [(rare, State::Accepted)]);

    // A session reports what it has read when it ends.
    app.close().await;
    let schema = Address::of(&app).schema.unwrap();
    let indexes = format!("pg_stat_user_indexes WHERE schemaname = '{schema}'");
    let by_lane = format!("{indexes} AND indexrelname = 'operations_lane' AND idx_scan > 0");
    until("the index by lane has been read", async || count(&app, &by_lane).await == 1).await;
    assert_eq!(count(&app, &format!("{indexes} AND idx_tup_read > 100")).await, 0);
}
