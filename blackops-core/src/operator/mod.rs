//! What operators do: search, cancel, retry, control queues and purge history.

pub(crate) mod cancel;
mod headway;
mod queues;
mod retention;
mod retry;
mod search;

pub use self::headway::Headway;
pub use self::queues::QueueInfo;
pub use self::retention::{Purged, Retention};
pub use self::retry::Retried;
pub use self::search::{Filter, OperationSummary, Page};
