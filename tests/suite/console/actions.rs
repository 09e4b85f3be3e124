//! Retry, cancel, pause and signal.

use blackops::{Filter, State};

use super::shop::{Letter, Send, Shop};
use crate::queue::desk::state;
use crate::support::Store;

on_both_stores!(
    a_retry_happens_once,
    dead_letters_are_retried_by_type_and_queue,
    a_cancellation_says_what_it_did,
    a_queue_is_paused_and_resumed,
    a_signal_is_checked_and_delivered,
    a_form_leads_back_to_the_console_only,
);

async fn accepted(shop: &Shop) -> usize {
    shop.app.search(Filter::new().state(State::Accepted), 100).await.unwrap().operations.len()
}

async fn a_retry_happens_once(store: Store) {
    let shop = Shop::open(store).await;
    for _ in 0..2 {
        let page =
            shop.console.submit(&format!("operations/{}/retry", shop.dead), "back=dead-letters");
        page.says("Retried, as a new operation.").says("retried as");
        assert_eq!(accepted(&shop).await, 2);
    }
    shop.console.shows("dead-letters", "No dead letter is waiting").await;
    shop.console.get(&format!("operations/{}", shop.dead)).says("Retried as").lacks("/retry");
    let completed = format!("operations/{}/retry", shop.delivered);
    shop.console.post(&completed, "").is(400).says("has not failed");
}

async fn dead_letters_are_retried_by_type_and_queue(store: Store) {
    let shop = Shop::open(store).await;
    let bounces = (0..3).map(|_| Letter::Bounce("no".into()));
    shop.app.enqueue_many::<Send>(bounces).queue("bulk").max_attempts(1).await.unwrap();
    shop.app.run_worker().await.unwrap();
    shop.console.shows("dead-letters", "console.send bulk error (3) 3").await;

    let form = "back=dead-letters&type=console.send&queue=bulk";
    shop.console.submit("dead-letters/retry", form).says("Retried 3 dead letters.");
    assert_eq!(accepted(&shop).await, 3);
    shop.console.shows("overview", "Dead letters 1 not retried").await;
}

async fn a_cancellation_says_what_it_did(store: Store) {
    let shop = Shop::open(store).await;
    let cancel = |id| shop.console.submit(&format!("operations/{id}/cancel"), "");
    cancel(shop.pending).says("Cancelled.");
    cancel(shop.delivered).says("It had already ended");
    cancel(shop.run).says("It has been told to stop.");
    shop.app.run_worker().await.unwrap();
    assert_eq!(state(&shop.app, shop.pending).await, State::Cancelled);
    assert_eq!(state(&shop.app, shop.run).await, State::Cancelled);
}

async fn a_queue_is_paused_and_resumed(store: Store) {
    let shop = Shop::open(store).await;
    shop.console
        .submit("queues/mail/pause", "back=queues/mail")
        .says("queue.paused")
        .says("Resume");
    shop.app.run_worker().await.unwrap();
    assert_eq!(state(&shop.app, shop.pending).await, State::Accepted);
    shop.console.shows("overview", "The queue mail is paused, with 1 operation due.").await;

    shop.console.submit("queues/mail/resume", "back=queues").says("mail active");
    shop.app.run_worker().await.unwrap();
    assert_eq!(state(&shop.app, shop.pending).await, State::Completed);
}

async fn a_signal_is_checked_and_delivered(store: Store) {
    let shop = Shop::open(store).await;
    let path = format!("operations/{}/signal", shop.run);
    let wrong = shop.console.post(&path, "name=console.approved&value=%22hunter2%22");
    wrong.is(400).says("does not fit the signal").lacks("hunter2");
    shop.console.post(&path, "name=console.aproved").is(400).says("did you mean");

    let form = "name=console.approved&value=%7B%22by%22%3A+%22Ana%22%7D%0D%0A";
    shop.console.submit(&path, form).says("The signal was sent.");
    shop.app.run_worker().await.unwrap();
    let run = shop.app.inspect(shop.run).await.unwrap();
    assert_eq!(run.reveal().outcome.as_deref(), Some("\"Ana\""));
    shop.console.post(&path, form).is(409).says("has ended as completed");
}

async fn a_form_leads_back_to_the_console_only(store: Store) {
    let shop = Shop::open(store).await;
    for back in
        ["//elsewhere.invalid", "%5Celsewhere.invalid", "../..", "a%0D%0ASet-Cookie:+b", "é"]
    {
        let reply = shop.console.post("queues/mail/resume", &format!("back={back}")).is(303);
        assert_eq!(reply.header("location"), "/ops/overview?done=resumed");
    }
    shop.console.get("overview?done=Call+this+number").lacks("toast");
}
