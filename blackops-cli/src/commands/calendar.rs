//! `schedule next`, which needs neither an application nor a database.

use blackops_core::calendar::Calendar;
use blackops_core::mistake::{Mistake, quoted};
use chrono::{DateTime, Datelike, FixedOffset, Utc};
use serde_json::json;

use crate::arguments::Next;
use crate::failure::Exit;
use crate::output::{Output, seconds, table};

/// A time without an offset is refused: any guess at its zone would sometimes be wrong.
pub(crate) fn parse_time(text: &str) -> Result<DateTime<Utc>, Mistake> {
    let text = text.trim();
    let without_seconds =
        || DateTime::parse_from_str(&text.replacen(' ', "T", 1), "%Y-%m-%dT%H:%M%#z");
    let with_seconds =
        || DateTime::parse_from_str(&text.replacen(' ', "T", 1), "%Y-%m-%dT%H:%M:%S%.f%#z");
    let time = text
        .parse::<DateTime<FixedOffset>>()
        .or_else(|_| with_seconds())
        .or_else(|_| without_seconds());
    time.ok().map(|time| time.to_utc()).filter(|time| (1..=9998).contains(&time.year())).ok_or_else(|| {
        Mistake::new(
            format!("invalid time {}", quoted(text)),
            "write a date, a time and an offset, such as `2027-01-02T09:00:00Z` or `2027-01-02 18:00+09:00`",
        )
    })
}

pub(crate) fn next(output: Output, next: &Next) -> Exit {
    let calendar = Calendar::new(&next.cron, &next.timezone)?;
    let after = next.after.as_deref().map_or_else(|| Ok(Utc::now()), parse_time)?;
    let slots: Vec<_> = calendar.after(after).take(next.count as usize).collect();
    output.ok(json!({ "slots": slots.iter().copied().map(seconds).collect::<Vec<_>>() }), || {
        let local = |slot| calendar.local(slot).format("%a %Y-%m-%d %H:%M %:z").to_string();
        table(["SLOT", &next.timezone], slots.iter().map(|slot| [seconds(*slot), local(*slot)]))
    })
}
