//! What the pages say.

use blackops::OperationId;
use blackops::console::Console;
use blackops_core::operator::View;

use super::http::{Mounted, request};
use super::shop::{self, Letter, Send, Shop};
use crate::queue::desk::{execute, state};
use crate::support::{Store, minutes};

on_both_stores!(
    the_overview_has_the_figures_and_what_needs_attention,
    an_empty_database_has_every_page,
    a_search_narrows_and_pages,
    an_operation_shows_its_attempts,
    a_tree_leads_from_the_slot_to_the_children,
    the_search_box_finds_ids_and_names,
    a_bad_address_gets_a_page_that_says_why,
    workers_are_listed,
    an_old_parked_run_shows_behind_a_long_backlog,
    a_count_that_fails_takes_no_page_down,
    the_failed_tile_leads_to_all_that_it_counts,
    an_operation_is_read_only_as_far_as_it_is_shown,
    of_many_attempts_only_the_last_are_read,
);

/// The operations that a page links to, in order.
fn linked(page: &super::http::Reply) -> Vec<OperationId> {
    let links = page.attributes("href");
    links.iter().filter_map(|link| link.strip_prefix("operations/")?.parse().ok()).collect()
}

async fn the_overview_has_the_figures_and_what_needs_attention(store: Store) {
    let Shop { console, app, .. } = &Shop::open(store).await;
    app.advance(minutes(7));
    for text in [
        "Completed 2 in 1 hour",
        "Failed 2 1 retried",
        "Backlog 1 oldest 7m",
        "Dead letters 1 not retried",
        "console.send has work in the queue mail , but no running worker takes it",
        "console.send has 1 dead letter",
        "No scheduler has come for",
        "Tue 00:00 completed: 2 retried: 1 failed: 2",
        "Tue 00:01 due and not started: 0 Tue 00:02 due and not started: 1",
    ] {
        console.shows("overview", text).await;
    }
    app.advance(minutes(60));
    console.get("overview").says("Completed 0 in 1 hour");
    console.get("overview?period=week").says("Completed 2 in 7 days");
    // The mount point itself is the overview.
    request("GET", &format!("{}/ops", console.origin), &[], "").is(200).says("Throughput");
}

async fn an_empty_database_has_every_page(store: Store) {
    let app = store.start(shop::app()).await;
    let console = Mounted::new(Console::new(&app)).await;
    assert!(Shop::crawl(&console, |_| true).len() > 20);
    console.shows("overview", "No backlog").await.says("No attempt ended");
}

async fn a_search_narrows_and_pages(store: Store) {
    let shop = Shop::open(store).await;
    let found = |query: &str| linked(&shop.console.get(query).is(200));
    assert_eq!(found("operations?state=dead_lettered"), [shop.dead]);
    assert_eq!(found("operations?state=rejected&type=+console.send+&queue="), [shop.refused]);
    assert_eq!(found("operations?state=accepted&queue=mail"), [shop.pending]);
    assert_eq!(found("operations?since=2030-01-01+00:01Z"), [shop.pending]);
    assert_eq!(found("operations?since=1m"), [shop.pending]);
    assert_eq!(found("workflows"), [shop.run]);
    assert_eq!(found("workflows?state=completed"), []);

    let more = (0..60).map(|_| Letter::Refuse);
    let more = shop.app.enqueue_many::<Send>(more).queue("bulk").await.unwrap();
    let first = shop.console.get("operations?queue=bulk");
    let older = first.attributes("href").into_iter().find(|it| it.contains("before=")).unwrap();
    let all = [linked(&first), found(&older)].concat();
    assert_eq!(linked(&first).len(), 50);
    assert_eq!(all, Vec::from_iter(more.iter().rev().map(|handle| handle.id())));
}

async fn an_operation_shows_its_attempts(store: Store) {
    let shop = Shop::open(store).await;
    let page = shop.console.get(&format!("operations/{}", shop.dead)).is(200);
    assert_eq!(page.text().matches("failed error").count(), 2);
    assert_eq!(page.body.matches("<rect class=\"bad\"").count(), 2);
    page.says("dead lettered").says("Error in attempt 2 hidden");
    shop.console.get(&format!("operations/{}", shop.pending)).says("It has not started yet.");
}

async fn a_tree_leads_from_the_slot_to_the_children(store: Store) {
    let shop = Shop::open(store).await;
    let page = shop.console.get(&format!("operations/{}", shop.run));
    let child = linked(&page).into_iter().find(|id| *id != shop.run).unwrap();
    page.says("Waiting for signal console.approved").says("step add_up completed hidden");
    for id in [shop.run, child] {
        let text = shop.console.get(&format!("operations/{id}")).text();
        let tree = ["slot console.hourly", "workflow console.close_books", "job console.send"];
        let places = tree.map(|row| text.find(row).unwrap_or_else(|| panic!("no {row} in {text}")));
        assert!(places.is_sorted(), "{text}");
    }
}

async fn the_search_box_finds_ids_and_names(store: Store) {
    let Shop { console, dead, app: _app, .. } = &Shop::open(store).await;
    for (typed, target) in [
        (format!("+{}+", dead.to_string().to_uppercase()), format!("operations/{dead}")),
        ("MAIL".into(), "queues/mail".into()),
        ("books".into(), "operations?type=console.close_books".into()),
    ] {
        let reply = console.get(&format!("find?q={typed}")).is(303);
        assert_eq!(reply.header("location"), format!("/ops/{target}"));
    }
    console.get("find?q=console").says("console.hourly schedule console.send operation type");
    console.get("find?q=%00nothing").is(200).says("no schedule, type or queue");
}

