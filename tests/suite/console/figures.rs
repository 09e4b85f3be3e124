//! The library calls behind the charts and the searches, against what really happened.

use std::time::Duration;

use blackops::{App, Client, Filter, OperationId, State};
use blackops_core::operator::View;
use blackops_core::rules::tally::Period;
use blackops_core::word::Word;

use super::shop::{self, Letter, Send};
use crate::queue::desk::count;
use crate::support::{Store, minutes, seconds};

on_both_stores!(
    the_charts_match_a_random_history,
    old_tallies_are_removed,
    a_search_that_stops_early_misses_nothing,
    a_wide_tree_is_cut_around_its_operation,
);

fn letters(count: usize) -> impl Iterator<Item = Letter> {
    (0..count).map(|_| Letter::Deliver(String::new()))
}

async fn the_charts_match_a_random_history(store: Store) {
    let app = store.start(shop::app()).await;
    let other = shop::app().namespace("other").connect(app.database()).await.unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    // For each minute: the backlog at its end, and the wait in seconds of each that started.
    let (mut waiting, mut expected) = (Vec::new(), Vec::new());
    for minute in 0..70 {
        let (count, delay) = (random.usize(..4), random.u64(..3));
        app.enqueue_many::<Send>(letters(count)).delay(minutes(delay)).await.unwrap();
        waiting.extend(vec![minute + delay; count]);
        let mut waits = Vec::new();
        app.advance(seconds(30));
        if random.u8(..6) == 0 {
            app.run_worker().await.unwrap();
            waits.extend(
                waiting.extract_if(.., |due| *due <= minute).map(|due| (minute - due) * 60 + 30),
            );
            other.enqueue_many::<Send>(letters(2)).await.unwrap();
            other.worker().until_idle().start().await.unwrap();
            app.close().await;
        }
        expected.push((waiting.iter().filter(|due| **due <= minute).count() as u64, waits));
        app.advance(seconds(if minute < 69 { 30 } else { 0 }));
    }
    other.close().await;

    let backlog = View::of(&app).backlog(Period::Hour, None).await.unwrap();
    let activity = View::of(&app).activity(Period::Hour, Some("mail".into())).await.unwrap();
    assert_eq!((backlog.len(), activity.len()), (60, 60));
    for (((at, due), (_, tally)), (backlog, waits)) in
        backlog.iter().zip(activity).zip(&expected[10..])
    {
        assert_eq!((*due, tally.completed), (*backlog, waits.len() as u64), "at {at}");
        assert_eq!(
            tally.longest_wait,
            seconds(waits.iter().copied().max().unwrap_or(0)),
            "at {at}"
        );
        let mean = waits.iter().sum::<u64>().checked_div(waits.len() as u64);
        assert_eq!(tally.mean_wait().map(|it| it.as_secs()), mean, "at {at}");
    }
    let total: usize = expected.iter().map(|(_, waits)| waits.len()).sum();
    for period in [Period::Day, Period::Week] {
        let activity = View::of(&app).activity(period, None).await.unwrap();
        assert_eq!(activity.iter().map(|(_, it)| it.completed).sum::<u64>(), total as u64);
        assert_eq!(
            View::of(&app).backlog(period, None).await.unwrap().last().unwrap().1,
            expected[69].0
        );
    }
    let elsewhere = View::of(&app).activity(Period::Day, Some("default".into())).await.unwrap();
    assert!(elsewhere.iter().all(|(_, it)| it.started == 0));
}

async fn old_tallies_are_removed(store: Store) {
    let app = store.start(shop::app()).await;
    for _ in 0..2 {
        app.advance(minutes(15 * 24 * 60));
        app.enqueue_many::<Send>(letters(1)).await.unwrap();
        app.run_worker().await.unwrap();
        app.close().await;
        assert_eq!(count(&app, "blackops.tallies").await, Period::ALL.len() as i64);
    }
}

