//! The ticks of workers and schedulers, and the health that follows from them.

use std::sync::{Arc, Weak};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::clock::{self, Clock, Reading};
use crate::runtime::Runtime;
use crate::sync::Lock;

/// A loop that has not come round for this long is stuck: the database's time limits are shorter.
const STUCK_AFTER: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Loop {
    Worker,
}

impl Loop {
    /// Its name, and how long a good tick counts for.
    fn terms(self) -> (&'static str, Duration) {
        match self {
            Self::Worker => ("worker", Duration::from_secs(30)),
        }
    }
}

/// Readings, so that a step of the host's clock changes no age.
struct Ticks {
    kind: Loop,
    last: Reading,
    last_good: Option<Reading>,
}

/// A loop counts for as long as this lives.
pub(crate) struct Pulse {
    ticks: Arc<Lock<Ticks>>,
    clock: Clock,
}

fn read(clock: &Clock) -> Reading {
    Reading::new(clock.manual().unwrap_or_else(Utc::now))
}

impl Pulse {
    pub(crate) fn start(runtime: &Runtime, kind: Loop) -> Self {
        let clock = runtime.store().clock().clone();
        let ticks = Arc::new(Lock::new(Ticks { kind, last: read(&clock), last_good: None }));
        let mut all = runtime.0.probe.pulses.0.lock();
        all.retain(|ticks| ticks.strong_count() > 0);
        all.push(Arc::downgrade(&ticks));
        Self { ticks, clock }
    }

    /// The loop has come round. That was `good` if the database did all that it was asked.
    pub(crate) fn beat(&self, good: bool) {
        let (now, mut ticks) = (read(&self.clock), self.ticks.lock());
        ticks.last = now;
        if good {
            ticks.last_good = Some(now);
        }
    }
}

#[derive(Default)]
pub(super) struct Pulses(Lock<Vec<Weak<Lock<Ticks>>>>);

impl Pulses {
    pub(super) fn health(&self, clock: &Clock) -> Health {
        let within = |tick: Reading, limit| clock.now(tick) <= tick.time + limit;
        let all = self.0.lock();
        let loops = all.iter().filter_map(Weak::upgrade).map(|ticks| {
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
    /// Nothing is stuck. A database that is down does not change this: a restart would not help.
    pub live: bool,
    /// Each worker and each scheduler.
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
    /// It has come round, well or not, within 5 minutes.
    pub live: bool,
    /// When it last did all that it had to with the database, by this host's clock.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub last_good_tick_at: Option<DateTime<Utc>>,
}
