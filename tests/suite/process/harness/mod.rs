//! Runs real binaries on a throwaway folder and database.

mod command;
mod site;

use std::time::{Duration, Instant};

pub use self::command::{Finished, Invocation, Process};
pub use self::site::{Site, leap_day};

pub const FIXTURE: &str = env!("CARGO_BIN_EXE_fixture");
pub const TOOL: &str = env!("CARGO_BIN_EXE_tool");

/// Waits until `condition` holds. The limit is generous, because only a failure reaches it.
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// The text under `key` in each object of a JSON array.
pub fn column<'a>(rows: &'a serde_json::Value, key: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect()
}
