//! Hosts, other origins, markup in text, private data and the read-only mode.

use blackops::State;
use blackops::console::Console;

use super::http::{Mounted, request};
use super::shop::Shop;
use crate::queue::desk::state;
use crate::support::Store;

on_both_stores!(
    only_allowed_hosts_are_answered,
    a_change_must_come_from_the_console,
    private_data_is_sent_only_when_asked_for_and_text_stays_text,
    a_console_can_be_kept_from_revealing,
    a_read_only_console_changes_nothing,
);

async fn only_allowed_hosts_are_answered(store: Store) {
    let shop = Shop::open(store).await;
    let named = Mounted::new(Console::new(&shop.app).host("https://Ops.Example.test/")).await;
    let status = |console: &Mounted, host| {
        request("GET", &console.url("queues"), &[("host", host)], "").status
    };
    for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:7420"] {
        assert_eq!(status(&shop.console, host), 200, "{host}");
    }
    for host in ["ops.example.test", "localhost.example.test", "127.0.0.1.example.test:80"] {
        assert_eq!(status(&shop.console, host), 403, "{host}");
    }
    assert_eq!(status(&named, "ops.example.test:8443"), 200);
    assert_eq!(status(&named, "other.example.test"), 403);
}

async fn a_change_must_come_from_the_console(store: Store) {
    let shop = Shop::open(store).await;
    let (console, path) = (&shop.console, format!("operations/{}/cancel", shop.pending));
    for headers in [
        &[][..],
        &[("origin", "null")],
        &[("origin", "http://elsewhere.test")],
        &[("origin", "http://127.0.0.1:1")],
        &[("sec-fetch-site", "cross-site")],
        &[("sec-fetch-site", "same-site"), ("origin", &console.origin)],
    ] {
        console.post_with(&path, "", headers).is(403).says("nothing was changed");
    }
    console.get(&path).is(405);
    assert_eq!(state(&shop.app, shop.pending).await, State::Accepted);
    console.post_with(&path, "", &[("sec-fetch-site", "same-origin")]).is(303);
    assert_eq!(state(&shop.app, shop.pending).await, State::Cancelled);
}

async fn private_data_is_sent_only_when_asked_for_and_text_stays_text(store: Store) {
    let shop = Shop::open(store).await;
    let mut revealing = 0;
    for (link, page) in Shop::crawl(&shop.console, |_| true) {
        let page = page.lacks("<script>").lacks("<img src=x");
        assert!(page.header("content-security-policy").starts_with("default-src 'none'"), "{link}");
        if !link.starts_with("assets/") {
            assert_eq!(page.header("cache-control"), "no-store", "{link}");
            assert!(!page.body.contains("://") && !page.body.contains(" style="), "{link}");
        }
        if page.body.contains("hunter2") {
            assert!(link.contains("reveal=1"), "{link}");
            revealing += 1;
        }
    }
    assert_eq!(revealing, 4, "the delivered letter, the dead one, the run and its child");
    shop.console.get(&format!("operations/{}", shop.refused)).says("&lt;img src=x&gt;");
    let typed = shop.console.get("operations?type=%22%3E%3Cscript%3E&since=%3Cb%3E");
    typed.is(400).lacks("<script>").lacks("<b>");
}

async fn a_console_can_be_kept_from_revealing(store: Store) {
    let shop = Shop::open(store).await;
    let console = Mounted::new(Console::new(&shop.app).no_reveal()).await;
    for id in [shop.dead, shop.run] {
        console.get(&format!("operations/{id}?reveal=1")).is(200).lacks("hunter2").lacks("Reveal");
    }
}

async fn a_read_only_console_changes_nothing(store: Store) {
    let shop = Shop::open(store).await;
    let pages = Shop::crawl(&shop.console, |_| true);
    let mut actions: Vec<_> =
        pages.iter().flat_map(|(_, page)| page.attributes("action")).collect();
    actions.retain(|action| action.contains('/'));
    for verb in ["/retry", "/cancel", "/signal", "/pause", "/trigger"] {
        assert!(actions.iter().any(|action| action.ends_with(verb)), "no form for {verb}");
    }

    let console = Mounted::new(Console::new(&shop.app).read_only()).await;
    for action in actions {
        console.post(&action, "").is(403).says("read-only");
    }
    for (_, page) in Shop::crawl(&console, |_| true) {
        page.lacks("method=\"post\"");
    }
    assert_eq!(state(&shop.app, shop.pending).await, State::Accepted);
}
