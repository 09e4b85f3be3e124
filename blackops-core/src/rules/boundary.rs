//! Whether an operation's limits and circuit breaker let one more call in.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::limit::{Limit, Starts};
use crate::service::{CallOutcome, CallPolicy};

/// The recent calls to one service operation.
#[derive(Debug, Default)]
pub(crate) struct Traffic {
    pub starts: Starts,
    pub open: usize,
    /// The latest endings that the breaker counts, newest first, each with whether it was a failure.
    pub endings: Vec<(DateTime<Utc>, bool)>,
    pub trials: Starts,
}

impl Traffic {
    /// Counts the call if it is let in. A refused one uses up nothing.
    pub(crate) fn admit(
        &mut self,
        policy: &CallPolicy,
        now: DateTime<Utc>,
    ) -> Result<(), CallOutcome> {
        if self.starts.room(&policy.limit, now) == 0 {
            return Err(CallOutcome::RejectedThrottled);
        }
        if policy.limit.free_slots(self.open) == 0 {
            return Err(CallOutcome::RejectedConcurrencyLimited);
        }
        if let Some(circuit) = policy.circuit
            && let Some(last @ [(failed_at, _), ..]) = self.endings.get(..circuit.failures as usize)
            && last.iter().all(|(_, failed)| *failed)
        {
            // Half open is a rate of one, so a trial that never ends cannot keep it shut.
            let cooldown = Duration::from_millis(circuit.cooldown_ms);
            let one = Limit::none().rate(1, cooldown);
            if now < *failed_at + cooldown || self.trials.room(&one, now) == 0 {
                return Err(CallOutcome::RejectedCircuitOpen);
            }
            self.trials.record(&one, now, 1);
        }
        self.starts.record(&policy.limit, now, 1);
        self.open += 1;
        Ok(())
    }
}
