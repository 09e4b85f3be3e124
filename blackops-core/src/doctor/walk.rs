//! Goes through unfinished operations in bounded memory and time.
//!
//! Each page is a transaction of its own, so that the walk holds back no vacuum. Lanes take turns,
//! so that one long backlog cannot hide the others.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use crate::error::Fallible;
use crate::id::OperationId;
use crate::store::Store;
use crate::store::lanes::Lane;
use crate::store::unfinished::{Source, Unfinished};

/// Every lane gets a page of this size, whatever the budget.
const FIRST_PAGE: usize = 100;

/// A batch ends with the operation that takes it past this.
const BATCH_BYTES: u64 = 16 << 20;

pub(crate) struct Walk {
    store: Store,
    lanes: HashMap<i64, Lane>,
    sources: VecDeque<Source>,
    /// How many of `sources` have not been looked at yet.
    untouched: usize,
    page: VecDeque<Unfinished>,
    page_size: usize,
    started: Instant,
    budget: Duration,
    /// Part of a page was left out.
    cut_short: bool,
}

impl Walk {
    /// Without a budget it first lists every id from one snapshot, so that it misses none that moves.
    pub(crate) async fn new(
        store: &Store,
        wanted: impl Fn(&Lane) -> bool + Send + 'static,
        page_size: usize,
        budget: Option<Duration>,
    ) -> Fallible<Self> {
        let start = store.run(|store| async move {
            let mut tx = store.read().await?;
            let lanes = tx.all_lanes().await?.into_iter().filter(wanted);
            let lanes: HashMap<_, _> = lanes.map(|lane| (lane.id, lane)).collect();
            let mut sources = tx.sources().await?;
            sources.retain(|source| match source {
                Source::Track(place) => lanes.contains_key(&place.track.abs()),
                _ => !lanes.is_empty(),
            });
            if budget.is_none() {
                sources = vec![tx.listed(sources).await?];
            }
            tx.commit().await.map(|()| (lanes, sources))
        });
        let (lanes, sources) = start.await?;
        Ok(Self {
            store: store.clone(),
            lanes,
            untouched: sources.len(),
            sources: sources.into(),
            page: VecDeque::new(),
            page_size,
            started: Instant::now(),
            budget: budget.unwrap_or(Duration::MAX),
            cut_short: false,
        })
    }

    /// The next operations, each with its type.
    pub(crate) async fn batch(&mut self) -> Fallible<Option<Vec<(OperationId, String)>>> {
        while self.page.is_empty() {
            if self.untouched == 0 && self.is_late() {
                return Ok(None);
            }
            let Some(source) = self.sources.pop_front() else { return Ok(None) };
            self.turn_page(source).await?;
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(operation) = self.page.pop_front()
        {
            bytes += operation.bytes;
            let lane = self.lanes.get(&operation.lane);
            batch.extend(lane.map(|lane| (operation.id, lane.operation_type.clone())));
        }
        if self.is_late() && !self.page.is_empty() {
            self.page.clear();
            self.cut_short = true;
        }
        Ok(Some(batch))
    }

    /// Whether the walk, once it has ended, left nothing out.
    pub(super) fn is_complete(&self) -> bool {
        self.sources.is_empty() && !self.cut_short
    }

    pub(super) fn time_left(&self) -> Duration {
        self.budget.saturating_sub(self.started.elapsed())
    }

    fn is_late(&self) -> bool {
        self.time_left().is_zero()
    }

    async fn turn_page(&mut self, source: Source) -> Fallible<()> {
        let size = if self.untouched > 0 { FIRST_PAGE } else { self.page_size };
        self.untouched = self.untouched.saturating_sub(1);
        let page = self.store.run(|store| async move {
            let mut tx = store.read().await?;
            let page = tx.unfinished(source, size).await?;
            tx.commit().await.map(|()| page)
        });
        let (page, rest) = page.await?;
        self.page.extend(page.into_iter().filter(|it| self.lanes.contains_key(&it.lane)));
        self.sources.extend(rest);
        Ok(())
    }
}
