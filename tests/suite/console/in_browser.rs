//! The console as a person uses it, in Chromium.

use blackops::State;
use serde_json::json;

use super::browser::{Browser, ENTER};
use super::command::address;
use super::shop::{Letter, SECRET, Send, Shop};
use crate::process::harness::Site;
use crate::queue::desk::state;
use crate::support::Store;

const BACKGROUND: &str = "getComputedStyle(document.body).backgroundColor";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[cfg_attr(not(feature = "chromium"), ignore = "Chromium is left out; run scripts/test")]
async fn an_operator_gets_through_an_incident() {
    let (shop, browser) = (Shop::open(Store::Sqlite).await, Browser::start());
    every_page_loads_cleanly(&shop, &browser);
    a_dead_letter_is_read_and_retried(&shop, &browser).await;
    a_workflow_is_signalled_by_keyboard(&shop, &browser).await;
    pages_update_themselves(&shop, &browser).await;
    the_theme_follows_the_system_until_it_is_switched(&shop, &browser);
    assert_eq!(browser.complaints(), json!([]));
    the_printed_address_opens_the_console(&browser).await;
}

fn every_page_loads_cleanly(shop: &Shop, browser: &Browser) {
    let is_page = |link: &str| {
        ["assets/", "at=", "period=", "state=", "status="].iter().all(|part| !link.contains(part))
    };
    for (link, _) in Shop::crawl(&shop.console, is_page) {
        browser.open(&shop.console.url(&link));
        assert!(
            browser.evaluate("document.title").as_str().unwrap().ends_with("BlackOps"),
            "{link}"
        );
        let fits = "document.documentElement.scrollWidth <= innerWidth";
        assert_eq!(browser.evaluate(fits), true, "{link} is too wide");
        assert_eq!(browser.complaints(), json!([]), "{link}");
    }
}

async fn a_dead_letter_is_read_and_retried(shop: &Shop, browser: &Browser) {
    browser.open(&shop.console.url(&format!("operations/{}", shop.dead)));
    browser.click("Reveal values").await;
    browser.shows(SECRET).await;
    browser.click("Retry").await;
    browser.shows("Retried, as a new operation.").await;
    browser.reaches("location.search == '' && !document.body.innerText.includes('hunter2')").await;
    assert!(
        shop.app.inspect(shop.dead).await.unwrap().timeline.last().unwrap().retried_as.is_some()
    );
}

async fn a_workflow_is_signalled_by_keyboard(shop: &Shop, browser: &Browser) {
    browser.press("gf");
    browser.reaches("document.title.startsWith('Workflows')").await;
    browser.press(&format!("j{ENTER}"));
    browser.shows("Waiting for signal").await;
    browser.tab_to("Signal");
    browser.press(ENTER);
    browser.tab_to("value");
    browser.press(r#"{"by": "got/jk?"}"#);
    browser.tab_to("Send");
    browser.press(ENTER);
    browser.shows("The signal was sent.").await;
    shop.app.run_worker().await.unwrap();
    assert_eq!(state(&shop.app, shop.run).await, State::Completed);

    browser.press(&format!("/mail{ENTER}"));
    browser.reaches("location.pathname == '/ops/queues/mail'").await;
}

async fn pages_update_themselves(shop: &Shop, browser: &Browser) {
    browser.open(&shop.console.url("queues"));
    let letters = (0..60_000).map(|_| Letter::Refuse);
    shop.app.enqueue_many::<Send>(letters).queue("bulk").await.unwrap();
    browser.shows("60,000").await;
    // The run is behind all of those, and the page goes on until it has found it.
    browser.open(&shop.console.url("workflows"));
    browser
        .reaches("document.querySelector('#results a') && !document.querySelector('[rel=next]')")
        .await;
}

fn the_theme_follows_the_system_until_it_is_switched(shop: &Shop, browser: &Browser) {
    let [light, dark] = ["light", "dark"].map(|scheme| {
        browser.prefer(scheme);
        browser.evaluate(BACKGROUND)
    });
    assert_ne!(light, dark);
    browser.press("t");
    browser.open(&shop.console.url("overview"));
    assert_eq!(browser.evaluate(BACKGROUND), light);
}

async fn the_printed_address_opens_the_console(browser: &Browser) {
    let site = Site::migrated(Store::Sqlite).await;
    let id = site.enqueue("leap.report", json!([])).await;
    let console = site.fixture("console --port 0").spawn();
    let (origin, token) = address(&console).await;
    browser.open(&origin);
    browser.shows("Token needed").await;
    browser.open(&format!("{origin}/?token={token}"));
    browser
        .reaches("location.pathname == '/overview' && location.search + document.cookie == ''")
        .await;

    browser.open(&format!("{origin}/operations/{id}"));
    browser.click("Cancel").await;
    assert_eq!(site.inspect(&id).await["state"], "accepted", "it asks first");
    browser.click("Cancel it").await;
    browser.shows("Cancelled.").await;
    assert_eq!(site.inspect(&id).await["state"], "cancelled");
}
