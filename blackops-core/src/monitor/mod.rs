//! Prometheus metrics and health checks. `off.rs` stands in for this without the feature.

mod backlog;
mod http;
mod meters;
mod pulse;

use std::fmt;
use std::sync::{Arc, OnceLock};

use self::backlog::Backlog;
pub use self::http::MonitorServer;
use self::meters::Meters;
use self::pulse::Pulses;
pub use self::pulse::{Health, LoopHealth};
pub(crate) use self::pulse::{Loop, Pulse};
use crate::runtime::Runtime;

/// What the engine tells of its work. Nothing is counted until there is a [`Monitor`].
#[derive(Default)]
pub(crate) struct Probe {
    meters: OnceLock<Arc<Meters>>,
    pulses: Pulses,
    backlog: Backlog,
}

/// The metrics and the health of the workers and schedulers of one [`Runtime`].
///
/// Clones are cheap.
#[derive(Clone)]
pub struct Monitor {
    runtime: Runtime,
    meters: Arc<Meters>,
}

impl Runtime {
    /// Counting starts with the first call, so make it before a worker or a scheduler starts.
    pub fn monitor(&self) -> Monitor {
        let meters = self.0.probe.meters.get_or_init(|| Arc::new(Meters::new(self.registry())));
        Monitor { runtime: self.clone(), meters: meters.clone() }
    }
}

impl Monitor {
    /// The metrics, in the OpenMetrics text format.
    ///
    /// It waits up to 3 seconds for the database to count the queues, and otherwise gives the count
    /// before.
    pub async fn metrics(&self) -> String {
        let queues = self.runtime.0.probe.backlog.read(self.runtime.client()).await;
        self.meters.encode(&queues, &self.health())
    }

    /// When each worker and scheduler last had a good tick. It does not ask the database.
    pub fn health(&self) -> Health {
        self.runtime.0.probe.pulses.health(self.runtime.store().clock())
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}
