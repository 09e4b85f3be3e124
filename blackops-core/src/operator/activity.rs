//! Throughput, waits and backlog over time, and what has gone wrong and is still there.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::View;
use crate::error::Fallible;
use crate::rules::tally::{Period, Tally};

/// A figure for each step of a period, with the step's start, oldest first.
pub type Series<T> = Vec<(DateTime<Utc>, T)>;

/// The dead letters of one type and queue that nobody has retried.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeadLetters {
    pub operation_type: String,
    pub queue: String,
    pub count: u64,
    /// How many each cause has ended.
    pub causes: BTreeMap<String, u64>,
    pub latest_at: DateTime<Utc>,
}

impl View {
    /// What attempts did in one queue, or everywhere. It is up to five seconds behind.
    pub async fn activity(&self, period: Period, queue: Option<String>) -> Fallible<Series<Tally>> {
        let activity = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let tallies = tx.tallies(period, queue.as_deref()).await?;
            tx.commit().await.map(|()| tallies.into_iter().collect())
        });
        activity.await
    }

    /// How many operations were due and unclaimed at the end of each step. It counts the present
    /// backlog, so it takes time in proportion.
    ///
    /// Nobody takes samples, so it is right for times when no process ran: an operation was waiting
    /// if it had fallen due, and either waits still or was claimed later.
    pub async fn backlog(&self, period: Period, queue: Option<String>) -> Fallible<Series<u64>> {
        let backlog = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let mut lanes = tx.all_lanes().await?;
            lanes.retain(|lane| {
                lane.named_queue().is_some_and(|it| queue.as_ref().is_none_or(|only| *only == it))
            });
            let lanes: Vec<_> = lanes.iter().map(|lane| lane.id).collect();
            let waiting = tx.due_by_minute(&lanes, period.start(tx.now())).await?;
            let mut steps = tx.tallies(period, queue.as_deref()).await?;
            tx.commit().await?;

            let mut backlog = 0;
            for (minute, count) in waiting {
                backlog += count;
                steps.entry(period.floor(minute)).and_modify(|step| step.fell_due += count);
            }
            let before = |(at, step): (_, Tally)| {
                let earlier = (backlog + step.started).saturating_sub(step.fell_due);
                (at, std::mem::replace(&mut backlog, earlier))
            };
            let mut series: Vec<_> = steps.into_iter().rev().map(before).collect();
            series.reverse();
            Ok(series)
        });
        backlog.await
    }

    /// The type of some parked run. It takes time in proportion to how often runs have been parked.
    pub async fn parked_type(&self) -> Fallible<Option<String>> {
        let find = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let lanes = tx.all_lanes().await?;
            let found = tx.lane_with_parked_run(lanes.iter().map(|it| it.id).collect()).await?;
            tx.commit().await?;
            Ok(lanes.into_iter().find(|it| Some(it.id) == found).map(|it| it.operation_type))
        });
        find.await
    }

    /// The largest group first. It takes time in proportion to the dead letters.
    pub async fn dead_letters(&self) -> Fallible<Vec<DeadLetters>> {
        let count = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let counts = tx.unretried_dead_letters().await?;
            let lanes = tx.lanes(counts.iter().map(|it| it.lane)).await?;
            tx.commit().await?;

            let mut groups = BTreeMap::<_, DeadLetters>::new();
            for (lane, it) in counts.into_iter().filter_map(|it| Some((lanes.get(&it.lane)?, it))) {
                let group = groups.entry((&lane.operation_type, &lane.queue)).or_default();
                group.operation_type.clone_from(&lane.operation_type);
                group.queue.clone_from(&lane.queue);
                group.count += it.count;
                group.latest_at = group.latest_at.max(it.latest_at);
                *group.causes.entry(it.cause).or_default() += it.count;
            }
            let mut groups: Vec<_> = groups.into_values().collect();
            groups.sort_by_key(|group| Reverse(group.count));
            Ok(groups)
        });
        count.await
    }
}
