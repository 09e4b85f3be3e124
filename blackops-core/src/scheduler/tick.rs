//! What a scheduler that stays running says of each minute, for metrics and health checks.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use crate::clock;
use crate::rules::skip::SkipReason;
use crate::sync::Lock;

/// One try at evaluating the schedules. It ends when all that was due has been accepted or started,
/// and does not wait for handlers. Its counts are of what happened since the tick before it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tick {
    /// By this host's clock, because the database may be what failed.
    #[serde(serialize_with = "clock::serialize")]
    pub finished_at: DateTime<Utc>,
    /// `false` if the database failed, or the configuration is wrong.
    pub ok: bool,
    /// The longest that a slot waited to be accepted or started. `None` if none was due.
    pub lateness: Option<Duration>,
    /// Occurrences that were accepted or started.
    pub admitted: u64,
    /// Occurrences that were refused or given up on, and schedules that cannot be evaluated.
    pub failed: u64,
    /// The slots that did not run.
    pub skips: Vec<Skips>,
}

/// The slots of one schedule that were skipped for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skips {
    /// The name of a declared schedule. Those made at run time count together, as `TYPE:*`.
    pub schedule: String,
    /// Why they did not run.
    pub reason: SkipReason,
    /// How many.
    pub count: u64,
}

/// The counts for the next tick, shared by runs that overlap.
#[derive(Clone, Default)]
pub(super) struct Tally(Arc<Lock<Counts>>);

#[derive(Default)]
struct Counts {
    lateness: Option<Duration>,
    admitted: u64,
    failed: u64,
    skips: BTreeMap<(String, SkipReason), u64>,
}

impl Tally {
    /// Takes the lateness of each, where that means anything.
    pub(super) fn admitted(&self, occurrences: impl Iterator<Item = Option<TimeDelta>>) {
        let mut counts = self.0.lock();
        for lateness in occurrences {
            counts.admitted += 1;
            counts.lateness = counts.lateness.max(lateness.and_then(|it| it.to_std().ok()));
        }
    }

    pub(super) fn failed(&self, count: u64) {
        self.0.lock().failed += count;
    }

    pub(super) fn skipped(&self, name: &str, reason: SkipReason, count: u64) {
        let schedule =
            name.split_once(':').map_or(name.into(), |(of_type, _)| format!("{of_type}:*"));
        *self.0.lock().skips.entry((schedule, reason)).or_default() += count;
    }

    pub(super) fn take(&self, ok: bool) -> Tick {
        let Counts { lateness, admitted, failed, skips } = std::mem::take(&mut *self.0.lock());
        let skips =
            skips.into_iter().map(|((schedule, reason), count)| Skips { schedule, reason, count });
        Tick { finished_at: Utc::now(), ok, lateness, admitted, failed, skips: skips.collect() }
    }
}

type Observe = dyn Fn(&Tick) + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct TickObserver(Vec<Arc<Observe>>);

impl TickObserver {
    pub(super) fn and(mut self, observer: impl Fn(&Tick) + Send + Sync + 'static) -> Self {
        self.0.push(Arc::new(observer));
        self
    }

    pub(super) fn tell(&self, tick: Tick) {
        let Tick { ok, admitted, failed, .. } = tick;
        tracing::debug!(target: "blackops", ok, admitted, failed, "tick");
        self.0.iter().for_each(|observer| observer(&tick));
    }
}

impl fmt::Debug for TickObserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
