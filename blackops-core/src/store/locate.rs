//! Finds where operations that are not running wait.

use std::collections::HashMap;

use chrono::{DateTime, Utc};

use super::Tx;
use super::column::Row;
use super::gates::Stage;
use super::operations::Stored;
use super::ready::{self, Place};
use super::settle::Attempt;
use super::sql::sql;
use crate::error::Fallible;
use crate::id::OperationId;

pub(crate) enum Waiting {
    Queued(Place),
    /// At its gate.
    Parked,
}

impl Tx<'_> {
    /// The queue has no index by id: a row's key follows from its ticket, its last attempt or its
    /// receipt.
    pub(crate) async fn locate(
        &mut self,
        operations: &[&Stored],
        last: &HashMap<OperationId, Attempt>,
    ) -> Fallible<HashMap<OperationId, Waiting>> {
        let ids = || operations.iter().map(|operation| operation.id);
        let tickets = self.tickets(ids().collect()).await?;
        let first = sql("SELECT id, due_at FROM blackops.operations WHERE id IN ?");
        let first = first.list(ids().filter(|id| !last.contains_key(id)));
        let read = |row: &mut Row| Ok((row.get()?, row.get()?));
        let first: HashMap<OperationId, DateTime<Utc>> =
            self.fetch(first, read).await?.into_iter().collect();
        let (mut found, mut places) = (HashMap::new(), Vec::new());
        for &&Stored { id, lane, .. } in operations {
            let due_at = match (tickets.get(&id), last.get(&id)) {
                (Some(ticket), _) if ticket.stage == Stage::Parked => {
                    found.insert(id, Waiting::Parked);
                    continue;
                }
                (Some(ticket), _) => Some(ticket.row.place.due_at),
                (None, Some(last)) => last.retry_at,
                (None, None) => first.get(&id).copied(),
            };
            let tracks = |due_at| [lane, -lane].map(|track| Place { track, due_at, id });
            places.extend(due_at.into_iter().flat_map(tracks));
        }
        let rows = ready::at(sql("SELECT lane, due_at, id FROM blackops.ready"), places);
        let rows = self.fetch(rows, Place::read).await?;
        found.extend(rows.into_iter().map(|place| (place.id, Waiting::Queued(place))));
        Ok(found)
    }
}
