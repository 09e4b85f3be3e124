//! Cron expressions, time zones, and the instants that they name together.

mod english;
mod expression;
mod field;
#[cfg(feature = "runtime")]
mod offsets;
#[cfg(feature = "runtime")]
mod slots;
mod zone;

pub use expression::Cron;
pub use zone::check_timezone;
#[cfg(feature = "runtime")]
pub use {offsets::ZONE_DATA_VERSION, slots::Calendar};
#[cfg(feature = "runtime")]
pub(crate) use {offsets::local_in, slots::floor_to_minute};
