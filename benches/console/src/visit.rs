//! Asks for every page, one at a time, over HTTP.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use blackops::OperationId;
use serde_json::{Value, json};
use ureq::Agent;

const ROUNDS: usize = 5;

/// Each page, with something that it must say.
const PAGES: &[(&str, &str)] = &[
    ("overview", "queue-"),
    ("overview?period=day", "attempts per 15m"),
    ("overview?period=week", "attempts per 2h"),
    ("schedules", "which completed"),
    ("schedules/bench.job:500", "which completed"),
    ("schedules/bench.job:500?at=2020-01-01", "2020-01-01"),
    ("operations", "bench.job"),
    ("operations?state=accepted", "badge idle"),
    ("operations?state=running", "Nothing matches"),
    ("operations?state=retry_scheduled", " match"),
    ("operations?state=waiting", " match"),
    ("operations?state=parked", " match"),
    ("operations?state=completed", "badge good"),
    ("operations?state=completed&queue=queue-3", "queue-3"),
    ("operations?state=failed", "Nothing matches"),
    ("operations?state=dead_lettered", "badge bad"),
    ("operations?state=dead_lettered&type=bench.rare", " match"),
    ("operations?type=bench.rare", "bench.rare</a>"),
    ("operations?since=20d&until=10d", "Pages"),
    ("workflows", "bench.large</a>"),
    ("dead-letters", "Retry"),
    ("queues", "queue-19"),
    ("queues/queue-7", "Throughput"),
    ("workers", "No worker"),
    ("services", "default/bench/jobs/run"),
    ("services?status=failed", "other/other/things/get"),
    ("find?q=queue", "queue-19"),
];

struct Visitor<'a> {
    origin: &'a str,
    agent: Agent,
    /// The longest that any answer has taken.
    slowest: Duration,
}

impl Visitor<'_> {
    fn get(&mut self, path: &str) -> Result<(String, Duration)> {
        let start = Instant::now();
        let answer = self.agent.get(format!("{}/{path}", self.origin)).call();
        let page = answer.with_context(|| path.to_owned())?.body_mut().read_to_string()?;
        self.slowest = self.slowest.max(start.elapsed());
        Ok((page, start.elapsed()))
    }

    /// How long the first visitor waits for the backlog to have been counted.
    fn count(&mut self, waiting: usize) -> Result<Duration> {
        let start = Instant::now();
        loop {
            let page = self.get("overview")?.0.to_lowercase();
            if !page.contains("counting…") {
                let figure = format!("backlog</span><strong>{waiting}<");
                ensure!(page.replace(',', "").contains(&figure), "the backlog is miscounted");
                return Ok(start.elapsed());
            }
            sleep(Duration::from_millis(200));
        }
    }

    /// How long it takes to follow a search through every operation, as the page's script does.
    fn search(&mut self) -> Result<Duration> {
        let (start, mut found) = (Instant::now(), 0);
        let mut next = Some(String::from("operations?type=bench.rare"));
        while let Some(path) = next {
            let (page, _) = self.get(&path)?;
            found += page.matches("bench.rare</a>").count();
            next = link(&page, "\" rel=\"next\"");
        }
        ensure!(found == 2, "the search found {found} operations, and there are 2");
        Ok(start.elapsed())
    }
}

/// The target of the link that `after` follows.
fn link(page: &str, after: &str) -> Option<String> {
    Some(page.split_once(after)?.0.rsplit_once('"')?.1.replace("&amp;", "&"))
}

pub fn measure(origin: &str, run: OperationId, waiting: usize) -> Result<Value> {
    let agent = Agent::config_builder().proxy(None).build().new_agent();
    let mut visitor = Visitor { origin, agent, slowest: Duration::ZERO };
    let count = visitor.count(waiting)?;
    eprintln!("{:>10.1?}  overview, while it was first counted", visitor.slowest);

    let mut pages: Vec<_> = PAGES.iter().map(|(path, text)| (String::from(*path), *text)).collect();
    pages.push((format!("operations/{run}"), "the last 200 of"));
    for (list, name, text) in [
        ("operations?state=dead_lettered", "\">bench.job</a>", "Attempts"),
        ("services", "\">other/other/things/get</a>", "bench.large"),
    ] {
        pages.push((link(&visitor.get(list)?.0, name).context(list)?, text));
    }
    for (path, text) in pages {
        let mut slowest = Duration::ZERO;
        for _ in 0..ROUNDS {
            let (page, took) = visitor.get(&path)?;
            ensure!(page.contains(text), "{path} does not say {text:?}");
            slowest = slowest.max(took);
        }
        eprintln!("{slowest:>10.1?}  {path}");
    }
    let search = visitor.search()?;
    Ok(json!({
        "slowest_ms": visitor.slowest.as_secs_f64() * 1000.0,
        "count_seconds": count.as_secs_f64(),
        "search_seconds": search.as_secs_f64(),
    }))
}
