//! Times as people write them.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, Utc};

use crate::duration::parse_duration;
use crate::mistake::{Mistake, quoted};
use crate::scheduler::ScheduleTime;

const FORM: &str =
    "a date, a time and an offset, such as `2027-01-02T09:00:00Z` or `2027-01-02 18:00+09:00`";

/// A time without an offset is refused: any guess at its zone would sometimes be wrong.
pub fn parse_time(text: &str) -> Result<DateTime<Utc>, Mistake> {
    read(text.trim()).ok_or_else(|| invalid(text, format!("write {FORM}")))
}

/// A time, or a duration before `now`.
pub fn parse_moment(text: &str, now: DateTime<Utc>) -> Result<DateTime<Utc>, Mistake> {
    let ago = parse_duration(text.trim().trim_start_matches('-').trim_end_matches("ago"));
    let time = ago.ok().map(|ago| now - ago).or_else(|| read(text.trim()));
    time.ok_or_else(|| {
        invalid(text, format!("write a duration ago, such as `90m` or `7d`, or {FORM}"))
    })
}

/// A schedule has a zone, so a time that is about one needs no offset.
pub fn parse_schedule_time(text: &str) -> Result<ScheduleTime, Mistake> {
    let plain = text.trim().replacen(' ', "T", 1);
    let at = |form| NaiveDateTime::parse_from_str(&plain, form).map(ScheduleTime::Local).ok();
    let local = (at("%Y-%m-%dT%H:%M").or_else(|| at("%Y-%m-%dT%H:%M:%S%.f")))
        .or_else(|| plain.parse().ok().map(ScheduleTime::Day))
        .filter(|_| starts_with_a_year(&plain));
    read(text.trim()).map(ScheduleTime::Instant).or(local).ok_or_else(|| {
        let help = "write `2027-01-02` or `2027-01-02 09:00` for the schedule's zone, or add an \
                    offset: `2027-01-02T09:00Z`";
        invalid(text, help.into())
    })
}

/// chrono would take `02-01-27` for a day in the year 2.
fn starts_with_a_year(text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_digit).count() == 4
}

fn invalid(text: &str, help: String) -> Mistake {
    Mistake::new(format!("invalid time {}", quoted(text.trim())), help)
}

fn read(text: &str) -> Option<DateTime<Utc>> {
    let loose = || loose(text).filter(|_| starts_with_a_year(text));
    let iso_8601 = || {
        let time: jiff::Timestamp = text.parse().ok()?;
        Some(DateTime::UNIX_EPOCH + chrono::TimeDelta::microseconds(time.as_microsecond()))
    };
    let time =
        loose().or_else(|| DateTime::parse_from_rfc2822(text).ok()).map(|time| time.to_utc());
    time.or_else(iso_8601).filter(|time| (1..=9998).contains(&time.year()))
}

/// With spaces, short fields or no seconds.
fn loose(text: &str) -> Option<DateTime<FixedOffset>> {
    let text =
        text.to_ascii_uppercase().replacen(' ', "T", 1).replace("UTC", "Z").replace("GMT", "Z");
    let as_written = |form| DateTime::parse_from_str(&text, form).ok();
    let forms = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z"];
    text.parse().ok().or_else(|| forms.into_iter().find_map(as_written))
}
