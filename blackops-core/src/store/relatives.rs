//! How operations are related: by cause, and by retry.

use std::collections::HashMap;

use super::Tx;
use super::column::Row;
use super::search::Receipt;
use super::sql::sql;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::journal::Event;

impl Tx<'_> {
    pub(crate) async fn receipts(&mut self, ids: Vec<OperationId>) -> Fallible<Vec<Receipt>> {
        let receipts = sql(Receipt::SELECT).then("WHERE id IN ? ORDER BY id").list(ids);
        self.fetch(receipts, Receipt::read).await
    }

    /// The oldest of the operations that name `id` as their cause or their root.
    pub(crate) async fn descendants(
        &mut self,
        id: OperationId,
        limit: usize,
    ) -> Fallible<Vec<OperationId>> {
        let links = sql("SELECT operation_id FROM blackops.links WHERE ancestor_id = ?
                         ORDER BY operation_id LIMIT ?");
        self.fetch(links.bind(id).bind(limit), Row::get).await
    }

    /// For each of `ids` that has been retried, the operation that does its work again.
    pub(crate) async fn retries_of(
        &mut self,
        ids: Vec<OperationId>,
    ) -> Fallible<HashMap<OperationId, OperationId>> {
        let retries = sql("SELECT operation_id, related_id FROM blackops.events
                           WHERE operation_id IN ? AND event = ?");
        let retries = retries.list(ids).bind(Event::Retried);
        Ok(self.fetch(retries, |row| Ok((row.get()?, row.get()?))).await?.into_iter().collect())
    }
}
