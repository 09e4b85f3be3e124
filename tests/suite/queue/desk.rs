//! Handlers that do what their value says, and the test's own access to the database.

use std::collections::HashSet;

use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::{Client, Database, Error, OperationId, Result, Runtime, RuntimeError, State};
use serde::{Deserialize, Serialize};
use sqlx::pool::PoolOptions;
use sqlx::{AssertSqlSafe, PgPool, Pool, Row, SqlitePool};
use tokio::sync::watch;

use crate::process::harness::until;
use crate::support::{Store, minutes, postgres_url};

/// Declares operations that take a [`Job`] to the [`Desk`], and give its number back.
macro_rules! jobs {
    ($($(#[$($attribute:tt)*])+ struct $name:ident;)+) => {$(
        $(#[$($attribute)*])+
        struct $name(crate::queue::desk::Desk);

        impl blackops::Handler for $name {
            type Value = crate::queue::desk::Job;
            type Outcome = u32;

            async fn handle(
                &self,
                job: Self::Value,
                context: &blackops::ExecutionContext,
            ) -> blackops::Result<u32> {
                self.0.perform(job, context).await
            }
        }
    )+};
}

/// Evaluates `$body` with a sqlx pool of `$size` on a test's database, of whichever type that is.
macro_rules! with_pool {
    ($app:expr, $size:expr, |$pool:ident| $body:expr) => {
        match crate::queue::desk::Address::of($app).pool($size) {
            crate::queue::desk::EitherPool::Postgres($pool) => $body,
            crate::queue::desk::EitherPool::Sqlite($pool) => $body,
        }
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Act {
    #[default]
    Pass,
    /// Passes once the test calls [`Desk::release`].
    Hold,
    /// Returns an error once it sees that it is being cancelled.
    Watch,
    Fail,
    FailOnce,
    FailForGood,
    Reject,
    /// Snoozes for a minute, until the test calls [`Desk::release`].
    Snooze,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub tenant: String,
    pub number: u32,
    pub act: Act,
}

pub fn job(number: u32) -> Job {
    Act::Pass.job(number)
}

impl Act {
    pub fn job(self, number: u32) -> Job {
        Job { tenant: String::new(), number, act: self }
    }

    pub fn of(self, tenant: &str, number: u32) -> Job {
        Job { tenant: tenant.into(), number, act: self }
    }
}

#[derive(Clone, Default)]
pub struct Desk {
    starts: watch::Sender<Vec<u32>>,
    released: watch::Sender<HashSet<u32>>,
}

impl Desk {
    pub async fn start(store: Store, app: App) -> (TestApp, Self) {
        let desk = Self::default();
        (store.start(app.provide(desk.clone())).await, desk)
    }

    /// Another process on the same database.
    pub async fn join(&self, first: &TestApp, app: App) -> Runtime {
        app.provide(self.clone()).connect(first.database()).await.unwrap()
    }

    /// The job's number at every start of a handler so far.
    pub fn starts(&self) -> Vec<u32> {
        self.starts.borrow().clone()
    }

    pub fn sorted_starts(&self) -> Vec<u32> {
        let mut starts = self.starts();
        starts.sort_unstable();
        starts
    }

    pub async fn started(&self, count: usize) {
        until(&format!("{count} handlers start"), async || self.starts().len() >= count).await;
    }

    pub fn release(&self, number: u32) {
        self.released.send_if_modified(|released| released.insert(number));
    }

    pub async fn perform(&self, job: Job, context: &ExecutionContext) -> Result<u32> {
        self.starts.send_modify(|starts| starts.push(job.number));
        match job.act {
            Act::Hold => {
                self.released.subscribe().wait_for(|it| it.contains(&job.number)).await?;
            }
            Act::Watch => {
                context.cancelled().await;
                Err(format!("is_cancelled: {}", context.is_cancelled()))?;
            }
            Act::Fail => Err("it failed")?,
            Act::FailOnce if context.attempt() == 1 => Err("it failed once")?,
            Act::FailForGood => return Err(Error::permanent("for good")),
            Act::Reject => Err(Rejection::new(Category::Conflict, "desk.refused"))?,
            Act::Snooze if !self.released.borrow().contains(&job.number) => {
                return Err(Error::snooze(minutes(1)));
            }
            Act::Pass | Act::FailOnce | Act::Snooze => {}
        }
        Ok(job.number)
    }
}

pub async fn state(client: &Client, id: OperationId) -> State {
    client.inspect(id).await.unwrap().state
}

pub async fn reaches(client: &Client, id: OperationId, wanted: State) {
    until(&format!("{id} is {wanted}"), async || state(client, id).await == wanted).await;
}

/// How many operations are on record.
pub async fn stored(client: &Client) -> usize {
    client.search(blackops::Filter::new(), 10_000).await.unwrap().operations.len()
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, RuntimeError>, text: &str) {
    match result.map(drop) {
        Err(RuntimeError::Input(message)) if message.contains(text) => {}
        other => panic!("expected a refusal with {text:?}, got {other:?}"),
    }
}

pub enum EitherPool {
    Postgres(PgPool),
    Sqlite(SqlitePool),
}

/// Where a [`TestApp`] keeps its tables.
pub struct Address {
    pub url: String,
    pub schema: Option<String>,
}

impl Address {
    pub fn of(app: &TestApp) -> Self {
        let shown = app.database().to_string();
        match shown.strip_prefix("SQLite ") {
            Some(path) => Self { url: format!("sqlite:{path}"), schema: None },
            None => {
                Self { url: postgres_url(), schema: shown.rsplit(' ').next().map(String::from) }
            }
        }
    }

    /// Puts `database` in the test's schema. It has the real clock.
    pub fn place(&self, database: Database) -> Database {
        database.schema(self.schema.as_deref().unwrap_or("unused")).unwrap()
    }

    pub fn pool(&self, size: u32) -> EitherPool {
        fn open<B: sqlx::Database>(url: &str, size: u32) -> Pool<B> {
            PoolOptions::new().max_connections(size).connect_lazy(url).unwrap()
        }
        match self.schema {
            Some(_) => EitherPool::Postgres(open(&self.url, size)),
            None => EitherPool::Sqlite(open(&self.url, size)),
        }
    }

    /// A statement in which `blackops.name` is a table of the test, on either store.
    pub fn sql(&self, statement: &str) -> AssertSqlSafe<String> {
        let prefix = self.schema.as_ref().map_or("blackops_".into(), |it| format!("{it}."));
        AssertSqlSafe(statement.replace("blackops.", &prefix))
    }
}

pub async fn execute(app: &TestApp, statements: &str) {
    let statements = Address::of(app).sql(statements);
    with_pool!(app, 1, |pool| {
        sqlx::raw_sql(statements).execute(&pool).await.unwrap();
        pool.close().await;
    });
}

/// Counts the rows of `source`: a table, and any condition.
pub async fn count(app: &TestApp, source: &str) -> i64 {
    let query = Address::of(app).sql(&format!("SELECT count(*) FROM {source}"));
    with_pool!(app, 1, |pool| {
        let count = sqlx::raw_sql(query).fetch_one(&pool).await.unwrap().get(0);
        pool.close().await;
        count
    })
}
