//! Cron expressions, time zones, and the instants that they name together.

mod english;
mod expression;
mod field;
#[cfg(feature = "runtime")]
mod slots;
mod zone;

pub use expression::Cron;
#[cfg(feature = "runtime")]
pub use slots::{Calendar, ZONE_DATA_VERSION, floor_to_minute, local_in};
pub use zone::check_timezone;
