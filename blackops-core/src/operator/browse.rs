//! A search for someone who is waiting: it stops when its time is up, and says how far it got.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::View;
use super::search::{Filter, OperationSummary, summaries};
use crate::context::{Origin, ScheduleContext};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::service::{CallFilter, ServiceCall};
use crate::store::Tx;
use crate::store::lanes::Lane;
use crate::store::search::{Query, Receipt};

/// An operation, with what a list or a tree shows of it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub summary: OperationSummary,
    pub workflow: bool,
    pub ended_at: Option<DateTime<Utc>>,
    pub retried_as: Option<OperationId>,
    pub causation_id: Option<OperationId>,
    pub schedule: Option<ScheduleContext>,
}

#[derive(Clone, Debug)]
pub struct Listing<T> {
    /// Newest first.
    pub items: Vec<T>,
    /// The `before` that goes on from here. `None` when there is nothing more.
    pub next: Option<OperationId>,
    /// If time ran out before the page was full, how far back the search had come.
    pub stopped_at: Option<DateTime<Utc>>,
}

impl Listing<Listed> {
    /// One page of what searches from the same place have found, as far as all of them have come.
    pub fn merged(listings: impl IntoIterator<Item = Self>, limit: usize) -> Self {
        let (mut items, mut next, mut stopped_at) = (Vec::new(), None, None);
        for listing in listings {
            items.extend(listing.items);
            if listing.next > next {
                (next, stopped_at) = (listing.next, listing.stopped_at);
            }
        }
        items.retain(|it| Some(it.summary.id) >= next);
        items.sort_by_key(|it| Reverse(it.summary.id));
        if items.len() > limit {
            items.truncate(limit);
            (next, stopped_at) = (items.last().map(|it| it.summary.id), None);
        }
        Self { items, next, stopped_at }
    }
}

impl View {
    /// Like `Client::search`, but it gives what it has found once `patience` has passed.
    pub async fn browse(
        &self,
        filter: Filter,
        limit: usize,
        patience: Duration,
    ) -> Fallible<Listing<Listed>> {
        let began = Instant::now();
        let browse = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let lanes = filter.lanes(&mut tx).await?;
            let ids: Vec<_> = lanes.keys().copied().collect();
            let mut query = filter.query(&ids, limit.saturating_add(1));
            let route = tx.route(&query).await?;
            let mut found = Vec::new();
            let (next, stopped_at) = loop {
                let (receipts, end) = tx.stride(route, query).await?;
                found.extend(receipts);
                if found.len() > limit {
                    found.truncate(limit);
                    break (found.last().map(|last| last.id), None);
                }
                if end.is_none() || began.elapsed() >= patience {
                    break (end, end.and_then(made_at));
                }
                query = Query { before: end, ..query };
            };
            let mut operations = listed(&mut tx, found, &lanes).await?;
            operations.retain(|it| filter.state.is_none_or(|state| it.summary.state == state));
            tx.commit().await.map(|()| Listing { items: operations, next, stopped_at })
        });
        browse.await
    }

    /// The same for `Client::service_calls`, except that it ends no overdue call.
    pub async fn browse_calls(
        &self,
        mut filter: CallFilter,
        limit: usize,
        patience: Duration,
    ) -> Fallible<Listing<ServiceCall>> {
        let (began, mut items) = (Instant::now(), Vec::new());
        loop {
            let end = self.store().run(|store| async move {
                let mut tx = store.read().await?;
                let end = tx.call_stride(&filter).await?;
                tx.commit().await.map(|()| end)
            });
            let from = end.await?;
            let page =
                self.0.stored_calls(CallFilter { from, ..filter }, limit - items.len()).await?;
            items.extend(page.calls);
            let end = from.map(|id| id.0);
            if page.next.is_some() || items.len() == limit {
                return Ok(Listing {
                    items,
                    next: page.next.map(|id| id.0).or(end),
                    stopped_at: None,
                });
            }
            if end.is_none() || began.elapsed() >= patience {
                return Ok(Listing { items, next: end, stopped_at: end.and_then(made_at) });
            }
            filter.before = from;
        }
    }
}

fn made_at(id: OperationId) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp_millis((id.0.as_u128() >> 80) as i64)
}

/// Those of `receipts` that are in `lanes`.
pub(super) async fn listed(
    tx: &mut Tx<'_>,
    receipts: Vec<Receipt>,
    lanes: &HashMap<i64, Lane>,
) -> Fallible<Vec<Listed>> {
    let retries = tx.retries_of(receipts.iter().map(|it| it.id).collect()).await?;
    let list = |(summary, receipt, ended_at): (OperationSummary, Receipt, _)| {
        let origin = Origin::decode(receipt.origin.as_deref()).unwrap_or_default();
        Listed {
            workflow: lanes.get(&receipt.lane).is_some_and(|lane| lane.workflow),
            retried_as: retries.get(&receipt.id).copied(),
            causation_id: origin.causation_id,
            schedule: origin.schedule,
            summary,
            ended_at,
        }
    };
    Ok(summaries(tx, receipts, lanes).await?.into_iter().map(list).collect())
}
