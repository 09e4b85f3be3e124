//! Logs on stderr.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Does nothing if the application has a subscriber already.
pub(crate) fn start() {
    let asked = ["BLACKOPS_LOG", "RUST_LOG"].into_iter().find_map(|name| std::env::var(name).ok());
    let filter = asked.filter(|it| !it.is_empty()).and_then(|it| it.parse::<Targets>().ok());
    let filter = filter.unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO));
    // The driver logs SQL and parts of the address.
    let filter = filter.with_target("sqlx", LevelFilter::OFF);
    let format =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let _ = tracing_subscriber::registry().with(filter).with(format).try_init();
}
