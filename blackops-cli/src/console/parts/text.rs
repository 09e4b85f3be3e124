//! Numbers and times as people read them.

use std::time::Duration;

use chrono::{DateTime, Utc};

/// `1,234,567`
pub(crate) fn number(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1.5M`
pub(crate) fn short_number(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..1_000_000 => format!("{}k", (count / 100) as f64 / 10.0),
        _ => format!("{}M", (count / 100_000) as f64 / 10.0),
    }
}

/// `2 workers`
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// `3m 20s`
pub(crate) fn duration(length: Duration) -> String {
    let (millis, seconds) = (length.as_millis(), length.as_secs());
    let two = |unit: u64, name: &str, part: u64, part_name: &str| match seconds % unit / part {
        0 => format!("{}{name}", seconds / unit),
        rest => format!("{}{name} {rest}{part_name}", seconds / unit),
    };
    match seconds {
        0 => format!("{millis}ms"),
        1..10 => format!("{}s", (millis / 100) as f64 / 10.0),
        10..60 => format!("{seconds}s"),
        60..3600 => two(60, "m", 1, "s"),
        3600..86_400 => two(3600, "h", 60, "m"),
        _ => two(86_400, "d", 3600, "h"),
    }
}

pub(crate) fn between(from: DateTime<Utc>, to: DateTime<Utc>) -> String {
    duration((to - from).to_std().unwrap_or_default())
}

/// `5m ago`, or `in 2h 10m`
pub(crate) fn relative(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let ahead = (time - now).num_seconds();
    let seconds = ahead.unsigned_abs();
    let rounded = Duration::from_secs(if seconds < 60 { seconds } else { seconds / 60 * 60 });
    match ahead {
        0 => "just now".into(),
        1.. => format!("in {}", duration(rounded)),
        _ => format!("{} ago", duration(rounded)),
    }
}

/// `dead lettered`
pub(crate) fn words(word: impl ToString) -> String {
    word.to_string().replace('_', " ")
}
