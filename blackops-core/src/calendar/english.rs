//! A cron expression in plain English.

use super::Cron;
use super::field::Values;

const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// The most times of day that are spelt out one by one.
const MAX_TIMES: usize = 6;

impl Cron {
    /// Such as "at 09:00 on Monday to Friday". It goes by the values, not by how they were written.
    pub fn describe(&self) -> String {
        let (times, is_listed) = self.times();
        match self.dates() {
            Some(dates) => format!("{times} {dates}"),
            None if is_listed => format!("{times} every day"),
            None => times,
        }
    }

    /// Also says whether they are a list of times of day.
    fn times(&self) -> (String, bool) {
        let (minutes, hours) = (all(self.minutes), all(self.hours));
        if minutes.len() * hours.len() <= MAX_TIMES && hours.len() < 24 {
            let times =
                hours.iter().flat_map(|h| minutes.iter().map(move |m| format!("{h:02}:{m:02}")));
            return (format!("at {}", and(times.collect())), true);
        }
        let (first, last) = (minutes[0], minutes[minutes.len() - 1]);
        let spans = || {
            let span = |(a, b): (u32, u32)| format!("from {a:02}:{first:02} to {b:02}:{last:02}");
            and(runs(&hours).into_iter().map(span).collect())
        };
        let at =
            format!("at {} {}", plural("minute", &minutes), ranges(&minutes, |it| it.to_string()));
        let text = match (period(&minutes, 60), period(&hours, 24)) {
            (Some(1), Some(1)) => "every minute".into(),
            (Some(1), _) => format!("every minute {}", spans()),
            (Some(step), Some(1)) => format!("every {step} minutes"),
            (Some(step), _) => format!("every {step} minutes {}", spans()),
            (None, Some(1)) if minutes == [0] => "every hour".into(),
            (None, Some(step)) if minutes == [0] => format!("every {step} hours from midnight"),
            (None, Some(1)) => format!("{at} of every hour"),
            (None, _) if minutes.len() == 1 && runs(&hours).iter().all(|(a, b)| a < b) => {
                format!("every hour {}", spans())
            }
            (None, _) => {
                format!(
                    "{at} of {} {}",
                    plural("hour", &hours),
                    ranges(&hours, |it| it.to_string())
                )
            }
        };
        (text, false)
    }

    /// `None` for every day of the year.
    fn dates(&self) -> Option<String> {
        let months = Some(all(self.months)).filter(|months| months.len() < 12);
        let months = months.map(|it| ranges(&it, |month| MONTHS[month as usize - 1].into()));
        let days = self.days.filter(|_| self.day_exists()).map(all);
        let weekdays = self.weekdays.map(|weekdays| {
            let mut from_monday: Vec<_> = weekdays.iter().map(|day| (day + 6) % 7).collect();
            from_monday.sort_unstable();
            from_monday.dedup();
            from_monday
        });
        // Either field may match, so one that has every value leaves no day out.
        let is_full =
            |field: &Option<Vec<u32>>, length| field.as_ref().is_some_and(|it| it.len() == length);
        if is_full(&days, 31) || is_full(&weekdays, 7) {
            return months.map(|months| format!("in {months}"));
        }
        let days = days.map(|days| match days.iter().copied().eq((1..=31).step_by(2)) {
            true => "on odd days".to_owned(),
            false => format!("on {} {}", plural("day", &days), ranges(&days, |it| it.to_string())),
        });
        let weekdays =
            weekdays.map(|it| format!("on {}", ranges(&it, |day| WEEKDAYS[day as usize].into())));
        Some(match (days, weekdays, months) {
            (None, None, months) => format!("in {}", months?),
            (Some(days), None, months) => {
                format!("{days} of {}", months.as_deref().unwrap_or("the month"))
            }
            (None, Some(weekdays), None) => weekdays,
            (None, Some(weekdays), Some(months)) => format!("{weekdays} in {months}"),
            (Some(days), Some(weekdays), None) => {
                format!("{days} of the month, and also {weekdays}")
            }
            (Some(days), Some(weekdays), Some(months)) => {
                format!("{days} of the month, and also {weekdays}, in {months}")
            }
        })
    }
}

fn all(values: Values) -> Vec<u32> {
    values.iter().collect()
}

/// The step between values that start at 0 and are evenly spaced all the way round. `*/7` is not.
fn period(values: &[u32], length: u32) -> Option<u32> {
    let step = *values.get(1)?;
    let even = length.is_multiple_of(step)
        && values.iter().copied().eq((0..length).step_by(step as usize));
    even.then_some(step)
}

/// The first and last of each stretch of consecutive values.
fn runs(values: &[u32]) -> Vec<(u32, u32)> {
    values.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect()
}

fn ranges(values: &[u32], name: impl Fn(u32) -> String) -> String {
    let words = runs(values).into_iter().flat_map(|(first, last)| match last - first {
        0 => vec![name(first)],
        1 => vec![name(first), name(last)],
        _ => vec![format!("{} to {}", name(first), name(last))],
    });
    and(words.collect())
}

fn plural(noun: &str, values: &[u32]) -> String {
    format!("{noun}{}", if values.len() == 1 { "" } else { "s" })
}

fn and(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
