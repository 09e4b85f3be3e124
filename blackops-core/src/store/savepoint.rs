//! Our statements inside the application's transaction.

use sqlx::{Connection as _, Postgres, Sqlite, Transaction};

use super::wake::News;
use super::{Connection, Store, Tx};
use crate::error::Fallible;

/// Keeps several statements whole, should the application go on after an error. Dropping it undoes
/// them.
pub(crate) enum Savepoint<'c> {
    Postgres(Transaction<'c, Postgres>),
    Sqlite(Transaction<'c, Sqlite>),
}

impl<'c> Savepoint<'c> {
    pub(crate) async fn begin(connection: Connection<'c>) -> Fallible<Self> {
        Ok(match connection {
            Connection::Postgres(connection) => Self::Postgres(connection.begin().await?),
            Connection::Sqlite(connection) => Self::Sqlite(connection.begin().await?),
        })
    }

    pub(crate) fn tx<'s>(&'s mut self, store: &'s Store) -> Fallible<Tx<'s>> {
        store.borrow(match self {
            Self::Postgres(savepoint) => Connection::Postgres(savepoint),
            Self::Sqlite(savepoint) => Connection::Sqlite(savepoint),
        })
    }

    /// Leaves what was written for the application to commit.
    pub(crate) async fn keep(self, store: &Store, news: &News) -> Fallible<()> {
        match self {
            Self::Postgres(savepoint) => savepoint.commit().await?,
            Self::Sqlite(savepoint) => savepoint.commit().await?,
        }
        store.announce_soon(news);
        Ok(())
    }
}
