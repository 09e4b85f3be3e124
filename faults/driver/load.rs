//! The mixed load: a producer that tries each thing until it is acknowledged.

use std::time::Duration;

use application::effects::{self, DEBIT};
use application::entry::{Promise, now};
use application::jobs::{Act, Plain, Post, Posting, Transfer};
use application::limited::{self, Member, Narrow, Ordered, Paced, Paired};
use application::workflows::{Order, Paid};
use blackops::{Client, Deferred, Handler, RuntimeError};
use fastrand::Rng;
use futures_util::future::try_join_all;
use sqlx::Connection;
use tokio::time::sleep;

use crate::Fallible;
use crate::added::Added;
use crate::ledger::Ledger;
use crate::patience::insist;
use crate::store::Session;

/// A stretch of load is spread over about as long as a fault lasts.
const STEPS: usize = 25;
const STEP: Duration = Duration::from_millis(120);

/// What is sent beside the plain jobs.
#[derive(Clone, Copy)]
enum Parcel {
    Unruly,
    Added,
    Transfers,
    Keyed,
    InTransaction,
    Orders,
    Paired,
    Paced,
    Ordered,
    Narrow,
}

const PARCELS: [Parcel; 10] = {
    use Parcel::*;
    [Unruly, Added, Transfers, Keyed, InTransaction, Orders, Paired, Paced, Ordered, Narrow]
};

pub struct Load<'a> {
    pub client: &'a Client,
    pub url: &'a str,
    pub ledger: &'a Ledger,
}

impl Load<'_> {
    /// Has at least `count` operations acknowledged.
    pub async fn send(&self, count: usize, mut random: Rng) -> Fallible {
        let share = count.div_ceil(STEPS);
        let size = (share / 25).clamp(4, 40);
        let mut parcels = PARCELS;
        random.shuffle(&mut parcels);
        for parcel in parcels.into_iter().cycle().take(STEPS) {
            let mut jobs = vec![Act::Pass; share.saturating_sub(size)];
            // So that every worker has something under way when a fault comes.
            jobs.iter_mut().take(4).for_each(|it| *it = Act::Sleep { millis: random.u64(50..300) });
            let (plain, parcel, ()) = tokio::join!(
                self.many::<Plain>(jobs, |_| Promise::Completed),
                self.parcel(parcel, size, random.fork()),
                sleep(STEP)
            );
            plain.and(parcel)?;
        }
        Ok(())
    }

    async fn parcel(&self, parcel: Parcel, size: usize, mut random: Rng) -> Fallible {
        let (group, completed) = (random.u64(8..), |_| Promise::Completed);
        let members = |group, count| vec![Member { group }; count];
        let acts = [Act::Pass, Act::FailOnce, Act::PanicOnce, Act::Spawn];
        let acts = (0..size).map(|index| acts[index % acts.len()].clone()).collect();
        let subjects = (0..size).map(|index| format!("{group}-{index}"));
        match parcel {
            Parcel::Unruly => self.many::<Plain>(acts, completed).await,
            Parcel::Added => self.many::<Added>(acts, completed).await,
            Parcel::Transfers => self.many::<Transfer>(acts, completed).await,
            Parcel::Keyed => try_join_all(subjects.map(|key| self.keyed(key))).await.map(drop),
            Parcel::InTransaction => {
                insist("rolling back", || self.in_transaction(size, false)).await?;
                insist("committing", || self.in_transaction(size, true)).await
            }
            Parcel::Orders => {
                try_join_all(subjects.map(|id| self.order(id, random.fork()))).await.map(drop)
            }
            Parcel::Paired => {
                let group = group % 4;
                let promise = |_| Promise::Concurrent { group, most: limited::PAIRED };
                self.many::<Paired>(members(group, size), promise).await
            }
            Parcel::Narrow => {
                let values = members(4, size);
                let enqueue = || self.client.enqueue_many::<Narrow>(values.clone()).queue("narrow");
                let promise = Promise::Concurrent { group: 4, most: limited::NARROW };
                let handles = insist("enqueueing", enqueue).await?;
                handles.iter().for_each(|it| self.ledger.acknowledge(it.id(), promise.clone()));
                Ok(())
            }
            Parcel::Paced => {
                let sent_at = now();
                self.many::<Paced>(members(group, size), |_| Promise::Paced { group, sent_at })
                    .await
            }
            Parcel::Ordered => {
                let promise = |position| Promise::Ordered { group, position };
                self.many::<Ordered>(members(group, size), promise).await
            }
        }
    }

    /// A try whose reply was lost may leave a second set, which must end all the same.
    async fn many<H: Deferred + Handler<Value: Clone>>(
        &self,
        values: Vec<H::Value>,
        promise: impl Fn(usize) -> Promise,
    ) -> Fallible {
        let handles =
            insist("enqueueing", || self.client.enqueue_many::<H>(values.clone())).await?;
        for (index, handle) in handles.iter().enumerate() {
            self.ledger.acknowledge(handle.id(), promise(index));
        }
        Ok(())
    }

    /// Two rivals with one key. A second operation would show as a second effect.
    async fn keyed(&self, key: String) -> Fallible {
        let enqueue =
            || self.client.enqueue::<Post>(Posting::Grant(key.clone())).idempotency_key(&key);
        let rivals =
            tokio::try_join!(insist("enqueueing", enqueue), insist("enqueueing", enqueue))?;
        self.ledger.acknowledge(rivals.0.id(), Promise::Completed);
        self.ledger.acknowledge(rivals.1.id(), Promise::Completed);
        Ok(())
    }

    /// Writes debits, and enqueues their credits, in a transaction of the producer's own.
    async fn in_transaction(&self, size: usize, commit: bool) -> Fallible {
        let mut ids = Vec::new();
        macro_rules! transact {
            ($connection:expr, $begin:expr) => {{
                let mut tx = $connection.begin_with($begin).await?;
                for _ in 0..size {
                    // New at each try, because the last one may have committed.
                    let subject = format!("{:x}", fastrand::u128(..));
                    let debit = sqlx::query(effects::INSERT).bind(None::<&str>).bind(DEBIT);
                    debit.bind(&subject).bind(None::<i64>).execute(&mut *tx).await?;
                    let credit = self.client.enqueue::<Post>(Posting::Credit(subject));
                    ids.push(credit.within(&mut tx).await?.id());
                }
                if !commit {
                    return Ok(tx.rollback().await?);
                }
                tx.commit().await?;
            }};
        }
        match Session::open(self.url).await? {
            Session::Postgres(mut connection) => transact!(connection, "BEGIN"),
            Session::Sqlite(mut connection) => transact!(connection, "BEGIN IMMEDIATE"),
        }
        ids.into_iter().for_each(|id| self.ledger.acknowledge(id, Promise::Completed));
        Ok(())
    }

    /// Starts a workflow, and a little later pays for it or cancels it.
    async fn order(&self, key: String, mut random: Rng) -> Fallible {
        let id = insist("starting", || self.client.start::<Order>(()).id(&key)).await?.id();
        let cancel = random.u8(..5) == 0;
        self.ledger.acknowledge(id, if cancel { Promise::Cancelled } else { Promise::Completed });
        sleep(STEP.mul_f64(random.f64() * 2.0)).await;
        insist("signalling", || async {
            let sent = match cancel {
                true => self.client.cancel(id).await.map(drop),
                false => self.client.signal(id, Paid).await,
            };
            // An earlier try has got through, or the checker will say what else ended it.
            if matches!(sent, Err(RuntimeError::Ended { .. })) { Ok(()) } else { sent }
        })
        .await
    }
}
