//! Creating the database and keeping its schema current.

use std::time::{Duration, Instant};

use serde::Serialize;
use sqlx::{AssertSqlSafe, Connection, Executor};

use super::database::{Address, SQLITE_BUSY_TIMEOUT};
use super::pool::{Link, connect, within};
use super::sql::sql;
use super::transaction::Tx;
use super::{Database, Store, failure};
use crate::engine::{self, Compiled};
use crate::error::{Fallible, RuntimeError};
use crate::program::program;

macro_rules! scripts {
    ($($name:literal),+) => {
        &[$((
            include_str!(concat!("schema/", $name, "_postgres.sql")),
            include_str!(concat!("schema/", $name, "_sqlite.sql")),
        )),+]
    };
}

/// The scripts for PostgreSQL and SQLite. A version is an index in this list, plus one.
const MIGRATIONS: &[(&str, &str)] =
    scripts!["0001", "0002_schedules", "0003_tallies", "0004_services", "0005_searches"];

pub(crate) const LATEST: u32 = MIGRATIONS.len() as u32;

/// A database's schema version, beside the one that this binary needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SchemaVersion {
    /// 0 if the database has never been migrated, or does not exist.
    pub current: u32,
    /// The newest that this binary knows.
    pub latest: u32,
}

impl SchemaVersion {
    fn known(current: u32, database: &Database) -> Fallible<Self> {
        if current <= LATEST {
            return Ok(Self { current, latest: LATEST });
        }
        Err(RuntimeError::Configuration(format!(
            "the database ({database}) has schema version {current}, but this binary knows only \
             {LATEST}; use a binary built with a newer BlackOps"
        )))
    }
}

impl Database {
    /// Reads the schema version, and changes nothing.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached, or is newer than this binary.
    pub async fn status(&self) -> Result<SchemaVersion, RuntimeError> {
        self.visit(false).await
    }

    /// Creates the database if need be, and brings its schema up to date. It is safe to call twice,
    /// and from several processes at once. Gives the version that it found.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached or changed, or is newer than this binary.
    pub async fn migrate(&self) -> Result<SchemaVersion, RuntimeError> {
        self.visit(true).await
    }

    fn visit(&self, migrate: bool) -> Compiled<'static, Fallible<SchemaVersion>> {
        let store = Store::unchecked(self.clone());
        Box::pin(engine::run(async move {
            let version = if migrate { store.migrate().await } else { store.version().await };
            store.close().await;
            version
        }))
    }

    /// Removes the schema of a throwaway store.
    pub(crate) async fn drop_schema(self) -> Fallible<()> {
        engine::run(async move {
            let store = Store::unchecked(self);
            let mut tx = store.write().await?;
            tx.script("DROP SCHEMA blackops? CASCADE").await?;
            tx.commit().await
        })
        .await
    }
}

impl Store {
    pub(super) async fn require_current(&self) -> Fallible<()> {
        let problem = match self.version().await?.current {
            LATEST => return Ok(()),
            0 => "has not been created",
            _ => "is out of date",
        };
        let database = &self.shared.database;
        Err(RuntimeError::Configuration(format!(
            "the database ({database}) {problem}; run `{} database migrate`",
            program()
        )))
    }

    async fn version(&self) -> Fallible<SchemaVersion> {
        SchemaVersion::known(self.stored_version().await?, &self.shared.database)
    }

    /// It may be above [`LATEST`].
    pub(crate) async fn stored_version(&self) -> Fallible<u32> {
        const SELECT: &str = "SELECT coalesce(max(version), 0) FROM";
        let database = &self.shared.database;
        if matches!(&database.address, Address::Sqlite(it) if !it.get_filename().exists()) {
            return Ok(0);
        }
        let read = async {
            let (mut link, _permit) = self.pool.take(database).await?;
            let version: i32 = match &mut link {
                Link::Postgres(connection) => {
                    let text = format!("{SELECT} \"{}\".migrations", database.schema);
                    let row = connection.fetch_one(AssertSqlSafe(text));
                    sqlx::Row::try_get(&within(Duration::from_secs(4), row).await?, 0)?
                }
                Link::Sqlite(connection) => {
                    let text = AssertSqlSafe(format!("{SELECT} blackops_migrations"));
                    sqlx::query_scalar(text).fetch_one(connection).await?
                }
            };
            self.pool.put(link);
            Ok(version.unsigned_abs())
        };
        match read.await {
            Ok(version) => Ok(version),
            Err(error) if is_missing(&error) => Ok(0),
            Err(error) => Err(error.into()),
        }
    }

