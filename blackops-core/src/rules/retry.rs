//! How often, how soon and for how long an operation is attempted.

use std::time::Duration;

/// Stored with each operation, so that a process that does not know its type can recover it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct RetryPolicy {
    pub max_attempts: u32,
    pub backoff: Duration,
    pub max_backoff: Duration,
    pub timeout: Duration,
}

impl RetryPolicy {
    pub const DEFERRED: Self = Self {
        max_attempts: 10,
        backoff: Duration::from_secs(1),
        max_backoff: Duration::from_secs(5 * 60),
        timeout: Duration::from_secs(60 * 60),
    };

    /// Only a slot's run is resumed: nobody waits for a manual one once its process has gone.
    pub(crate) const fn inline(scheduled: bool) -> Self {
        Self { max_attempts: if scheduled { 3 } else { 1 }, ..Self::DEFERRED }
    }

    /// The wait after `attempt` has failed. `jitter`, from 0 to 1, takes up to a fifth off it.
    pub(crate) fn delay(&self, attempt: u32, jitter: f64) -> Duration {
        let factor = 2u32.saturating_pow(attempt.saturating_sub(1));
        let delay = self.backoff.saturating_mul(factor).min(self.max_backoff.max(self.backoff));
        delay.mul_f64(1.0 - jitter / 5.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_to_its_cap_and_never_overflows() {
        let seconds = |attempt, jitter| RetryPolicy::DEFERRED.delay(attempt, jitter).as_secs();
        let delays = [1, 2, 3, 9, 10, 31, 64, 10_000, u32::MAX].map(|it| seconds(it, 0.0));
        assert_eq!(delays, [1, 2, 4, 256, 300, 300, 300, 300, 300]);
        assert_eq!(seconds(10_000, 1.0), 240);
    }
}
