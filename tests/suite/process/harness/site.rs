//! A folder and a database, both thrown away at the end of a test.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Datelike, TimeDelta, TimeZone, Utc};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;

use super::{FIXTURE, Invocation, column, until};
use crate::support::{Store, postgres_url};

pub struct Site {
    pub store: Store,
    pub url: String,
    /// `None` leaves the choice to the application.
    pub schema: Option<String>,
    /// The statement that removes what the site has on PostgreSQL.
    clean_up: Option<String>,
    folder: TempDir,
}

impl Site {
    /// With an address at which nothing has been created yet.
    pub fn empty(store: Store) -> Self {
        let folder = TempDir::with_prefix("blackops-site-").unwrap();
        let (url, schema) = match store {
            Store::Sqlite => (format!("sqlite:{}/test.db", folder.path().display()), None),
            Store::Postgres => (postgres_url(), Some(unique_name())),
        };
        let clean_up = schema.as_ref().map(|name| format!("DROP SCHEMA IF EXISTS {name} CASCADE"));
        Self { store, url, schema, clean_up, folder }
    }

    /// Like [`empty`](Self::empty), but on PostgreSQL the database itself is yet to be created.
    pub fn with_own_database(store: Store) -> Self {
        let mut site = Self::empty(store);
        if let Some(name) = site.schema.take() {
            let (address, options) = site.url.split_once('?').unwrap_or((&site.url, ""));
            site.url = format!("{}/{name}?{options}", address.rsplit_once('/').unwrap().0);
            site.clean_up = Some(format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)"));
        }
        site
    }

    pub async fn migrated(store: Store) -> Self {
        let site = Self::empty(store);
        site.migrate().await;
        site
    }

    pub async fn migrate(&self) {
        self.fixture("database migrate").run().await.exits(0);
    }

    /// The fixture, in the site's folder and on its database. `words` is split at spaces.
    pub fn fixture(&self, words: &str) -> Invocation {
        self.binary(FIXTURE, words)
    }

    pub fn binary(&self, binary: impl AsRef<Path>, words: &str) -> Invocation {
        Invocation::new(binary.as_ref(), words, self.folder.path())
            .env("FIXTURE_FOLDER", self.folder.path())
            .env("BLACKOPS_DATABASE_URL", &self.url)
            .env("BLACKOPS_SCHEMA", self.schema.as_deref().unwrap_or_default())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Lets the handlers that wait for `gate` go on.
    pub fn open(&self, gate: &str) {
        self.write(gate, "");
    }

    /// The operation id and attempt number of every start of a handler so far.
    pub fn starts(&self) -> Vec<(String, u32)> {
        let text = std::fs::read_to_string(self.path("starts")).unwrap_or_default();
        let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        let start = |(id, attempt): (&str, &str)| (id.into(), attempt.parse().unwrap());
        lines.map(|line| start(line.split_once(' ').unwrap())).collect()
    }

    pub async fn started(&self, count: usize) -> Vec<(String, u32)> {
        until(&format!("{count} handlers start"), async || self.starts().len() >= count).await;
        self.starts()
    }

    /// Has a deferred operation accepted, and gives its id.
    pub async fn enqueue(&self, operation_type: &str, script: Value) -> String {
        let run = self.fixture("operation run --json").arg(operation_type).value(script);
        run.run().await.exits(0).operation_id()
    }

    /// The report of `operation inspect --reveal`.
    pub async fn inspect(&self, id: &str) -> Value {
        self.fixture("operation inspect --json --reveal").arg(id).run().await.ok()
    }

    pub async fn events(&self, id: &str) -> Vec<String> {
        let inspection = self.inspect(id).await;
        column(&inspection["timeline"], "event").into_iter().map(String::from).collect()
    }

    /// Places the cursor of a leap-day schedule so that its newest `slots` slots are due.
    pub async fn make_due(&self, schedule: &str, slots: usize) {
        self.set_cursor(schedule, leap_day(slots - 1) - TimeDelta::minutes(1)).await;
    }

    pub async fn set_cursor(&self, schedule: &str, time: DateTime<Utc>) {
        self.sql(&format!(
            "INSERT INTO blackops.schedule_states (schedule_name, cursor_at) VALUES ('{schedule}', '{}')
             ON CONFLICT (schedule_name, namespace) DO UPDATE SET cursor_at = excluded.cursor_at",
            time.format("%FT%T%.6fZ")
        ))
        .await;
    }

    /// Waits until no lease is in force, by the database's clock.
    pub async fn leases_expire(&self) {
        let live = format!("SELECT 1 FROM blackops.leases WHERE expires_at >= {}", self.now(0));
        until("the leases expire", async || self.sql(&live).await.is_empty()).await;
    }

    /// An SQL expression for the database's time, some seconds from now.
    pub fn now(&self, seconds: i32) -> String {
        match self.store {
            Store::Sqlite => {
                format!("strftime('%Y-%m-%dT%H:%M:%f000Z', 'now', '{seconds} seconds')")
            }
            Store::Postgres => format!("now() + interval '{seconds} seconds'"),
        }
    }

    /// Runs a statement in which `blackops.name` is one of the site's tables, on either store.
    pub async fn sql(&self, statement: &str) -> Vec<Vec<String>> {
        let statement = match (self.store, &self.schema) {
            (Store::Sqlite, _) => statement
                .replace("blackops.schedule_", "schedule_")
                .replace("blackops.", "blackops_"),
            (_, Some(schema)) => statement.replace("blackops.", &format!("{schema}.")),
            (_, None) => statement.into(),
        };
        self.exact_sql(&statement).await.unwrap()
    }

    /// Runs a statement as it is written. Every cell comes as text, and a null as `NULL`.
    pub async fn exact_sql(&self, statement: &str) -> sqlx::Result<Vec<Vec<String>>> {
        macro_rules! fetch {
            ($connection:ty) => {{
                let mut connection = <$connection>::connect(&self.url).await?;
                let rows = sqlx::raw_sql(AssertSqlSafe(statement)).fetch_all(&mut connection).await;
                connection.close().await?;
                let mut table = Vec::new();
                for row in rows? {
                    let cell = |index| row.get_unchecked::<Option<String>, usize>(index);
                    table
                        .push((0..row.len()).map(|it| cell(it).unwrap_or("NULL".into())).collect());
                }
                Ok(table)
            }};
        }
        match self.store {
            Store::Sqlite => fetch!(SqliteConnection),
            Store::Postgres => fetch!(PgConnection),
        }
    }

    /// Whether anything has been created at the site's address.
    pub async fn exists(&self) -> bool {
        let Some(schema) = &self.schema else { return self.exact_sql("SELECT 1").await.is_ok() };
        !self
            .sql(&format!("SELECT 1 FROM pg_namespace WHERE nspname = '{schema}'"))
            .await
            .is_empty()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let Some(statement) = self.clean_up.take() else { return };
        // On a thread of its own, because a runtime cannot be entered from inside another.
        let _ = std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let mut connection = PgConnection::connect(&postgres_url()).await?;
                sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
                connection.close().await
            })
        })
        .join();
    }
}

fn unique_name() -> String {
    format!("site_{:016x}", fastrand::u64(..))
}

/// The start of the latest 29 February, or of the one `back` before it.
pub fn leap_day(back: usize) -> DateTime<Utc> {
    let now = Utc::now();
    let days = (0..=now.year()).rev().map(|year| Utc.with_ymd_and_hms(year, 2, 29, 0, 0, 0));
    days.filter_map(|day| day.single()).filter(|day| *day <= now).nth(back).unwrap()
}
