//! From an expression and a zone to instants.

use std::iter;
use std::sync::Arc;

use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, TimeDelta, Timelike, Utc};
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::Cron;
use super::field::Values;
use super::offsets::{local, zone};
use crate::mistake::Mistake;
use crate::rules::policy::DstGap;

/// The last year with slots, one short of the end of `jiff`'s range.
const LAST_YEAR: i32 = 9998;

/// How many wall-clock times in a row may be skipped by clock changes before a search gives up.
/// A whole day has been skipped before (Samoa, 2011), and it has 1,440 minutes.
const MAX_SKIPPED: usize = 3000;

pub(crate) fn floor_to_minute(time: DateTime<Utc>) -> DateTime<Utc> {
    DateTime::from_timestamp(time.timestamp().div_euclid(60) * 60, 0).unwrap_or(time)
}

/// The slots of one schedule.
#[derive(Clone, Debug)]
pub struct Calendar {
    /// `cron` requires both day fields to match, so "either" takes a walk for each.
    walks: Arc<[cron::Schedule]>,
    zone: TimeZone,
    gap: DstGap,
}

impl Calendar {
    pub fn new(cron: &str, timezone: &str) -> Result<Self, Mistake> {
        let cron: Cron = cron.parse()?;
        let zone = zone(timezone)?;

        let mut day_fields = Vec::new();
        if let Some(weekdays) = cron.weekdays {
            // `cron` numbers Sunday 1.
            day_fields.push(("*".to_owned(), list(weekdays, |day| day % 7 + 1)));
        }
        match cron.days {
            Some(days) if cron.day_exists() => day_fields.push((list(days, |it| it), "*".into())),
            None if day_fields.is_empty() => day_fields.push(("*".into(), "*".into())),
            _ => {}
        }
        let [minutes, hours, months] =
            [cron.minutes, cron.hours, cron.months].map(|values| list(values, |it| it));
        let walks = day_fields
            .iter()
            .map(|(days, weekdays)| {
                format!("0 {minutes} {hours} {days} {months} {weekdays}").parse()
            })
            .collect::<Result<_, cron::error::Error>>()
            .map_err(|error| Mistake::new(error.to_string(), "simplify the expression"))?;
        Ok(Self { walks, zone, gap: DstGap::Skip })
    }

    /// The same expression and zone, with another rule for the times that clock changes skip.
    pub(crate) fn with_gap(&self, gap: DstGap) -> Self {
        Self { gap, ..self.clone() }
    }

    /// Whether the expression names this wall-clock time, whatever the zone makes of it.
    pub(crate) fn matches(&self, wall: NaiveDateTime) -> bool {
        let before = wall.checked_sub_signed(TimeDelta::seconds(1));
        self.walks.iter().any(|walk| before.and_then(|it| next_wall(walk, it)) == Some(wall))
    }

    /// Whether a slot is at exactly this instant.
    pub(crate) fn has_slot(&self, time: DateTime<Utc>) -> bool {
        let before = time.checked_sub_signed(TimeDelta::seconds(1));
        before.and_then(|it| self.after(it).next()) == Some(time)
    }

    /// The slots strictly later than `after`, in order.
    pub fn after(&self, after: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
        let mut walls = self.walls_after(after);
        let mut last = after;
        iter::from_fn(move || {
            // A start in the second pass through a repeated hour meets first passes that are over.
            let candidates = walls.by_ref().take(MAX_SKIPPED);
            last = candidates.filter_map(|wall| self.resolve(wall)).find(|slot| *slot > last)?;
            Some(last)
        })
    }

    /// The newest `count` slots in `after < slot <= until`, in order, without walking all that came
    /// before them.
    pub fn newest(
        &self,
        after: DateTime<Utc>,
        until: DateTime<Utc>,
        count: usize,
    ) -> Vec<DateTime<Utc>> {
        let mut window = TimeDelta::minutes(1);
        loop {
            let start = until.checked_sub_signed(window).map_or(after, |start| start.max(after));
            let mut slots: Vec<_> = self.after(start).take_while(|slot| *slot <= until).collect();
            if slots.len() >= count || start == after {
                return slots.split_off(slots.len().saturating_sub(count));
            }
            window = window * 2;
        }
    }

