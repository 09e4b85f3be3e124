//! The ticks of workers and schedulers, and the health that follows from them.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::clock::{self, Clock, Reading};
use crate::error::Fallible;
use crate::runtime::Runtime;
use crate::scheduler::Tick;
use crate::sync::Lock;

/// A loop that has not come round for this long is stuck: the database's time limits are shorter.
const STUCK_AFTER: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Loop {
    Worker,
    Scheduler,
}

impl Loop {
    /// Its name, and how long a good tick counts for.
    fn terms(self) -> (&'static str, Duration) {
        match self {
            Self::Worker => ("worker", Duration::from_secs(30)),
            Self::Scheduler => ("scheduler", Duration::from_secs(90)),
        }
    }
}

/// Readings, so that a step of the host's clock changes no age.
struct Ticks {
    kind: Loop,
    last: Reading,
    last_good: Option<Reading>,
}

/// A loop's place in the health. One that fails or panics keeps it, until another of its kind starts.
#[derive(Clone)]
pub(crate) struct Pulse {
    ticks: Arc<Lock<Ticks>>,
    runtime: Runtime,
}

fn read(runtime: &Runtime) -> Reading {
    Reading::new(runtime.store().clock().manual().unwrap_or_else(Utc::now))
}

/// Only the list still has it.
fn has_died(ticks: &Arc<Lock<Ticks>>) -> bool {
    Arc::strong_count(ticks) == 1
}

impl Pulse {
    pub(crate) fn start(runtime: &Runtime, kind: Loop) -> Self {
        let ticks = Arc::new(Lock::new(Ticks { kind, last: read(runtime), last_good: None }));
        let mut all = runtime.0.probe.pulses.0.lock();
        all.retain(|other| !(has_died(other) && other.lock().kind == kind));
        all.push(ticks.clone());
        Self { ticks, runtime: runtime.clone() }
    }

    /// The loop has come round. That was `good` if the database did all that it was asked.
    pub(crate) fn beat(&self, good: bool) {
        let (now, mut ticks) = (read(&self.runtime), self.ticks.lock());
        ticks.last = now;
        if good {
            ticks.last_good = Some(now);
        }
    }

    pub(crate) fn tick_observer(&self) -> impl Fn(&Tick) + Send + Sync + use<> {
        let pulse = self.clone();
        move |tick| {
            pulse.runtime.0.probe.tick(tick);
            pulse.beat(tick.ok);
        }
    }

    pub(crate) fn end<T>(self, result: Fallible<T>) -> Fallible<T> {
        if result.is_ok() {
            self.runtime.0.probe.pulses.0.lock().retain(|other| !Arc::ptr_eq(other, &self.ticks));
        }
        result
    }
}

#[derive(Default)]
pub(super) struct Pulses(Lock<Vec<Arc<Lock<Ticks>>>>);

impl Pulses {
    pub(super) fn health(&self, clock: &Clock) -> Health {
        let all = self.0.lock();
        let loops = all.iter().map(|ticks| {
            let within =
                |tick: Reading, limit| !has_died(ticks) && clock.now(tick) <= tick.time + limit;
            let Ticks { kind, last, last_good } = *ticks.lock();
            let (kind, counts_for) = kind.terms();
            LoopHealth {
                kind,
                healthy: last_good.is_some_and(|tick| within(tick, counts_for)),
                live: within(last, STUCK_AFTER),
                last_good_tick_at: last_good.map(|tick| tick.time),
            }
        });
        let loops: Vec<_> = loops.collect();
        Health {
            healthy: !loops.is_empty() && loops.iter().all(|it| it.healthy),
            live: loops.iter().all(|it| it.live),
            loops,
        }
    }
}

/// How the workers and schedulers of a process are doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// Something is running, and everything that is running is healthy.
    pub healthy: bool,
    /// Nothing is stuck or has died. A database that is down does not change this: a restart would not help.
    pub live: bool,
    /// Each worker and each scheduler. A worker that shares its slots between two loops has two.
    pub loops: Vec<LoopHealth>,
}

/// How one worker or scheduler is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LoopHealth {
    /// `worker` or `scheduler`.
    pub kind: &'static str,
    /// Its last good tick was within 30 seconds, or 90 for a scheduler.
    pub healthy: bool,
    /// It has come round, well or not, within 5 minutes, and has not ended with an error.
    pub live: bool,
    /// When it last did all that it had to with the database, by this host's clock.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub last_good_tick_at: Option<DateTime<Utc>>,
}