/// Follows a search that has no patience to its end. Gives what it found, and how often it stopped.
async fn browse(client: &Client, filter: &Filter) -> (Vec<OperationId>, usize) {
    let (mut found, mut stops, mut before) = (Vec::new(), 0, None);
    loop {
        let page = View::of(client)
            .browse(filter.clone().before(before), 7, Duration::ZERO)
            .await
            .unwrap();
        found.extend(page.items.iter().map(|it| it.summary.id));
        (stops, before) = (stops + usize::from(page.stopped_at.is_some()), page.next);
        if before.is_none() {
            return (found, stops);
        }
    }
}

async fn a_search_that_stops_early_misses_nothing(store: Store) {
    let app = store.start(shop::app()).await;
    let bounce = || Letter::Bounce(String::new());
    for _ in 0..3 {
        app.enqueue_many::<Send>(letters(3).chain([bounce(), Letter::Refuse])).await.unwrap();
        app.enqueue::<Send>(bounce()).max_attempts(1).await.unwrap();
        app.enqueue::<Send>(bounce()).delay(minutes(9)).await.unwrap();
        app.start::<shop::CloseBooks>(()).await.unwrap();
        for priority in [0, 1] {
            app.enqueue_many::<Send>(letters(2)).queue("bulk").priority(priority).await.unwrap();
        }
        app.enqueue_many::<Send>(letters(10_500)).queue("bulk").delay(minutes(9)).await.unwrap();
    }
    app.run_worker().await.unwrap();

    let mail = || Filter::new().queue("mail");
    let states = [State::Accepted, State::Completed, State::RetryScheduled, State::DeadLettered];
    // These must get past the backlog. The others read only their own lanes.
    let wide = [State::RetryScheduled, State::Waiting, State::Completed];
    let long = wide.map(|it| Filter::new().state(it)).into_iter();
    let long = long.chain([Filter::new().queue("bulk").state(State::Completed)]);
    let short =
        states.map(|it| mail().state(it)).into_iter().chain([mail(), Filter::new().workflows()]);
    for (filter, is_long) in long.map(|it| (it, true)).chain(short.map(|it| (it, false))) {
        let all = app.search(filter.clone(), 1000).await.unwrap().operations;
        let (found, stops) = browse(&app, &filter).await;
        assert!(all.len() >= 3 && (stops > 0) == is_long, "{filter:?} stopped {stops} times");
        assert_eq!(found, Vec::from_iter(all.iter().map(|it| it.id)), "{filter:?}");
    }
    let accepted = Filter::new().state(State::Accepted);
    let page = View::of(&app).browse(accepted.clone(), 50, Duration::ZERO).await.unwrap();
    assert_eq!(page.next, app.search(accepted, 50).await.unwrap().next);
}

#[blackops::deferred]
#[blackops::operation("console.fan_out")]
struct FanOut;

impl blackops::Handler for FanOut {
    type Value = u32;
    type Outcome = ();

    async fn handle(
        &self,
        width: u32,
        context: &blackops::ExecutionContext,
    ) -> blackops::Result<()> {
        context.enqueue_many::<Self>((0..width).map(|_| width / 150)).await?;
        Ok(())
    }
}

async fn a_wide_tree_is_cut_around_its_operation(store: Store) {
    let app = store.start(App::new().only::<FanOut>()).await;
    let root = app.enqueue::<FanOut>(150).await.unwrap().id();
    app.run_worker().await.unwrap();
    let newest = app.search(Filter::new(), 1).await.unwrap().operations[0].id;
    let parent = app.inspect(newest).await.unwrap().causation_id.unwrap();

    let tree = View::of(&app).tree(newest).await.unwrap();
    assert!(tree.truncated && tree.nodes.len() < 110);
    let nodes: Vec<_> = tree.nodes.iter().map(|(depth, it)| (*depth, it.id())).collect();
    assert_eq!(nodes[0], (0, root.into()));
    assert!(
        nodes.windows(2).any(|pair| pair == [(1, parent.into()), (2, newest.into())]),
        "{nodes:?}"
    );
}