    /// The first wall-clock time in `after < time <= until` that a clock change skips.
    pub fn first_skipped(
        &self,
        after: DateTime<Utc>,
        until: DateTime<Utc>,
    ) -> Option<NaiveDateTime> {
        let start = jiff::Timestamp::from_second(after.timestamp()).ok()?;
        self.zone
            .following(start)
            .map_while(|change| DateTime::from_timestamp(change.timestamp().as_second(), 0))
            .take_while(|change| *change <= until)
            .filter_map(|change| self.walls_after(change - TimeDelta::seconds(1)).next())
            .find(|wall| self.resolve(*wall).is_none())
    }

    /// The same instant on the zone's clocks.
    pub fn local(&self, time: DateTime<Utc>) -> DateTime<FixedOffset> {
        local(&self.zone, time)
    }

    fn walls_after(&self, after: DateTime<Utc>) -> impl Iterator<Item = NaiveDateTime> {
        let start = (after.year() <= LAST_YEAR).then(|| self.local(after).naive_local());
        let mut heads: Vec<_> =
            self.walks.iter().map(|walk| start.and_then(|it| next_wall(walk, it))).collect();
        let mut given = None;
        iter::from_fn(move || {
            for (head, walk) in heads.iter_mut().zip(&*self.walks).filter(|it| *it.0 == given) {
                *head = head.and_then(|wall| next_wall(walk, wall));
            }
            given = heads.iter().flatten().min().copied();
            given
        })
    }

    /// A repeated time has its first instant. A skipped one has none, or that of the clock change.
    pub(crate) fn resolve(&self, wall: NaiveDateTime) -> Option<DateTime<Utc>> {
        let civil = jiff::civil::DateTime::new(
            wall.year().try_into().ok()?,
            wall.month() as i8,
            wall.day() as i8,
            wall.hour() as i8,
            wall.minute() as i8,
            0,
            0,
        );
        let offset = match self.zone.to_ambiguous_timestamp(civil.ok()?).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Fold { before, .. } => before,
            AmbiguousOffset::Gap { .. } if self.gap == DstGap::Skip => return None,
            AmbiguousOffset::Gap { after, .. } => {
                let before_it = wall.and_utc().timestamp() - i64::from(after.seconds());
                let change =
                    self.zone.following(jiff::Timestamp::from_second(before_it).ok()?).next()?;
                return DateTime::from_timestamp(change.timestamp().as_second(), 0);
            }
        };
        Some(wall.and_utc() - TimeDelta::seconds(offset.seconds().into()))
    }
}

fn list(values: Values, renumber: impl Fn(u32) -> u32) -> String {
    values.iter().map(|value| renumber(value).to_string()).collect::<Vec<_>>().join(",")
}

/// `cron` knows the years 1970 to 2100 only, so the walk is made in a year among those that has
/// the same dates on the same weekdays.
fn next_wall(walk: &cron::Schedule, after: NaiveDateTime) -> Option<NaiveDateTime> {
    let mut from = after.with_nanosecond(0)?;
    while from.year() <= LAST_YEAR {
        let year = from.year();
        let twin = from.with_year(twin_year(year)?)?;
        match walk.after(&twin.and_utc()).next() {
            Some(wall) if wall.year() == twin.year() => return wall.naive_utc().with_year(year),
            _ => from = chrono::NaiveDate::from_ymd_opt(year + 1, 1, 1)?.into(),
        }
        // The new year's first minute is itself a candidate.
        if year < LAST_YEAR && walk.includes(from.with_year(twin_year(year + 1)?)?.and_utc()) {
            return Some(from);
        }
    }
    None
}

fn twin_year(year: i32) -> Option<i32> {
    let shape = |year| {
        chrono::NaiveDate::from_ymd_opt(year, 1, 1).map(|day| (day.weekday(), day.leap_year()))
    };
    if (1970..2100).contains(&year) {
        return Some(year);
    }
    (2000..2028).find(|twin| shape(*twin) == shape(year))
}
