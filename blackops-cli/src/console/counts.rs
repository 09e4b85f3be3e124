//! What the pages read that takes longer the more there is.

use blackops_core::operator::{DeadLetters, QueueInfo, Series};
use blackops_core::rules::tally::Period;
use blackops_core::scheduler::ScheduleSummary;

use super::slow::{Counted, Slow};
use super::visit::Visit;

/// There may be very many run-time schedules.
const MOST_SCHEDULES: usize = 1000;

#[derive(Default)]
pub(super) struct Counts {
    queues: Slow<(), Vec<QueueInfo>>,
    dead_letters: Slow<(), Vec<DeadLetters>>,
    schedules: Slow<(), Vec<ScheduleSummary>>,
    parked: Slow<(), Option<String>>,
    backlog: Slow<(Period, Option<String>), Series<u64>>,
}

impl Visit {
    pub(super) async fn counted_queues(&self) -> Option<Counted<Vec<QueueInfo>>> {
        let client = self.runtime().client();
        self.shared.counts.queues.get((), async move { client.queues().await }).await
    }

    pub(super) async fn dead_letters(&self) -> Option<Counted<Vec<DeadLetters>>> {
        let view = self.view();
        self.shared.counts.dead_letters.get((), async move { view.dead_letters().await }).await
    }

    /// The type of some parked run.
    pub(super) async fn parked_type(&self) -> Option<Counted<Option<String>>> {
        let view = self.view();
        self.shared.counts.parked.get((), async move { view.parked_type().await }).await
    }

    /// Every declared schedule, and the first of the others.
    pub(super) async fn schedules(&self) -> Option<Counted<Vec<ScheduleSummary>>> {
        let runtime = self.runtime().clone();
        let read = async move {
            let first = runtime.schedule_page(None, MOST_SCHEDULES).await?;
            if first.next.is_none() {
                return Ok(first.schedules);
            }
            let made = first.schedules.into_iter().filter(|schedule| !schedule.declared);
            Ok(runtime.schedules().await?.into_iter().chain(made).collect())
        };
        self.shared.counts.schedules.get((), read).await
    }

    pub(super) async fn backlog(&self, queue: Option<&str>) -> Option<Counted<Series<u64>>> {
        let (view, period, queue) = (self.view(), self.period(), queue.map(String::from));
        let key = (period, queue.clone());
        self.shared.counts.backlog.get(key, async move { view.backlog(period, queue).await }).await
    }
}
