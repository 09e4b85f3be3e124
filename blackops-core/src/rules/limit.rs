//! Limits on concurrency, rate and order.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::duration::MAX_DURATION;
use crate::error::{Fallible, RuntimeError};

/// A limit that holds across every worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Limit {
    #[serde(skip_serializing_if = "Option::is_none")]
    concurrency: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate: Option<Rate>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Rate {
    count: u32,
    period_ms: u64,
}

impl Limit {
    /// No limit at all.
    pub fn none() -> Self {
        Self::default()
    }

    /// At most this many attempts run at once.
    pub fn concurrency(self, concurrency: u32) -> Self {
        Self { concurrency: Some(concurrency), ..self }
    }

    /// At most `count` attempts start within any `period`.
    pub fn rate(self, count: u32, period: Duration) -> Self {
        let period_ms = period.min(MAX_DURATION).as_millis() as u64;
        Self { rate: Some(Rate { count, period_ms }), ..self }
    }

    /// One operation at a time, in the order in which they fell due. None starts until the one
    /// before it has ended, however many retries that takes.
    pub fn ordered(self) -> Self {
        Self { ordered: true, ..self }
    }

    pub(crate) fn check(self) -> Fallible<Self> {
        let problem = match (self.concurrency, self.rate) {
            (Some(0), _) => "a concurrency limit is at least 1; to run nothing, pause the queue",
            (Some(2..), _) if self.ordered => {
                "an ordered limit runs one at a time; leave out its concurrency"
            }
            (_, Some(rate)) if rate.count == 0 || rate.period_ms == 0 => {
                "a rate needs a count and a period above zero"
            }
            _ => return Ok(self),
        };
        Err(RuntimeError::Input(problem.into()))
    }

    pub(crate) fn bounds_concurrency(&self) -> bool {
        self.ordered || self.concurrency.is_some()
    }

    /// How many more may hold a slot, beside the `held` that do.
    pub(crate) fn free_slots(&self, held: usize) -> usize {
        let slots = if self.ordered { Some(1) } else { self.concurrency };
        slots.map_or(usize::MAX, |slots| (slots as usize).saturating_sub(held))
    }

    /// The most that the rate lets start together.
    pub(crate) fn burst(&self) -> usize {
        self.rate.map_or(usize::MAX, |rate| rate.count as usize)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = |rate: Rate| {
            format!(
                "rate {}/{}",
                rate.count,
                humantime::format_duration(Duration::from_millis(rate.period_ms))
            )
        };
        let parts = [
            self.ordered.then(|| "ordered".to_owned()),
            self.concurrency.map(|concurrency| format!("concurrency {concurrency}")),
            self.rate.map(rate),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { f.write_str("none") } else { f.write_str(&parts.join(", ")) }
    }
}

/// The limit on all the operations that share a key. It is stored with each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gate {
    /// A hash, so the key itself is not stored a second time.
    pub id: i64,
    pub limit: Limit,
}

/// Recent starts, oldest first: microseconds since the epoch, and how many.
///
/// A token bucket would let twice the count through in one period. This never does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Starts(Vec<(i64, u32)>);

impl Starts {
    /// Starts this close together are kept as one, at the later time, which errs on the slow side.
    const SLICES: i64 = 32;

    /// How many may start at `now`.
    pub(crate) fn room(&mut self, limit: &Limit, now: DateTime<Utc>) -> usize {
        let period = Self::period(limit);
        self.0.retain(|(at, _)| at + period > now.timestamp_micros());
        limit.burst().saturating_sub(self.0.iter().map(|(_, count)| *count as usize).sum())
    }

    /// When there will be room for `wanted`, if there is not already.
    pub(crate) fn room_at(&self, limit: &Limit, wanted: usize) -> Option<DateTime<Utc>> {
        let mut allowed = limit.burst().saturating_sub(wanted);
        let in_the_way = self.0.iter().rev().find(|(_, count)| {
            let fits = allowed.checked_sub(*count as usize);
            allowed = fits.unwrap_or(0);
            fits.is_none()
        });
        DateTime::from_timestamp_micros(in_the_way?.0 + Self::period(limit))
    }

    pub(crate) fn record(&mut self, limit: &Limit, now: DateTime<Utc>, count: usize) {
        if count == 0 || limit.rate.is_none() {
            return;
        }
        let (slice, now) = ((Self::period(limit) / Self::SLICES).max(1), now.timestamp_micros());
        match self.0.last_mut() {
            Some((at, sum)) if *at / slice >= now / slice => {
                (*at, *sum) = (now.max(*at), *sum + count as u32)
            }
            _ => self.0.push((now, count as u32)),
        }
    }

    /// When the last of them stops mattering.
    pub(crate) fn until(&self, limit: &Limit) -> Option<DateTime<Utc>> {
        self.room_at(limit, limit.burst())
    }

    fn period(limit: &Limit) -> i64 {
        limit.rate.map_or(0, |rate| rate.period_ms.cast_signed().saturating_mul(1000))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_period_ever_holds_more_starts_than_the_rate() {
        let mut random = fastrand::Rng::with_seed(7);
        let limit = Limit::none().rate(10, Duration::from_secs(1));
        let (mut starts, mut log, mut now) = (Starts::default(), Vec::new(), DateTime::UNIX_EPOCH);
        while now.timestamp() < 100 {
            let count = starts.room(&limit, now).min(random.usize(0..5));
            starts.record(&limit, now, count);
            log.extend(std::iter::repeat_n(now, count));
            if let Some(at) = starts.room_at(&limit, 3) {
                assert!(starts.clone().room(&limit, at) >= 3);
                assert!(starts.clone().room(&limit, at - Duration::from_micros(1)) < 3);
            }
            now += Duration::from_millis(random.u64(1..40));
        }
        assert!(log.windows(11).all(|it| it[10] - it[0] >= chrono::TimeDelta::seconds(1)));
        assert!(log.len() > 930, "only {} of about 1,000 started", log.len());
    }
}
