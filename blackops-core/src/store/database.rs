//! Where the data lives.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, PgPool, SqlitePool};

use super::url::{self, in_memory};
use crate::clock::Clock;
use crate::error::{Fallible, RuntimeError};
use crate::mistake::quoted;
use crate::name::Name;

/// How long a write waits for another process's lock on a SQLite file.
pub(super) const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) enum Address {
    Postgres(Box<PgConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

/// A sqlx pool of either store.
#[derive(Clone, Debug)]
pub enum AnyPool {
    Postgres(PgPool),
    Sqlite(SqlitePool),
}

impl From<PgPool> for AnyPool {
    fn from(pool: PgPool) -> Self {
        Self::Postgres(pool)
    }
}

impl From<SqlitePool> for AnyPool {
    fn from(pool: SqlitePool) -> Self {
        Self::Sqlite(pool)
    }
}

/// The address of a PostgreSQL or SQLite database. It prints without credentials.
#[derive(Clone)]
pub struct Database {
    pub(super) address: Address,
    pub(super) schema: String,
    /// `None` until it has been chosen, or taken from the environment.
    pub(super) namespace: Option<String>,
    pub(crate) clock: Clock,
    pub(super) notifications: bool,
    /// A pooler may give each transaction another connection to the server.
    pub(super) pooled: bool,
    /// The application's pool, which handlers' transactions come from.
    pub(super) pool: Option<AnyPool>,
}

impl Database {
    /// Reads `postgres://…`, `postgresql://…` or `sqlite:PATH`.
    ///
    /// On PostgreSQL the tables are in the schema `BLACKOPS_SCHEMA`, or else `blackops`.
    ///
    /// # Errors
    ///
    /// If the address has another form, or names a SQLite database in memory.
    pub fn from_url(url: &str) -> Result<Self, RuntimeError> {
        match url::read(url)? {
            url::Url::Postgres(options) => Self::postgres(*options),
            url::Url::Sqlite(options) => Self::sqlite_file(&options),
        }
    }

    /// The database of the application's own `PgPool` or `SqlitePool`.
    ///
    /// Handlers' transactions come from that pool. For its own work BlackOps opens a few more
    /// connections with the pool's options, so that a drained pool stops no worker.
    ///
    /// # Errors
    ///
    /// If the pool is on a SQLite database in memory.
    pub fn from_pool(pool: impl Into<AnyPool>) -> Result<Self, RuntimeError> {
        let pool = pool.into();
        let database = match &pool {
            AnyPool::Postgres(pool) => Self::postgres((*pool.connect_options()).clone())?,
            AnyPool::Sqlite(pool) => Self::sqlite_file(&pool.connect_options())?,
        };
        Ok(Self { pool: Some(pool), ..database })
    }

    /// Whether to wake other hosts' workers with PostgreSQL's `NOTIFY`. Without it they find new
    /// work by polling. It is on unless `BLACKOPS_NOTIFICATIONS` is `off`.
    #[must_use]
    pub fn notifications(self, notifications: bool) -> Self {
        Self { notifications, ..self }
    }

    /// The application may have given its pool a new password since.
    pub(super) fn current_address(&self) -> Address {
        match &self.pool {
            Some(AnyPool::Postgres(pool)) => postgres_address((*pool.connect_options()).clone()),
            _ => self.address.clone(),
        }
    }

    fn sqlite_file(options: &SqliteConnectOptions) -> Fallible<Self> {
        let name = options.get_filename().to_string_lossy();
        if name.is_empty() || name.contains(":memory:") || name.starts_with("file:sqlx-in-memory") {
            return Err(in_memory());
        }
        Ok(Self::sqlite(options.get_filename()))
    }

    /// A SQLite file.
    pub fn sqlite(path: impl AsRef<Path>) -> Self {
        let options = SqliteConnectOptions::new()
            .filename(std::path::absolute(&path).as_deref().unwrap_or(path.as_ref()))
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(SQLITE_BUSY_TIMEOUT)
            .row_buffer_size(4096)
            .disable_statement_logging();
        Self::new(Address::Sqlite(Box::new(options)))
    }

    fn postgres(options: PgConnectOptions) -> Fallible<Self> {
        let database = Self::new(postgres_address(options));
        match std::env::var("BLACKOPS_SCHEMA") {
            Ok(schema) if !schema.is_empty() => database.schema(&schema),
            _ => Ok(database),
        }
    }

    fn new(address: Address) -> Self {
        let setting = std::env::var("BLACKOPS_NOTIFICATIONS").unwrap_or_default().to_lowercase();
        let notifications = !["off", "false", "no", "0"].contains(&setting.trim());
        // This is how sqlx itself is told of such a pooler, so one address serves both.
        let pooled = matches!(&address, Address::Postgres(options)
            if option(options, "statement-cache-capacity").as_deref() == Some("0"));
        Self {
            address,
            pooled,
            schema: "blackops".into(),
            namespace: None,
            clock: Clock::Database,
            notifications,
            pool: None,
        }
    }

    /// Uses another PostgreSQL schema. SQLite has none, and ignores it.
    ///
    /// # Errors
    ///
    /// If the name is not 1 to 63 ASCII letters, digits, `_` and `-`.
    pub fn schema(self, name: &str) -> Result<Self, RuntimeError> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if !(1..=63).contains(&name.len()) || !name.bytes().all(allowed) {
            return Err(RuntimeError::Configuration(format!(
                "the schema name {} must be 1 to 63 letters, digits, `_` and `-`",
                quoted(name)
            )));
        }
        Ok(Self { schema: name.into(), ..self })
    }

    /// The part of the database that a [`Client`](crate::client::Client) sees. It is otherwise
    /// `BLACKOPS_NAMESPACE`, or else `default`. An application's own namespace overrides it.
    ///
    /// # Errors
    ///
    /// If the name is not lower-case letters, digits, `_` and `-` in dot-separated parts.
    pub fn namespace(self, name: &str) -> Result<Self, RuntimeError> {
        Name::Namespace.check(name).map_err(|it| RuntimeError::Configuration(it.to_string()))?;
        Ok(Self { namespace: Some(name.into()), ..self })
    }

    /// Settles on the first that is set of `application`, its own and the environment's.
    pub(crate) fn with_default_namespace(self, application: Option<&str>) -> Fallible<Self> {
        let from_environment =
            || std::env::var("BLACKOPS_NAMESPACE").ok().filter(|it| !it.is_empty());
        match application.map(String::from).or(self.namespace.clone()).or_else(from_environment) {
            Some(name) => self.namespace(&name),
            None => Ok(self),
        }
    }

    /// Gives up durability for speed, in a store that a test throws away.
    pub(crate) fn throwaway(mut self) -> Self {
        if let Address::Sqlite(options) = &mut self.address {
            **options = options.clone().synchronous(SqliteSynchronous::Off);
        }
        self
    }
}

/// Whether the database is on this host.
pub fn is_local(database: &Database) -> bool {
    let Address::Postgres(options) = &database.address else { return true };
    let host = options.get_host().trim_matches(['[', ']']);
    let overridden = option(options, "hostaddr").is_some();
    let loopback = host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    options.get_socket().is_some()
        || !overridden && (loopback || host == "localhost" || host.starts_with('/'))
}

fn postgres_address(mut options: PgConnectOptions) -> Address {
    if options.get_application_name().is_none() {
        options = options.application_name("blackops");
    }
    // Poolers refuse this start-up parameter, and no statement here has a float.
    Address::Postgres(Box::new(options.extra_float_digits(None).disable_statement_logging()))
}

/// An option that sqlx shows only in the rebuilt address.
fn option(options: &PgConnectOptions, name: &str) -> Option<String> {
    // Rebuilding panics on some user and host names.
    let address = options.clone().username("user").socket("/").to_url_lossy();
    address.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Address::Sqlite(options) => write!(f, "SQLite {}", options.get_filename().display()),
            Address::Postgres(options) => {
                let host = options.get_socket().and_then(|path| path.to_str());
                let (host, port) = (host.unwrap_or(options.get_host()), options.get_port());
                let name = options.get_database().unwrap_or_default();
                write!(f, "PostgreSQL {host}:{port}/{name}, schema {}", self.schema)
            }
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self})")
    }
}
