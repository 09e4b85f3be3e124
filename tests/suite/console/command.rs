//! `console` and `dev`, as real processes.

use std::net::{Ipv4Addr, TcpListener, TcpStream};

use serde_json::json;

use super::http::request;
use crate::process::harness::{Process, Site};
use crate::support::Store;

on_both_stores!(only_its_token_opens_it, dev_starts_it, a_triggered_handler_gets_its_grace,);

/// The origin and the token that a process has printed.
pub async fn address(process: &Process) -> (String, String) {
    process.prints("Ctrl-C").await;
    let printed = process.stdout();
    let url = printed.lines().find_map(|line| line.strip_prefix("Console: ")).unwrap();
    let (origin, token) = url.split_once("/?token=").unwrap();
    (origin.into(), token.into())
}

async fn only_its_token_opens_it(store: Store) {
    let site = Site::migrated(store).await;
    let id = site.enqueue("leap.report", json!([])).await;
    let [first, second] =
        ["", "--read-only"].map(|it| site.fixture(&format!("console {it}")).spawn());
    let ((origin, token), (other_origin, other_token)) =
        (address(&first).await, address(&second).await);
    assert!(origin.starts_with("http://127.0.0.1:") && origin != other_origin);
    assert!(token.len() == 32 && token != other_token);

    let page = format!("{origin}/operations/{id}");
    let entry = request("GET", &format!("{page}?token={token}&reveal=1"), &[], "").is(303);
    assert_eq!(entry.header("location"), format!("/operations/{id}?reveal=1"));
    let (cookie, attributes) = entry.header("set-cookie").split_once(';').unwrap();
    assert_eq!(attributes, " Path=/; HttpOnly; SameSite=Lax");
    let with_others = format!("theme=dark; {cookie}; other=1");
    request("GET", &page, &[("cookie", &with_others)], "")
        .is(200)
        .says("leap.report")
        .lacks(&token);
    request("GET", &page, &[("authorization", &format!("Bearer {token}"))], "").is(200);
    let away = request("GET", &format!("{origin}//elsewhere.invalid?token={token}"), &[], "");
    assert_eq!(away.header("location"), "/elsewhere.invalid");

    let (wrong, short) = (cookie.replace(&token, &other_token), cookie.replace(&token, ""));
    for headers in
        [&[][..], &[("cookie", &*wrong)], &[("cookie", &short)], &[("authorization", "Bearer ")]]
    {
        request("GET", &page, headers, "").is(401).lacks("leap.report");
        request("GET", &format!("{page}?token={other_token}"), headers, "").is(401);
        let headers = [headers, &[("origin", &origin)]].concat();
        request("POST", &format!("{page}/cancel"), &headers, "").is(401);
    }
    request("GET", &format!("{origin}/assets/console.css"), &[], "").is(200);
    for path in ["assets/a/b", "assets/other.css", "/assets/console.css"] {
        request("GET", &format!("{origin}/{path}"), &[], "").is(401).lacks("Dead letters");
    }
    request("GET", &page, &[("cookie", cookie), ("host", "elsewhere.test")], "").is(403);
    let bearer = format!("Bearer {other_token}");
    let headers = [("authorization", &*bearer), ("origin", &other_origin)];
    request("POST", &format!("{other_origin}/operations/{id}/cancel"), &headers, "")
        .says("read-only");
    assert_eq!(site.inspect(&id).await["state"], "accepted");

    first.signal("TERM");
    first.finish().await.exits(0);
}

async fn dev_starts_it(store: Store) {
    let site = Site::empty(store);
    let dev = site.fixture("dev").schedules("minutely.deferred").spawn();
    let (origin, token) = address(&dev).await;
    let bearer = format!("Bearer {token}");
    // With no stop and no reader to prompt it, the worker saves its tallies.
    let overview = || request("GET", &origin, &[("authorization", &bearer)], "").is(200).text();
    let counted = async || !overview().contains("Completed 0");
    crate::process::harness::until("the overview counts the run", counted).await;
    dev.signal("INT");
    dev.finish().await.exits(0);

    let quiet = site.fixture("dev --no-console").schedules("leap.deferred").spawn();
    quiet.prints("Ctrl-C").await;
    assert!(!quiet.stdout().contains("Console"));
}

#[tokio::test]
async fn a_port_that_is_asked_for_is_never_swapped() {
    let site = Site::migrated(Store::Sqlite).await;
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    site.fixture("console --json --port").arg(&port).run().await.misconfigured(&port);
}

async fn a_triggered_handler_gets_its_grace(store: Store) {
    let site = Site::migrated(store).await;
    let console = site.fixture("console --port 0").schedules("leap.inline");
    let console = console.script("leap.inline", json!([{ "wait": "gate" }])).spawn();
    let (origin, token) = address(&console).await;
    let bearer = format!("Bearer {token}");
    let headers = [("authorization", &*bearer), ("origin", &origin)];
    request("POST", &format!("{origin}/schedules/leap.inline/trigger"), &headers, "").is(303);
    let (id, _) = site.started(1).await.remove(0);

    console.signal("INT");
    let is_closed = async || TcpStream::connect(origin.trim_start_matches("http://")).is_err();
    crate::process::harness::until("the port is closed", is_closed).await;
    site.open("gate");
    console.finish().await.exits(0);
    assert_eq!(site.inspect(&id).await["state"], "completed");
}
