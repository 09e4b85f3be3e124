//! What every part of the suite shares.

use std::time::Duration;

use blackops::App;
use blackops::testing::TestApp;
use chrono::{DateTime, Utc};

/// Makes each `async fn name(store: Store)` a test on SQLite and another on PostgreSQL.
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                crate::support::bounded(super::$test(crate::support::Store::Sqlite)).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[cfg_attr(not(feature = "postgres"), ignore = "PostgreSQL is left out; run scripts/test")]
            async fn postgres() {
                crate::support::bounded(super::$test(crate::support::Store::Postgres)).await;
            }
        }
    )+};
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Sqlite,
    Postgres,
}

impl Store {
    pub async fn start(self, app: App) -> TestApp {
        match self {
            Self::Sqlite => TestApp::start(app).await,
            Self::Postgres => TestApp::start_on_postgres(app, &postgres_url()).await,
        }
        .unwrap()
    }
}

pub fn postgres_url() -> String {
    std::env::var("BLACKOPS_TEST_POSTGRES_URL").expect("scripts/test starts PostgreSQL")
}

/// Turns a hang into a failure.
pub async fn bounded(test: impl Future<Output = ()>) {
    tokio::time::timeout(Duration::from_secs(180), test).await.expect("the test hung");
}

pub fn time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}
