//! Durations as people write them.

use std::time::Duration;

use crate::mistake::{Mistake, quoted};

/// The longest duration accepted anywhere, which keeps every sum of times in range.
pub const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// Reads a duration such as `30s`, `1h 30m` or `250ms`.
pub fn parse_duration(text: &str) -> Result<Duration, Mistake> {
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(Mistake::new(
            format!("the `M` in the duration {} could mean minutes or months", quoted(text)),
            "write `5m` for minutes, or `5months`",
        ));
    }
    match humantime::parse_duration(&text.to_ascii_lowercase()) {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) => Err(Mistake::new(
            format!("the duration {} is too long", quoted(text)),
            "write at most 100 years",
        )),
        Err(_) => Err(Mistake::new(
            format!("invalid duration {}", quoted(text)),
            "write a number and a unit, such as `250ms`, `30s`, `5m`, `2h` or `7d`",
        )),
    }
}

/// Reads a rate such as `10/s` or `100/5m`: a count, and the period that it may not be passed in.
pub fn parse_rate(text: &str) -> Result<(u32, Duration), Mistake> {
    let rate = text.split_once('/').and_then(|(count, period)| {
        let period = period.trim();
        let one = if period.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
        Some((count.trim().parse().ok()?, parse_duration(&format!("{one}{period}")).ok()?))
    });
    rate.filter(|(count, period)| *count > 0 && period.as_millis() > 0).ok_or_else(|| {
        Mistake::new(
            format!("invalid rate {}", quoted(text)),
            "write a count above zero and a period, such as `10/s` or `100/5m`",
        )
    })
}
