//! The five-field POSIX cron dialect.

use std::str::FromStr;

use super::field::{DAY, HOUR, MINUTE, MONTH, Values, WEEKDAY};
use crate::mistake::{Mistake, quoted};

const MAX_LENGTH: usize = 1000;

/// A checked cron expression, which is sure to match some date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cron {
    pub(super) minutes: Values,
    pub(super) hours: Values,
    pub(super) months: Values,
    /// `None` for a bare `*`: it matters whether a day field is restricted at all.
    pub(super) days: Option<Values>,
    pub(super) weekdays: Option<Values>,
}

impl FromStr for Cron {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        if text.len() > MAX_LENGTH {
            return Err(Mistake::new(
                format!("this cron expression is {} bytes long", text.len()),
                format!("shorten it to {MAX_LENGTH} or fewer with ranges and steps"),
            ));
        }
        let fields: Vec<_> = text.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(wrong_shape(&fields));
        };
        let cron = Self {
            minutes: MINUTE.parse(minute)?,
            hours: HOUR.parse(hour)?,
            days: (day != "*").then(|| DAY.parse(day)).transpose()?,
            months: MONTH.parse(month)?,
            weekdays: (weekday != "*").then(|| WEEKDAY.parse(weekday)).transpose()?,
        };
        if cron.weekdays.is_none() && !cron.day_exists() {
            return Err(Mistake::new(
                format!(
                    "this date never comes: month {} has no day {}",
                    quoted(month),
                    quoted(day)
                ),
                "choose a day that one of these months has",
            ));
        }
        Ok(cron)
    }
}

impl Cron {
    /// The text of an expression, with one space between its fields.
    pub fn tidy(text: &str) -> String {
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Whether one of the months has one of the days of month.
    pub(super) fn day_exists(&self) -> bool {
        const LEAP_YEAR: i32 = 2028;
        let first = self.days.and_then(|days| days.iter().next()).unwrap_or(1);
        self.months.iter().any(|it| chrono::NaiveDate::from_ymd_opt(LEAP_YEAR, it, first).is_some())
    }
}

fn wrong_shape(fields: &[&str]) -> Mistake {
    const FORM: &str = "write `minute hour day month weekday`, such as `0 9 * * 1-5`";
    let count = format!("a cron expression needs five fields, but this has {}", fields.len());
    match fields {
        [nickname, ..] if nickname.starts_with('@') => {
            let help = match nickname.to_ascii_lowercase().as_str() {
                "@yearly" | "@annually" => "write `0 0 1 1 *`",
                "@monthly" => "write `0 0 1 * *`",
                "@weekly" => "write `0 0 * * 0`",
                "@daily" | "@midnight" => "write `0 0 * * *`",
                "@hourly" => "write `0 * * * *`",
                _ => FORM,
            };
            Mistake::new(format!("nicknames such as {} are not supported", quoted(nickname)), help)
        }
        [zone, ..] if zone.contains("TZ=") => {
            Mistake::new(count, "give the zone as the `timezone`, apart from the expression")
        }
        [.., last] if fields.iter().any(|it| it.ends_with(',')) && !last.ends_with(',') => {
            Mistake::new(count, "write lists without spaces: `1,2`")
        }
        [_, rest @ ..] if matches!(rest.len(), 5 | 6) => {
            let five = rest[..5].join(" ").replace('?', "*");
            let help = match five.parse::<Cron>() {
                Ok(_) => format!("write `{five}`"),
                Err(_) => FORM.into(),
            };
            Mistake::new(format!("{count}; there is no seconds or year field"), help)
        }
        _ => Mistake::new(count, FORM),
    }
}
