//! Idempotency keys.

use std::collections::HashMap;

use uuid::Uuid;

use super::Tx;
use super::column::Row;
use super::sql::{sql, table};
use crate::error::Fallible;
use crate::hash::hash;
use crate::id::OperationId;

/// A key and the value that came with it, as hashes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key {
    pub id: Uuid,
    pub fingerprint: Uuid,
    pub operation_id: OperationId,
}

impl Key {
    pub(crate) fn id(namespace: &str, operation_type: &str, key: &str) -> Uuid {
        hash(&[namespace, operation_type, key])
    }
}

impl Tx<'_> {
    pub(crate) async fn operation_with_key(&mut self, id: Uuid) -> Fallible<Option<OperationId>> {
        let select = sql("SELECT operation_id FROM blackops.keys WHERE id = ?").bind(id);
        Ok(self.fetch(select, Row::get).await?.pop())
    }

    /// Stores those of `keys` that are new, and gives what is then stored under each. The unique
    /// index settles races: a rival's insert waits for this transaction.
    pub(crate) async fn reserve_keys(
        &mut self,
        mut keys: Vec<Key>,
    ) -> Fallible<HashMap<Uuid, Key>> {
        keys.sort_by_key(|key| key.id);
        keys.dedup_by_key(|key| key.id);
        let read = |row: &mut Row| {
            Ok(Key { id: row.get()?, fingerprint: row.get()?, operation_id: row.get()? })
        };
        let mut stored = HashMap::new();
        // Another turn is needed only if a key is purged between the two statements.
        while !keys.is_empty() {
            let rows = table(&keys)
                .column("id", |key| key.id)
                .column("fingerprint", |key| key.fingerprint)
                .column("operation_id", |key| key.operation_id);
            let insert = sql("INSERT INTO blackops.keys (id, fingerprint, operation_id) SELECT * FROM ? r
                              WHERE true ON CONFLICT DO NOTHING RETURNING id, fingerprint, operation_id");
            stored.extend(
                self.fetch(insert.table(rows), read).await?.into_iter().map(|it| (it.id, it)),
            );
            keys.retain(|key| !stored.contains_key(&key.id));

            let select =
                sql("SELECT id, fingerprint, operation_id FROM blackops.keys WHERE id IN ?");
            let select = select.list(keys.iter().map(|key| key.id));
            stored.extend(self.fetch(select, read).await?.into_iter().map(|it| (it.id, it)));
            keys.retain(|key| !stored.contains_key(&key.id));
        }
        Ok(stored)
    }

    /// Fails a statement that waits on another transaction, so that a shared batch can split up.
    pub(crate) async fn refuse_to_wait(&mut self) -> Fallible<()> {
        if !self.store.is_postgres() {
            return Ok(());
        }
        self.execute(sql("SET LOCAL lock_timeout = '100ms'")).await
    }
}