async fn a_bad_address_gets_a_page_that_says_why(store: Store) {
    let shop = Shop::open(store).await;
    for (path, status, text) in [
        ("operations/17", 400, "is not an operation id"),
        ("operations/00000000-0000-0000-0000-000000000000", 404, "no operation has the id"),
        ("operations?state=asleep", 400, "unknown state"),
        ("operations?state=skipped_overlap", 400, "only occurrences"),
        ("operations?since=yesterday", 400, "invalid time"),
        ("operations?type=%00", 400, "invalid"),
        ("operations?before=x", 400, "is not an operation id"),
        ("dead-letters?queue=%27%3B--", 400, "invalid"),
        ("queues/%00", 404, "a queue of that name"),
        ("nowhere", 404, "no such page"),
    ] {
        shop.console.get(path).is(status).says(text).says("Dead letters");
    }
    execute(&shop.app, "DROP TABLE blackops.workers").await;
    shop.console.get("workers").is(503).says("The database failed");
}

async fn workers_are_listed(store: Store) {
    let shop = Shop::open(store).await;
    shop.console.get("workers").says("No worker is running");
    let worker = shop.app.worker().queue("elsewhere").concurrency(7).start();
    shop.console.shows("workers", "alive 0 / 7").await.says("elsewhere").says("2 types");
    blackops::testing::crash(worker).await;
    shop.app.advance(minutes(3));
    shop.console.shows("overview", "was last heard from 3m ago").await;
}

async fn an_old_parked_run_shows_behind_a_long_backlog(store: Store) {
    let Shop { console, app, .. } = &Shop::open(store).await;
    assert_eq!(View::of(app).parked_type().await.unwrap(), None);
    execute(app, "UPDATE blackops.attempts SET state = 'parked' WHERE state = 'waiting'").await;
    app.enqueue_many::<Send>((0..10_500).map(|_| Letter::Refuse)).await.unwrap();
    console.shows("overview", "console.close_books is parked").await;
}

async fn a_count_that_fails_takes_no_page_down(store: Store) {
    let Shop { console, app, .. } = &Shop::open(store).await;
    execute(app, "DROP TABLE blackops.events").await;
    assert!(View::of(app).dead_letters().await.is_err());
    for _ in 0..2 {
        console.get("overview").is(200).says("Completed 2").says("Still counting");
    }
}

async fn the_failed_tile_leads_to_all_that_it_counts(store: Store) {
    let shop = Shop::open(store).await;
    let tile = "operations?state=unsuccessful";
    assert!(shop.console.get("overview").attributes("href").iter().any(|it| it == tile));
    assert_eq!(linked(&shop.console.get(tile)), [shop.refused, shop.dead]);

    let mut expected = vec![shop.dead, shop.refused];
    for letter in (0..30).flat_map(|_| [Letter::Refuse, Letter::Bounce(String::new())]) {
        expected.push(shop.app.enqueue::<Send>(letter).max_attempts(1).await.unwrap().id());
    }
    shop.app.run_worker().await.unwrap();
    expected.reverse();
    let first = shop.console.get(tile);
    let older = first.attributes("href").into_iter().find(|it| it.contains("before=")).unwrap();
    assert_eq!(linked(&first), expected[..50]);
    assert_eq!(linked(&shop.console.get(&older)), expected[50..]);
}

async fn an_operation_is_read_only_as_far_as_it_is_shown(store: Store) {
    let Shop { app, run, dead, .. } = &Shop::open(store).await;
    let all = app.workflow_history(*run).await.unwrap();
    let (tail, earlier) = View::of(app).history_tail(*run, 1).await.unwrap();
    assert!(earlier > 0);
    assert_eq!(format!("{tail:?}"), format!("{:?}", &all[earlier..]));
    assert_eq!(tail.len(), 1);

    let (blank, _) = View::of(app).inspect(*dead, false, 9).await.unwrap();
    assert_eq!(blank.reveal().errors, [(1, String::new()), (2, String::new())]);
}

async fn of_many_attempts_only_the_last_are_read(store: Store) {
    let app = store.start(shop::app()).await;
    let id = app.enqueue::<Send>(Letter::Bounce("no".into())).max_attempts(205).await.unwrap().id();
    while !state(&app, id).await.has_ended() {
        app.run_worker().await.unwrap();
        app.advance(minutes(24 * 60));
    }
    // Whatever reads this row fails.
    execute(&app, "UPDATE blackops.attempts SET state = 'garbled' WHERE claim = 4").await;
    assert!(app.inspect(id).await.is_err());

    let console = Mounted::new(Console::new(&app)).await;
    let page = console.get(&format!("operations/{id}?reveal=1")).is(200);
    page.says("Attempts the last 200 of 205")
        .says("6 2030-01-06 00:00:00 .000 failed error 1d 0ms")
        .says("Values and errors only the latest")
        .says("Error in attempt 205 no")
        .says("Journal only the latest")
        .lacks("Error in attempt 5<");
}
