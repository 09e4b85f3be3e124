//! What operators do: search, cancel, retry, control queues and purge history.

mod activity;
mod browse;
mod cancel;
mod headway;
mod queues;
mod resting;
mod retention;
mod retry;
mod search;
mod tree;
mod view;
mod withdrawal;

pub use self::activity::{DeadLetters, Series};
pub use self::browse::{Listed, Listing};
pub(crate) use self::cancel::Canceller;
pub use self::headway::Headway;
pub use self::queues::QueueInfo;
pub use self::resting::{Count, Pace, Resting};
pub use self::retention::{Purged, Retention, purge_watched};
pub use self::retry::{Retried, retry_watched};
pub use self::search::{Filter, OperationSummary, Page};
pub use self::tree::{Node, NodeId, Tree};
pub use self::view::View;
