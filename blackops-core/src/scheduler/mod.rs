//! The scheduler, which turns due slots into operations.

mod admission;
mod backfill;
pub mod by_name;
mod control;
mod edit;
mod evaluate;
mod every_minute;
mod explain;
mod fate;
mod list;
mod plan;
mod repair;
mod resume;
mod run;
mod run_time;
mod tick;
mod timeline;

use std::time::Duration;

use serde::Serialize;

pub use self::backfill::{Backfill, Backfilled};
pub use self::edit::ScheduleEdit;
pub use self::explain::{Explanation, SlotReason};
pub(crate) use self::list::OVERDUE_AFTER;
pub use self::list::{OrphanedSchedule, SchedulePage, ScheduleStatus, ScheduleSummary};
pub use self::repair::Repair;
use self::run::Scope;
pub use self::run_time::{ChangeSchedule, CreateSchedule, DeleteSchedule};
pub use self::tick::{Skips, Tick};
use self::tick::{Tally, TickObserver};
pub use self::timeline::ScheduleTime;
use crate::engine;
use crate::error::Fallible;
use crate::monitor::{Loop, Pulse};
pub use crate::rules::skip::SkipReason;
use crate::runtime::Runtime;
use crate::task::{Task, Timing};

/// The settings of a scheduler that has not started yet.
#[derive(Clone, Debug)]
#[must_use = "a scheduler does nothing until it is started"]
pub struct Scheduler {
    runtime: Runtime,
    timing: Timing,
    on_tick: TickObserver,
}

impl Runtime {
    /// A scheduler for the application's schedules.
    pub fn scheduler(&self) -> Scheduler {
        Scheduler {
            runtime: self.clone(),
            timing: Timing::DEFAULT,
            on_tick: TickObserver::default(),
        }
    }

    /// Runs `work` for the schedule `name` on the engine's thread.
    async fn on_schedule<T: Send + 'static, F>(
        &self,
        name: &str,
        work: impl FnOnce(Self, String) -> F,
    ) -> Fallible<T>
    where
        F: Future<Output = Fallible<T>> + Send + 'static,
    {
        engine::run(work(self.clone(), name.into())).await
    }
}

impl Scheduler {
    /// How long after this process dies its inline work is resumed. The default is 30 seconds.
    pub fn lease(self, lease: Duration) -> Self {
        Self { timing: Timing { lease, ..self.timing }, ..self }
    }

    /// How long inline handlers may go on after a stop. The default is 8 seconds.
    pub fn grace(self, grace: Duration) -> Self {
        Self { timing: Timing { grace, ..self.timing }, ..self }
    }

    /// Has [`start`](Self::start) tell `observer` of every tick, good or bad. It is called on the
    /// engine's thread, so it must not block.
    pub fn on_tick(self, observer: impl Fn(&Tick) + Send + Sync + 'static) -> Self {
        Self { on_tick: self.on_tick.and(observer), ..self }
    }

    /// Does what [`run_once`](Self::run_once) does, now and at the start of each minute, until it is
    /// stopped. It waits out database failures, and ends early only for a configuration error.
    pub fn start(self) -> Task<()> {
        Task::start(|stop| async move {
            let (timing, pulse) =
                (self.timing.check()?, Pulse::start(&self.runtime, Loop::Scheduler));
            let on_tick = self.on_tick.and(pulse.tick_observer());
            let alive = || pulse.beat(false);
            let ended =
                every_minute::every_minute(self.runtime, timing, on_tick, alive, stop).await;
            pulse.end(ended)
        })
    }

    /// Resumes what dead processes left, evaluates every schedule once, and ends when the inline
    /// operations that this started have. Any number of runs may overlap, on any hosts.
    pub fn run_once(self) -> Task<ScheduleReport> {
        Task::start(|stop| async move {
            run::run(self.runtime, self.timing.check()?, stop, Scope::All, Tally::default(), None)
                .await
        })
    }
}

/// What one run of the scheduler did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScheduleReport {
    /// Declared schedules, due or not, and the run-time schedules that were due.
    pub evaluated: u64,
    /// Deferred acceptances and inline completions, resumed ones included.
    pub accepted: u64,
    /// Slots that a newer one had overtaken, or that were later than their schedule allows.
    pub skipped_misfire: u64,
    /// Slots that came while an earlier one had not ended.
    pub skipped_overlap: u64,
    /// Failures and rejections.
    pub failed: u64,
}
