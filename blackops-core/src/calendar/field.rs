//! One field of a cron expression.

use crate::mistake::{Mistake, quoted};

/// A set of field values, one bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Values(u64);

impl Values {
    pub(super) fn iter(self) -> impl Iterator<Item = u32> {
        (0..u64::BITS).filter(move |value| self.0 >> value & 1 == 1)
    }
}

pub(super) struct Field {
    noun: &'static str,
    unit: &'static str,
    min: u32,
    max: u32,
    /// What other dialects call the values, from `min` up.
    names: &'static [&'static str],
}

pub(super) const MINUTE: Field = Field::new("minute", "minutes", 0, 59);
pub(super) const HOUR: Field = Field::new("hour", "hours", 0, 23);
pub(super) const DAY: Field = Field::new("day of month", "days", 1, 31);
pub(super) const MONTH: Field = Field {
    names: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
    ..Field::new("month", "months", 1, 12)
};
pub(super) const WEEKDAY: Field = Field {
    names: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"],
    ..Field::new("day of week", "days", 0, 7)
};

impl Field {
    const fn new(noun: &'static str, unit: &'static str, min: u32, max: u32) -> Self {
        Self { noun, unit, min, max, names: &[] }
    }

    pub(super) fn parse(&self, text: &str) -> Result<Values, Mistake> {
        if let Some(mistake) = self.other_dialect(text) {
            return Err(mistake);
        }
        let mut values = 0;
        for item in text.split(',') {
            if item.is_empty() {
                return Err(Mistake::new(
                    format!("the {} field {} has an empty list item", self.noun, quoted(text)),
                    "remove the extra comma, and write lists without spaces: `1,2`",
                ));
            }
            values |= self.item(item)?;
        }
        Ok(Values(values))
    }

    fn item(&self, item: &str) -> Result<u64, Mistake> {
        let (range, step) = item.split_once('/').map_or((item, None), |(a, b)| (a, Some(b)));
        let (first, last) = match range.split_once('-') {
            None if range == "*" => (self.min, self.max),
            None => {
                let value = self.value(range, item)?;
                if let Some(step) = step {
                    let step = self.step(step, item)?;
                    return Err(Mistake::new(
                        format!(
                            "a step needs `*` or a range before it, but found {}",
                            quoted(item)
                        ),
                        format!("write `{value}-{}/{step}`", self.max),
                    ));
                }
                (value, value)
            }
            Some((first, last)) => (self.value(first, item)?, self.value(last, item)?),
        };
        let step = step.map_or(Ok(1), |step| self.step(step, item))?;
        if first > last {
            return Err(Mistake::new(
                format!("the range {} runs backwards", quoted(range)),
                self.unwrapped(first, last, step),
            ));
        }
        Ok((first..=last).step_by(step as usize).fold(0, |set, value| set | 1 << value))
    }

    /// How to write a range that wraps around the end of the field.
    fn unwrapped(&self, first: u32, last: u32, step: u32) -> String {
        if step == 1 {
            return format!("split it in two: `{first}-{},{}-{last}`", self.max, self.min);
        }
        let values = (first..self.min + self.length()).chain(self.min..=last);
        let values: Vec<_> = values.step_by(step as usize).map(|it| it.to_string()).collect();
        format!("list the values: `{}`", values.join(","))
    }

    fn length(&self) -> u32 {
        // Sunday has two numbers, but a week has seven days.
        if self.max == WEEKDAY.max { 7 } else { self.max - self.min + 1 }
    }

    fn value(&self, digits: &str, item: &str) -> Result<u32, Mistake> {
        let value = self.number(digits, item)?;
        if (self.min..=self.max).contains(&value) {
            return Ok(value);
        }
        Err(Mistake::new(
            format!("{} {} is out of range", self.noun, quoted(digits)),
            format!("{} is {}-{}", self.noun, self.min, self.max),
        ))
    }

    fn step(&self, digits: &str, item: &str) -> Result<u32, Mistake> {
        let length = self.length();
        match self.number(digits, item)? {
            0 => Err(Mistake::new(
                format!("the step in {} is zero", quoted(item)),
                "a step is at least 1",
            )),
            step if step > length => Err(Mistake::new(
                format!(
                    "the step in {} is longer than the {} field, so it would not mean every \
                     {digits} {}",
                    quoted(item),
                    self.noun,
                    self.unit
                ),
                format!("write a step of at most {length}, or list the times in several schedules"),
            )),
            step => Ok(step),
        }
    }

    fn number(&self, digits: &str, item: &str) -> Result<u32, Mistake> {
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Mistake::new(
                format!("{} is not a number or range in the {} field", quoted(item), self.noun),
                "use `*`, a number, a range such as `1-5` or a step such as `*/5`, in ASCII digits",
            ));
        }
        Ok(digits.parse().unwrap_or(u32::MAX))
    }

    /// Recognises what Quartz and Vixie cron allow, so that the error can translate it.
    fn other_dialect(&self, text: &str) -> Option<Mistake> {
        let unsupported = |sign: &str, help: &str| {
            let problem = format!("{sign} not supported in the {} field", self.noun);
            Some(Mistake::new(format!("{problem}, but found {}", quoted(text)), help))
        };
        let lower = text.to_ascii_lowercase();
        let has_word = |word| lower.split(|c: char| !c.is_ascii_alphabetic()).any(|it| it == word);
        if text.contains('#') {
            unsupported(
                "`#` is",
                "run on that weekday every week and check the date in the handler",
            )
        } else if text.contains('?') {
            unsupported("`?` is", "write `*`")
        } else if let Some(numbers) = self.without_names(&lower) {
            unsupported("names are", &format!("write `{numbers}`"))
        } else if has_word("l") || has_word("lw") {
            unsupported("`L` is", "run on days `28-31` and check the date in the handler")
        } else if has_word("w") {
            unsupported("`W` is", "run on a range of days and check the weekday in the handler")
        } else {
            None
        }
    }

    fn without_names(&self, lower: &str) -> Option<String> {
        let mut numbers = String::new();
        for piece in lower.split_inclusive(['-', ',', '/']) {
            let word = piece.trim_end_matches(['-', ',', '/']);
            match self.names.iter().position(|name| word.starts_with(name)) {
                Some(0) if self.min == 0 && numbers.ends_with('-') => numbers.push('7'),
                Some(index) => numbers += &(self.min + index as u32).to_string(),
                None => numbers += word,
            }
            numbers += &piece[word.len()..];
        }
        (numbers != lower && self.parse(&numbers).is_ok()).then_some(numbers)
    }
}
