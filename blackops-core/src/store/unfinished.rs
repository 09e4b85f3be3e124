//! Pages of the operations that have not ended, wherever they wait.

use super::Tx;
use super::column::Row;
use super::operations::STATEMENT_ROWS;
use super::ready::Place;
use super::sql::sql;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::workflow::Record;

/// Where to go on reading.
#[derive(Debug)]
pub(crate) enum Source {
    /// The queue, after this place on its track.
    Track(Place),
    /// Those that are parked at a gate, after this id.
    Gates(OperationId),
    /// Those that were known when the reading began, such as the ones that were running.
    Listed(Vec<OperationId>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Unfinished {
    pub id: OperationId,
    pub lane: i64,
    /// About how much memory its value and any history take.
    pub bytes: u64,
}

impl Tx<'_> {
    pub(crate) async fn sources(&mut self) -> Fallible<Vec<Source>> {
        let leased = self.open_leases().await?.into_iter().flat_map(|lease| lease.members);
        let others =
            [Source::Listed(leased.map(|it| it.id).collect()), Source::Gates(OperationId::MIN)];
        let tracks = self.heads().await?.into_iter().map(|head| {
            Source::Track(Place { track: head.track, due_at: head.due_at, id: OperationId::MIN })
        });
        Ok(tracks.chain(others).collect())
    }

    /// Everything that `sources` have in this snapshot.
    pub(crate) async fn listed(&mut self, mut sources: Vec<Source>) -> Fallible<Source> {
        let mut all = Vec::new();
        while let Some(source) = sources.pop() {
            let (ids, rest) = self.next_ids(source, STATEMENT_ROWS).await?;
            all.extend(ids);
            sources.extend(rest);
        }
        Ok(Source::Listed(all))
    }

    async fn next_ids(
        &mut self,
        source: Source,
        limit: usize,
    ) -> Fallible<(Vec<OperationId>, Option<Source>)> {
        Ok(match source {
            Source::Track(after) => {
                let next = sql("SELECT due_at, id FROM blackops.ready
                                WHERE lane = ? AND (due_at, id) > (?, ?) ORDER BY due_at, id LIMIT ?");
                let next = next.bind(after.track).bind(after.due_at).bind(after.id).bind(limit);
                let read =
                    |row: &mut Row| Ok(Place { due_at: row.get()?, id: row.get()?, ..after });
                let places = self.fetch(next, read).await?;
                let rest = places.get(limit - 1).copied().map(Source::Track);
                (places.iter().map(|place| place.id).collect(), rest)
            }
            Source::Gates(after) => {
                let next = sql("SELECT id, state = 'parked' FROM blackops.tickets
                                WHERE id > ? ORDER BY id LIMIT ?");
                let read = |row: &mut Row| Ok((row.get()?, row.get::<bool>()?));
                let tickets = self.fetch(next.bind(after).bind(limit), read).await?;
                let rest = tickets.get(limit - 1).map(|(id, _)| Source::Gates(*id));
                (
                    tickets.into_iter().filter_map(|(id, parked)| parked.then_some(id)).collect(),
                    rest,
                )
            }
            Source::Listed(mut ids) => {
                let page = ids.split_off(ids.len().saturating_sub(limit));
                (page, (!ids.is_empty()).then_some(Source::Listed(ids)))
            }
        })
    }

    /// Up to `limit` operations of `source`, and what is left of it.
    pub(crate) async fn unfinished(
        &mut self,
        source: Source,
        limit: usize,
    ) -> Fallible<(Vec<Unfinished>, Option<Source>)> {
        let (ids, rest) = self.next_ids(source, limit).await?;
        // Neither store reads a long text to tell its length in bytes.
        let sizes = sql(
            "SELECT id, lane, octet_length(value) + (
                 SELECT coalesce(sum(octet_length(fact) + 200), 0) FROM blackops.history
                 WHERE operation_id = o.id
                   AND number >= (SELECT max(number) FROM blackops.history WHERE operation_id = o.id) / ? * ?)
             FROM blackops.operations o WHERE id IN ?",
        );
        let sizes = sizes.bind(Record::GENERATION).bind(Record::GENERATION).list(ids);
        let read =
            |row: &mut Row| Ok(Unfinished { id: row.get()?, lane: row.get()?, bytes: row.get()? });
        Ok((self.fetch(sizes, read).await?, rest))
    }
}
