//! The settings that the cases of DBOS share.

use dbos::{Config, DBOS};

/// Each step is a commit of its own, so it needs many connections for commits to share a flush.
const CONNECTIONS: u32 = 64;

pub fn instance(url: &str) -> DBOS {
    DBOS::new(Config {
        app_version: Some("1".into()),
        max_connections: CONNECTIONS,
        ..Config::new("bench", url)
    })
}
