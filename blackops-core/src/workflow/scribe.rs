//! Reads and writes history. Concurrent workflows share statements and commits.

use std::collections::{HashMap, HashSet};

use uuid::Uuid;

use super::errand::Errand;
use super::record::Record;
use crate::engine::{Clerk, Questions};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::rules::lifecycle::Report;
use crate::service::asks::{self, Asker};
use crate::store::handover::Handover;
use crate::store::mail::Letter;
use crate::store::operations::{NewOperation, chunks};
use crate::store::sharing::{Shareable, Sharing};
use crate::store::{Store, Tx};

/// What one run adds to its history, all or nothing.
///
/// Besides the lease, the numbers of the records are a fence: of two attempts that both believe
/// that the run is theirs, only one can write each.
pub(super) struct Append {
    pub lease: Uuid,
    pub id: OperationId,
    pub correlation_id: OperationId,
    pub records: Vec<(i64, Record)>,
    /// The number of the first record that its errands give.
    pub next: i64,
    pub effects: Effects,
}

/// What must happen together with some records.
#[derive(Default)]
pub(super) struct Effects {
    pub read_letters: Vec<Uuid>,
    pub children: Vec<NewOperation>,
    pub refused: Vec<(NewOperation, Report)>,
    pub errands: Vec<Errand>,
}

impl Effects {
    pub(super) fn is_empty(&self) -> bool {
        self.read_letters.is_empty()
            && self.children.is_empty()
            && self.refused.is_empty()
            && self.errands.is_empty()
    }
}

/// The records of a run from some number on, and its unread letters, oldest first.
#[derive(Default)]
pub(super) struct Loaded {
    pub records: Vec<(i64, Record)>,
    pub letters: Vec<Letter>,
}

/// Its tasks end when it is dropped.
pub(crate) struct Scribe {
    store: Store,
    appends: Sharing<Append>,
    loads: Clerk<(OperationId, i64), Loaded>,
}

impl Scribe {
    pub(crate) fn new(store: Store) -> Self {
        Self { appends: Sharing::new(store.clone(), store.clone()), store, loads: Clerk::new() }
    }

    /// Gives the records of its errands. With a step's transaction, its writes are committed too.
    pub(super) async fn append(
        &self,
        append: Append,
        handover: Option<Box<Handover>>,
    ) -> Fallible<Vec<Record>> {
        let Some(mut handover) = handover else {
            return self.appends.ask(append).await;
        };
        let commit = self.store.run(|store| async move {
            let mut tx = store.take_over(&mut handover).await?;
            let records = append.write_one(&mut tx).await?;
            let news = tx.into_news();
            store.commit_handover(*handover, news).await.map(|()| records)
        });
        Box::pin(commit).await
    }

    /// Leaves out generations before the newest.
    pub(super) async fn load(&self, id: OperationId, from: i64) -> Fallible<Loaded> {
        self.loads.ask((id, from), |loads| serve_loads(self.store.clone(), loads)).await
    }
}

impl Shareable for Append {
    /// The records of its errands.
    type Answer = Vec<Record>;

    fn size(&self) -> (usize, usize) {
        let (records, errands) = (self.records.iter(), self.effects.errands.iter());
        let sizes = records.map(|(_, record)| record.size()).chain(errands.map(Errand::size));
        sizes.fold((0, 0), |(rows, bytes), size| (rows + 1, bytes + size))
    }

