//! What the handlers saw. It is global because the queues pass state to handlers in different
//! ways, and at different costs.

use std::sync::OnceLock;
use std::time::SystemTime;

use tokio::sync::Notify;

use crate::Payload;
use crate::tally::Tally;

static PROBE: OnceLock<Probe> = OnceLock::new();

/// The whole body of a contestant's handler.
pub fn handle(payload: &Payload) {
    ran(payload.index);
}

/// Notes that the job with this index ran, here or in a helper process.
pub fn ran(index: usize) {
    let probe = PROBE.get().expect("only the harness starts a worker");
    if let Some(start) = probe.starts.get(index) {
        start.get_or_init(SystemTime::now);
    }
    if probe.tally.mark(index) {
        probe.all_ran.notify_one();
    }
}

pub(crate) struct Probe {
    pub tally: Tally,
    pub all_ran: Notify,
    starts: Vec<OnceLock<SystemTime>>,
}

impl Probe {
    /// Expects `jobs` jobs, and notes when the first `timed` of them start.
    pub fn install(jobs: usize, timed: usize) -> &'static Self {
        let starts = vec![OnceLock::new(); timed];
        let probe = Self { tally: Tally::new(jobs), all_ran: Notify::new(), starts };
        assert!(PROBE.get().is_none(), "a process runs one case");
        PROBE.get_or_init(|| probe)
    }

    pub fn start_of(&self, index: usize) -> Option<SystemTime> {
        self.starts.get(index)?.get().copied()
    }
}
