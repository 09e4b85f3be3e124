//! An HTTP client that follows no redirect, and a console mounted on a loopback port.

use axum::Router;
use blackops::console::Console;
use tokio::task::{JoinHandle, block_in_place};
use ureq::http::{HeaderMap, Request};

use crate::process::harness::until;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let config = ureq::config::Config::builder().http_status_as_error(false).max_redirects(0);
    let agent = config.proxy(None).build().new_agent();
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    block_in_place(|| {
        let reply = match method {
            "POST" => agent.run(request.body(body).unwrap()),
            _ => agent.run(request.body(()).unwrap()),
        };
        let (head, mut body) = reply.unwrap().into_parts();
        let body = body.read_to_string().unwrap();
        Reply { status: head.status.as_u16(), headers: head.headers, body }
    })
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// What a reader sees, with one space between the words.
    pub fn text(&self) -> String {
        let pieces = self.body.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
        pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    /// The values of an attribute, wherever it appears.
    pub fn attributes(&self, name: &str) -> Vec<String> {
        let values =
            self.body.split(&format!(" {name}=\"")).skip(1).map(String::from).collect::<Vec<_>>();
        values.iter().map(|it| it.split('"').next().unwrap().replace("&amp;", "&")).collect()
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "no {text:?} in {:?}", self.text());
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.body.contains(text), "{text:?} is in {}", self.body);
        self
    }
}

/// A console under `/ops` in an application's router.
pub struct Mounted {
    pub origin: String,
    server: JoinHandle<()>,
}

impl Mounted {
    pub async fn new(console: Console) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().nest("/ops", console.router());
        Self {
            origin,
            server: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/ops/{path}", self.origin)
    }

    pub fn get(&self, path: &str) -> Reply {
        request("GET", &self.url(path), &[], "")
    }

    /// Asks again until the page has `text`, because on a busy machine a count may come late.
    pub async fn shows(&self, path: &str, text: &str) -> Reply {
        let shown = async || self.get(path).is(200).text().contains(text);
        until(&format!("{path} shows {text:?}"), shown).await;
        self.get(path)
    }

    /// Sends a form as a browser on one of the console's pages does.
    pub fn post(&self, path: &str, form: &str) -> Reply {
        self.post_with(path, form, &[("origin", &self.origin)])
    }

    pub fn post_with(&self, path: &str, form: &str, headers: &[(&str, &str)]) -> Reply {
        let kind = [("content-type", "application/x-www-form-urlencoded")];
        request("POST", &self.url(path), &[headers, &kind].concat(), form)
    }

    /// Sends a form, and gives the page that it leads to.
    #[track_caller]
    pub fn submit(&self, path: &str, form: &str) -> Reply {
        let reply = self.post(path, form).is(303);
        self.get(reply.header("location").strip_prefix("/ops/").unwrap()).is(200)
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        self.server.abort();
    }
}
