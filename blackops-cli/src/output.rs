//! Standard output, as text or JSON.

use std::fmt::Display;
use std::io::Write;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;

use crate::failure::{Exit, Failure};
use crate::logging;

#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub json: bool,
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    #[serde(rename = "schemaVersion")]
    schema_version: u8,
    status: &'a str,
    #[serde(flatten)]
    body: T,
}

/// A reader that has gone away, as `head` does, is no failure of the command.
pub(crate) fn line(text: impl Display) {
    let _ = writeln!(std::io::stdout().lock(), "{text}");
}

pub(crate) fn warn(text: impl Display) {
    let text = text.to_string();
    let text = if logging::is_json() { logging::as_json(&text) } else { text };
    let _ = writeln!(std::io::stderr().lock(), "{text}");
}

pub(crate) fn json_line(value: &impl Serialize) {
    line(serde_json::to_string(value).unwrap_or_default());
}

impl Output {
    /// Prints the result of a command that succeeded.
    pub(crate) fn ok<T: Display>(self, body: impl Serialize, text: impl FnOnce() -> T) -> Exit {
        self.verdict(false, body, text)
    }

    /// Prints the result of a command that ran to its end, and exits with 1 if it `failed`.
    pub(crate) fn verdict<T: Display>(
        self,
        failed: bool,
        body: impl Serialize,
        text: impl FnOnce() -> T,
    ) -> Exit {
        self.report(if failed { "failed" } else { "ok" }, body, text);
        Ok(failed.into())
    }

    pub(crate) fn report<T: Display>(
        self,
        status: &str,
        body: impl Serialize,
        text: impl FnOnce() -> T,
    ) {
        match self.json {
            true => json_line(&Envelope { schema_version: 1, status, body }),
            false => line(text()),
        }
    }

    pub(crate) fn failure(self, failure: &Failure) -> u8 {
        if let Some(message) = failure.message() {
            warn(format_args!("error: {message}"));
        }
        if self.json {
            self.report("failed", serde_json::json!({ "code": failure.code() }), String::new);
        }
        failure.exit_code()
    }

    pub(crate) fn finish(self, exit: Exit) -> u8 {
        exit.unwrap_or_else(|failure| self.failure(&failure))
    }
}

/// Aligned columns under a heading. Every cell is made [`printable`].
pub(crate) fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = [heading.map(String::from)].into_iter().chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    let length = |cell: &String| cell.chars().count();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| length(&row[column])).max().unwrap_or(0)
    });
    let lines = rows.iter().map(|row| {
        // `format!` panics on a width above 65,535, which a revealed value can have.
        let (mut line, mut gap) = (String::new(), 0);
        for (cell, width) in row.iter().zip(widths) {
            line += &(" ".repeat(gap) + cell);
            gap = width - length(cell) + 2;
        }
        line.trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// A line for each fact that has a value.
pub(crate) fn facts<const N: usize>(facts: [(&str, Option<String>); N]) -> String {
    let line =
        |(name, fact): (_, Option<String>)| Some(format!("{name:<10} {}", printable(&fact?)));
    facts.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

/// What follows a page of a search that has another after it.
pub(crate) fn more(next: Option<impl Display>) -> String {
    next.map(|next| format!("\n\nFor more, add --before {next}")).unwrap_or_default()
}

/// A heading, and a `name: N` line for each field of a report, in the order of its JSON.
pub(crate) fn counts(heading: &str, report: &impl Serialize) -> String {
    let json = serde_json::to_string(report).unwrap_or_default();
    let fields = json.trim_matches(['{', '}']).split(',');
    fields.fold(heading.into(), |text, field| {
        text + "\n" + &field.replace('"', "").replace(':', ": ")
    })
}

/// A cell for something that may be absent.
pub(crate) fn cell(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

pub(crate) fn seconds(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Stored text for a terminal, which must not be able to move the cursor or forge a line.
pub(crate) fn printable(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}
