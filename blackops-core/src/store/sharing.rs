//! Lets concurrent requests share one transaction.
//!
//! There is no timer: whatever arrives while one batch is being written makes up the next.

use super::operations::{STATEMENT_BYTES, STATEMENT_ROWS};
use super::{Store, Tx};
use crate::engine::{Clerk, Questions, Reply};
use crate::error::Fallible;

/// A write that can be made together with others of its kind.
pub(crate) trait Shareable: Sized + Send + Sync + 'static {
    type Answer: Send + 'static;

    /// About how many rows and bytes it adds to a statement.
    fn size(&self) -> (usize, usize);

    /// By default a batch waits for no lock, because every later request would wait with it.
    fn begin<'s>(
        store: &'s Store,
        _batch: &[&Self],
    ) -> impl Future<Output = Fallible<Tx<'s>>> + Send {
        async {
            let mut tx = store.write().await?;
            tx.refuse_to_wait().await.map(|()| tx)
        }
    }

    /// Gives an answer for each. An inner error is that request's own, and leaves `tx` sound.
    fn write(
        tx: &mut Tx<'_>,
        batch: &[&Self],
    ) -> impl Future<Output = Fallible<Vec<Fallible<Self::Answer>>>> + Send;

    fn write_one(&self, tx: &mut Tx<'_>) -> impl Future<Output = Fallible<Self::Answer>> + Send {
        async move { Self::write(tx, &[self]).await?.remove(0) }
    }
}

/// Its task ends when it is dropped.
pub(crate) struct Sharing<R: Shareable> {
    store: Store,
    /// Connections for the requests of a batch that has failed, which may wait for long.
    patient: Store,
    requests: Clerk<R, R::Answer>,
}

impl<R: Shareable> Sharing<R> {
    pub(crate) fn new(store: Store, patient: Store) -> Self {
        Self { store, patient, requests: Clerk::new() }
    }

    pub(crate) async fn ask(&self, request: R) -> Fallible<R::Answer> {
        let serve = |requests| serve(self.store.clone(), self.patient.clone(), requests);
        self.requests.ask(request, serve).await
    }
}

/// `first`, and as many of the requests behind it as one statement should carry.
pub(crate) fn gather<Q, A>(
    first: (Q, Reply<A>),
    others: &mut Questions<Q, A>,
    size: impl Fn(&Q) -> (usize, usize),
) -> Vec<(Q, Reply<A>)> {
    let (mut batch, mut rows, mut bytes) = (Vec::new(), 0, 0);
    for (request, reply) in [first].into_iter().chain(std::iter::from_fn(|| others.try_recv().ok()))
    {
        if !reply.is_closed() {
            let size = size(&request);
            (rows, bytes) = (rows + size.0, bytes + size.1);
            batch.push((request, reply));
        }
        if rows >= STATEMENT_ROWS || bytes >= STATEMENT_BYTES {
            break;
        }
    }
    batch
}

/// A caller that has given up, during an outage say, must not be surprised later. Call this after
/// the wait for a connection or for SQLite's lock.
pub(crate) fn forget_abandoned<Q, A>(batch: &mut Vec<(Q, Reply<A>)>) {
    batch.retain(|(_, reply)| !reply.is_closed());
}

fn requests<Q, A>(batch: &[(Q, Reply<A>)]) -> Vec<&Q> {
    batch.iter().map(|(request, _)| request).collect()
}

async fn serve<R: Shareable>(store: Store, patient: Store, mut queue: Questions<R, R::Answer>) {
    while let Some(first) = queue.recv().await {
        let mut batch = gather(first, &mut queue, R::size);
        let written = async {
            let mut tx = R::begin(&store, &requests(&batch)).await?;
            forget_abandoned(&mut batch);
            R::write(&mut tx, &requests(&batch)).await.map(|answers| (tx, answers))
        };
        let Ok((tx, answers)) = written.await else {
            // One request's wait, or its data, must not fail the others.
            batch.into_iter().for_each(|one| drop(tokio::spawn(serve_alone(patient.clone(), one))));
            continue;
        };
        // A commit that fails may have landed, so nothing is tried again after one.
        let committed = tx.commit().await;
        for ((_, reply), answer) in batch.into_iter().zip(answers) {
            let _ = reply.send(committed.clone().and(answer));
        }
    }
}

async fn serve_alone<R: Shareable>(store: Store, (request, mut reply): (R, Reply<R::Answer>)) {
    let write = async {
        let mut tx = store.write().await?;
        let answer = request.write_one(&mut tx).await?;
        tx.commit().await.map(|()| answer)
    };
    tokio::select! {
        biased;
        () = reply.closed() => {}
        answer = write => drop(reply.send(answer)),
    }
}
