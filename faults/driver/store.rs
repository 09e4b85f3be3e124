//! A round's throwaway database, and plain SQL on it.

use std::path::Path;

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};
use tokio::sync::Mutex;

use crate::Fallible;
use crate::cluster::Cluster;
use crate::proxy::{Proxy, Upstream};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Postgres,
    Sqlite,
}

pub struct Store {
    /// The driver's own way in, which no network fault touches.
    pub url: String,
    upstream: Option<Upstream>,
    /// Held for the length of each fault of the database itself. `None` on SQLite.
    pub cluster: Mutex<Option<Cluster>>,
}

/// One process's way to the database.
pub struct Route {
    pub url: String,
    pub proxy: Option<Proxy>,
}

impl Store {
    pub async fn create(kind: Kind, folder: &Path) -> Fallible<Self> {
        if kind == Kind::Sqlite {
            let url = format!("sqlite:{}", folder.join("faults.db").display());
            return Ok(Self { url, upstream: None, cluster: Mutex::new(None) });
        }
        let cluster = Cluster::create(folder.join("postgres")).await?;
        let url = Proxy::start(cluster.upstream()).await?.url();
        Ok(Self { url, upstream: Some(cluster.upstream()), cluster: Mutex::new(Some(cluster)) })
    }

    pub fn kind(&self) -> Kind {
        if self.upstream.is_some() { Kind::Postgres } else { Kind::Sqlite }
    }

    pub async fn route(&self) -> Fallible<Route> {
        let Some(upstream) = self.upstream.clone() else {
            return Ok(Route { url: self.url.clone(), proxy: None });
        };
        let proxy = Proxy::start(upstream).await?;
        Ok(Route { url: proxy.url(), proxy: Some(proxy) })
    }

    pub async fn session(&self) -> sqlx::Result<Session> {
        Session::open(&self.url).await
    }

    pub async fn execute(&self, statements: &str) -> Fallible {
        self.session().await?.execute(statements).await
    }

    pub async fn count(&self, source: &str) -> Fallible<u64> {
        self.session().await?.count(source).await
    }
}

/// In its statements `blackops.name` is one of the product's tables, on either store.
pub enum Session {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl Session {
    pub async fn open(url: &str) -> sqlx::Result<Self> {
        Ok(match url.starts_with("sqlite:") {
            true => Self::Sqlite(SqliteConnection::connect(url).await?),
            false => Self::Postgres(PgConnection::connect(url).await?),
        })
    }

    /// Gives each row as text, with an empty cell for a null.
    pub async fn each<const N: usize>(
        &mut self,
        query: &str,
        mut read: impl FnMut([&str; N]) -> Fallible,
    ) -> Fallible {
        macro_rules! fetch {
            ($connection:expr, $query:expr) => {{
                let mut rows = sqlx::raw_sql(AssertSqlSafe($query)).fetch($connection);
                while let Some(row) = rows.try_next().await? {
                    let cell = |index| row.get_unchecked::<Option<&str>, usize>(index);
                    read(std::array::from_fn(|index| cell(index).unwrap_or_default()))?;
                }
            }};
        }
        match self {
            Self::Postgres(connection) => fetch!(connection, query.to_owned()),
            Self::Sqlite(connection) => {
                let query = query.replace("blackops.schedule_", "schedule_");
                fetch!(connection, query.replace("blackops.", "blackops_"));
            }
        }
        Ok(())
    }

    pub async fn execute(&mut self, statements: &str) -> Fallible {
        self.each(statements, |[]| Ok(())).await
    }

    /// `source` is a table, and any condition.
    pub async fn count(&mut self, source: &str) -> Fallible<u64> {
        let mut count = 0;
        let read = |[text]: [&str; 1]| Ok(text.parse().map(|number| count = number)?);
        self.each(&format!("SELECT count(*) FROM {source}"), read).await?;
        Ok(count)
    }
}