    async fn migrate(&self) -> Fallible<SchemaVersion> {
        let found = self.version().await?;
        if found.current == LATEST {
            return Ok(found);
        }
        create(&self.shared.database.address).await?;

        let mut tx = self.write().await?;
        let found = SchemaVersion::known(tx.lock_versions().await?, &self.shared.database)?;
        for (version, scripts) in (1u32..).zip(MIGRATIONS).skip(found.current as usize) {
            tx.script(if self.is_postgres() { scripts.0 } else { scripts.1 }).await?;
            let record = sql("INSERT INTO blackops.migrations (version) VALUES (?)");
            tx.execute(record.bind(version)).await?;
        }
        tx.commit().await?;
        Ok(found)
    }
}

impl Tx<'_> {
    async fn lock_versions(&mut self) -> Fallible<u32> {
        if self.store.is_postgres() {
            let schema = &self.store.shared.database.schema;
            self.execute(sql("SELECT pg_advisory_xact_lock(1651273579, hashtext(?))").bind(schema))
                .await?;
            // `IF NOT EXISTS` would need the right to create schemas even when it has no work.
            let existing = sql("SELECT 1 FROM pg_namespace WHERE nspname = ?").bind(schema);
            if self.fetch(existing, |_| Ok(())).await?.is_empty() {
                self.script("CREATE SCHEMA blackops?").await?;
            }
        }
        self.script("CREATE TABLE IF NOT EXISTS blackops.migrations (version integer PRIMARY KEY)")
            .await?;
        let versions = self.fetch(sql("SELECT version FROM blackops.migrations"), |row| row.get());
        Ok(versions.await?.into_iter().max().unwrap_or(0))
    }
}

const NO_DATABASE: &str = "3D000";

fn is_missing(error: &sqlx::Error) -> bool {
    let no_table =
        error.as_database_error().is_some_and(|it| it.message().starts_with("no such table"));
    no_table || [NO_DATABASE, "42P01"].contains(&failure::code(error).as_str())
}

async fn create(address: &Address) -> Fallible<()> {
    match address {
        Address::Postgres(options) => {
            if !connect(address).await.is_err_and(|error| failure::code(&error) == NO_DATABASE) {
                return Ok(());
            }
            let name =
                options.get_database().unwrap_or(options.get_username()).replace('"', "\"\"");
            let maintenance = Address::Postgres(Box::new(options.clone().database("postgres")));
            let Link::Postgres(mut connection) = connect(&maintenance).await? else {
                return Ok(());
            };
            let created =
                connection.execute(AssertSqlSafe(format!("CREATE DATABASE \"{name}\""))).await;
            let _ = connection.close().await;
            match created {
                Err(error) if !["42P04", "23505"].contains(&failure::code(&error).as_str()) => {
                    Err(error.into())
                }
                _ => Ok(()),
            }
        }
        Address::Sqlite(options) => {
            if let Some(folder) = options.get_filename().parent() {
                std::fs::create_dir_all(folder).map_err(|error| {
                    RuntimeError::Storage(format!("could not create {}: {error}", folder.display()))
                })?;
            }
            let options = options.clone().create_if_missing(true);
            let mut connection = sqlx::SqliteConnection::connect_with(&options).await?;
            // The switch upgrades a read lock, and SQLite never waits to do that.
            let start = Instant::now();
            while let Err(error) = connection.execute("PRAGMA journal_mode = WAL").await {
                let busy = failure::code(&error).parse().is_ok_and(|code: u32| code & 0xff == 5);
                if !busy || start.elapsed() > SQLITE_BUSY_TIMEOUT {
                    return Err(error.into());
                }
                tokio::time::sleep(Duration::from_millis(fastrand::u64(1..20))).await;
            }
            Ok(connection.close().await?)
        }
    }
}
