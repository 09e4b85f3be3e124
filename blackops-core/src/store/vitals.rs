//! What the database says of its own upkeep.

use chrono::{DateTime, Utc};

use super::column::Row;
use super::database::Address;
use super::sql::sql;
use super::{Database, Store, Tx};
use crate::error::Fallible;
use crate::word::words;

words! {
    pub(crate) enum Holder {
        Session = "session",
        Prepared = "prepared",
        Slot = "slot",
    }
}

/// Something that keeps PostgreSQL from removing the rows that were deleted after it began.
#[derive(Clone, Debug)]
pub(crate) struct Horizon {
    pub holder: Holder,
    /// A process id, a transaction id or a slot's name.
    pub name: String,
    /// `None` for a slot, and for a session of a role whose activity ours may not see.
    pub since: Option<DateTime<Utc>>,
    /// How many transactions have begun since.
    pub age: i64,
}

impl Store {
    pub(crate) fn database(&self) -> &Database {
        &self.shared.database
    }

    /// The database's time.
    pub(crate) async fn time(&self) -> Fallible<DateTime<Utc>> {
        let time = self.run(|store| async move {
            let tx = store.read().await?;
            let now = tx.now();
            tx.commit().await.map(|()| now)
        });
        time.await
    }

    /// The size of SQLite's write-ahead log. The file is never opened: closing one of SQLite's files
    /// can drop the locks that this process has on it.
    pub(crate) fn log_bytes(&self) -> Option<u64> {
        let Address::Sqlite(options) = &self.shared.database.address else { return None };
        let mut log = options.get_filename().canonicalize().ok()?.into_os_string();
        log.push("-wal");
        Some(std::fs::metadata(log).ok()?.len())
    }
}

impl Tx<'_> {
    /// PostgreSQL only. A standby's sender has no database, and holds back all of them.
    pub(crate) async fn horizons(&mut self) -> Fallible<Vec<Horizon>> {
        let horizons = sql(
            "SELECT 'session', pid::text, xact_start, greatest(age(backend_xmin), age(backend_xid))
             FROM pg_stat_activity
             WHERE coalesce(backend_xmin, backend_xid) IS NOT NULL AND pid <> pg_backend_pid()
               AND usesysid IS NOT NULL AND coalesce(datname, current_database()) = current_database()
             UNION ALL
             SELECT 'prepared', transaction::text, prepared, age(transaction)
             FROM pg_prepared_xacts WHERE database = current_database()
             UNION ALL
             SELECT 'slot', slot_name::text, NULL, age(xmin) FROM pg_replication_slots WHERE xmin IS NOT NULL",
        );
        let read = |row: &mut Row| {
            Ok(Horizon { holder: row.get()?, name: row.get()?, since: row.get()?, age: row.get()? })
        };
        self.fetch(horizons, read).await
    }

    /// When the first operation of this namespace that has ended was received, of those among the
    /// `sample` oldest and the `sample` newest in the database.
    pub(crate) async fn history_since(&mut self, sample: usize) -> Fallible<Option<DateTime<Utc>>> {
        let since = sql(
            "SELECT min(received_at) FROM (
                 SELECT * FROM (SELECT id, lane, received_at FROM blackops.operations ORDER BY id LIMIT ?) a
                 UNION ALL
                 SELECT * FROM (SELECT id, lane, received_at FROM blackops.operations ORDER BY id DESC LIMIT ?) b) o
             WHERE (SELECT namespace FROM blackops.lanes WHERE id = o.lane) = ?
               AND (SELECT 1 FROM blackops.attempts WHERE operation_id = o.id AND retry_at IS NULL) IS NOT NULL",
        );
        let since = since.bind(sample).bind(sample).bind(self.namespace());
        Ok(self.fetch(since, Row::get).await?.pop().flatten())
    }
}
