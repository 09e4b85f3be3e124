//! What operators do: search, cancel, retry, control queues and purge history.

mod activity;
mod browse;
pub(crate) mod cancel;
mod headway;
mod queues;
mod retention;
mod retry;
mod search;
mod tree;

pub use self::activity::{DeadLetters, Series};
pub use self::browse::{Listed, Listing};
pub use self::headway::Headway;
pub use self::queues::QueueInfo;
pub use self::retention::{Purged, Retention};
pub use self::retry::Retried;
pub use self::search::{Filter, OperationSummary, Page};
pub use self::tree::{Node, NodeId, Tree};
