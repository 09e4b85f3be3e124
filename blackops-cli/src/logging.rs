//! Logs on stderr.

use std::sync::atomic::{AtomicBool, Ordering};

use blackops_core::clock::timestamp;
use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

static JSON: AtomicBool = AtomicBool::new(false);

/// Whether every line on stderr is to be JSON.
pub(crate) fn is_json() -> bool {
    JSON.load(Ordering::Relaxed)
}

/// Takes the option, or else the variable.
pub(crate) fn choose(option: Option<Format>) -> Result<(), Failure> {
    let variable = std::env::var("BLACKOPS_LOG_FORMAT").unwrap_or_default();
    let format = match (option, variable.trim()) {
        (Some(format), _) => format,
        (None, "") => Format::Text,
        (None, word) => Format::from_str(word, true).map_err(|_| {
            Failure::Configuration("BLACKOPS_LOG_FORMAT must be `text` or `json`".into())
        })?,
    };
    if format == Format::Json && !cfg!(feature = "extras") {
        return Err(Failure::without_feature("JSON logging", "cli-extras"));
    }
    JSON.store(format == Format::Json, Ordering::Relaxed);
    Ok(())
}

/// What a command says on stderr, in the shape of a log line. No filter applies to it.
pub(crate) fn as_json(text: &str) -> String {
    let (level, message) = text.strip_prefix("error: ").map_or(("INFO", text), |it| ("ERROR", it));
    let time = timestamp(chrono::Utc::now());
    serde_json::json!({ "timestamp": time, "level": level, "message": message, "target": "blackops" })
        .to_string()
}

/// Does nothing if the application has a subscriber already.
pub(crate) fn start() {
    let asked = ["BLACKOPS_LOG", "RUST_LOG"].into_iter().find_map(|name| std::env::var(name).ok());
    let filter = asked.filter(|it| !it.is_empty()).and_then(|it| it.parse::<Targets>().ok());
    let filter = filter.unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO));
    // The driver logs SQL and parts of the address. A longer target must not bring that back.
    let no_driver = tracing_subscriber::filter::filter_fn(|it| !it.target().starts_with("sqlx"));
    let logs = tracing_subscriber::registry().with(filter).with(no_driver);
    let format =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    #[cfg(feature = "extras")]
    if is_json() {
        let _ = logs.with(format.json().flatten_event(true).with_span_list(false)).try_init();
        return;
    }
    let _ = logs.with(format).try_init();
}