    /// A single statement that has failed may have landed. Its numbers keep it from doing so twice.
    async fn begin<'s>(store: &'s Store, appends: &[&Self]) -> Fallible<Tx<'s>> {
        let simple = appends.iter().all(|append| append.effects.is_empty());
        if simple { store.write_once().await } else { store.write().await }
    }

    async fn write(tx: &mut Tx<'_>, appends: &[&Self]) -> Fallible<Vec<Fallible<Vec<Record>>>> {
        // The insert of a record checks the fence itself, but errands come before it.
        let unchecked =
            appends.iter().filter(|it| it.records.is_empty() || !it.effects.errands.is_empty());
        let live = tx.fence(unchecked.map(|it| it.lease)).await?;
        let errands = |append: &'_ Append| {
            append.effects.errands.len() * usize::from(live.contains(&append.lease))
        };
        let asks = appends.iter().flat_map(|it| {
            it.effects.errands[..errands(it)].iter().map(|errand| {
                (Asker { run: it.id, correlation_id: it.correlation_id }, &errand.ask)
            })
        });
        let asks: Vec<_> = asks.collect();
        let mut served = Box::pin(asks::serve(tx, &asks)).await?.into_iter();
        let answer = |append: &&Append| -> Vec<_> {
            let served = append.effects.errands[..errands(append)].iter().zip(&mut served);
            served.flat_map(|(errand, served)| errand.records(served)).collect()
        };
        let answered: Vec<_> = appends.iter().map(answer).collect();

        let entries = appends.iter().zip(&answered).flat_map(|(it, answered)| {
            let records = it.records.iter().map(|(number, record)| (*number, record));
            records
                .chain((it.next..).zip(answered))
                .map(|(number, record)| (it.lease, it.id, number, record))
        });
        let written: HashSet<_> = tx.append_history(entries.collect()).await?.into_iter().collect();
        let holds = |append: &Append| written.contains(&append.id) || live.contains(&append.lease);
        let fenced: Vec<_> = appends.iter().filter(|append| holds(append)).collect();

        tx.delete_letters(
            fenced.iter().flat_map(|it| it.effects.read_letters.iter().copied()).collect(),
        )
        .await?;
        let children: Vec<_> =
            fenced.iter().flat_map(|it| it.effects.children.iter().cloned()).collect();
        for chunk in chunks(&children) {
            tx.receive(chunk, &[]).await?;
        }
        for (child, report) in fenced.iter().flat_map(|it| &it.effects.refused) {
            tx.refuse(child, report.clone()).await?;
        }
        let lost =
            || RuntimeError::Storage("the lease was lost before the record was written".into());
        let answers = appends.iter().zip(answered);
        Ok(answers
            .map(|(append, records)| holds(append).then_some(records).ok_or_else(lost))
            .collect())
    }
}

async fn serve_loads(store: Store, mut receiver: Questions<(OperationId, i64), Loaded>) {
    let (mut batch, mut later) = (Vec::new(), Vec::new());
    while !batch.is_empty() || receiver.recv_many(&mut batch, 500).await > 0 {
        // A run's records come back under its id, so a second request for it waits its turn.
        let mut wanted = HashMap::new();
        later.extend(
            batch.extract_if(.., |((id, from), _)| *wanted.entry(*id).or_insert(*from) != *from),
        );
        let load = async {
            let mut tx = store.read().await?;
            let mut loaded = HashMap::<_, Loaded>::new();
            for (id, number, _, record) in
                tx.history_from(wanted.iter().map(|(id, from)| (*id, *from)).collect()).await?
            {
                loaded.entry(id).or_default().records.push((number, record));
            }
            for letter in tx.letters(wanted.keys().copied().collect()).await? {
                loaded.entry(letter.operation_id).or_default().letters.push(letter);
            }
            Fallible::Ok((loaded, tx))
        };
        let (mut loaded, tx) = match load.await {
            Ok((loaded, tx)) => (Ok(loaded), Some(tx)),
            Err(error) => (Err(error), None),
        };
        let mut answered = HashSet::new();
        for (request @ (id, _), reply) in batch.drain(..) {
            if !answered.insert(id) {
                later.push((request, reply));
                continue;
            }
            let _ = reply.send(
                loaded
                    .as_mut()
                    .map(|all| all.remove(&id).unwrap_or_default())
                    .map_err(|it| it.clone()),
            );
        }
        // Nobody need wait for the end of a read.
        if let Some(tx) = tx {
            let _ = tx.commit().await;
        }
        batch.append(&mut later);
    }
}
