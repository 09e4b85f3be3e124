//! Finds where an operation that is not running waits.

use super::Tx;
use super::gates::Stage;
use super::ready::Place;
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
        id: OperationId,
        lane: i64,
        last: Option<&Attempt>,
    ) -> Fallible<Option<Waiting>> {
        let due_at = match (self.tickets(vec![id]).await?.remove(&id), last) {
            (Some(ticket), _) if ticket.stage == Stage::Parked => return Ok(Some(Waiting::Parked)),
            (Some(ticket), _) => Some(ticket.row.place.due_at),
            (None, Some(last)) => last.retry_at,
            (None, None) => self.receipt(id).await?.map(|(_, due_at)| due_at),
        };
        let Some(due_at) = due_at else { return Ok(None) };
        let row = sql("SELECT lane FROM blackops.ready WHERE lane IN ? AND due_at = ? AND id = ?");
        let tracks =
            self.fetch(row.list([lane, -lane]).bind(due_at).bind(id), |row| row.get()).await?;
        Ok(tracks.first().map(|&track| Waiting::Queued(Place { track, due_at, id })))
    }
}
