//! A statement written once, and its form for each store.
//!
//! - `?` takes the next argument: a value, a list after `IN`, or a table after `FROM`.
//! - `blackops.name` is one of our tables.
//! - `{…}` is for PostgreSQL only, such as a row lock, and `[…]` for SQLite only.
//!
//! Only constant text is ever part of a statement. Everything else is bound.

use std::fmt::Write;

use chrono::{DateTime, Utc};
use sqlx::Arguments;
use sqlx::error::BoxDynError;
use sqlx::postgres::PgArguments;
use sqlx::sqlite::SqliteArguments;

use super::column::{Column, Param};
use crate::clock::timestamp;

enum Argument<'a> {
    Value(Column<'a>),
    List(Column<'a>),
    Array(Column<'a>),
    Table(Vec<(&'static str, Column<'a>)>),
    Bytes(&'a [u8]),
    Now,
}

pub(super) struct Sql<'a> {
    parts: Vec<&'static str>,
    arguments: Vec<Argument<'a>>,
    /// It was given an empty table or list to work on, so it need not be sent.
    pub idle: bool,
}

pub(super) fn sql<'a>(text: &'static str) -> Sql<'a> {
    Sql { parts: vec![text], arguments: Vec::new(), idle: false }
}

/// Rows to bind as one argument.
pub(super) struct Table<'a, T> {
    items: Vec<T>,
    columns: Vec<(&'static str, Column<'a>)>,
}

pub(super) fn table<'a, T: Copy>(items: impl IntoIterator<Item = T>) -> Table<'a, T> {
    Table { items: items.into_iter().collect(), columns: Vec::new() }
}

impl<'a, T: Copy> Table<'a, T> {
    pub(super) fn column<P: Param<'a>>(mut self, name: &'static str, of: impl Fn(T) -> P) -> Self {
        self.columns.push((name, P::column(self.items.iter().map(|item| Some(of(*item))))));
        self
    }
}

impl<'a> Sql<'a> {
    pub(super) fn then(mut self, text: &'static str) -> Self {
        self.parts.push(text);
        self
    }

    pub(super) fn bind<P: Param<'a>>(self, value: P) -> Self {
        self.with(Argument::Value(P::column([Some(value)].into_iter())))
    }

    pub(super) fn bytes(self, bytes: &'a [u8]) -> Self {
        self.with(Argument::Bytes(bytes))
    }

    /// The database's present time.
    pub(super) fn now(self) -> Self {
        self.with(Argument::Now)
    }

    pub(super) fn list<P: Param<'a>>(mut self, values: impl IntoIterator<Item = P>) -> Self {
        let column = P::column(values.into_iter().map(Some));
        self.idle |= column.len() == 0;
        self.with(Argument::List(column))
    }

    /// A PostgreSQL array.
    pub(super) fn array<P: Param<'a>>(self, values: impl IntoIterator<Item = P>) -> Self {
        self.with(Argument::Array(P::column(values.into_iter().map(Some))))
    }

    pub(super) fn table<T>(mut self, table: Table<'a, T>) -> Self {
        self.idle |= table.items.is_empty();
        self.with(Argument::Table(table.columns))
    }

    fn with(mut self, argument: Argument<'a>) -> Self {
        self.arguments.push(argument);
        self
    }

    /// One PostgreSQL statement that does the work of several, in one round trip.
    pub(super) fn merged(writes: Vec<Self>, last: Self) -> Self {
        const OPENINGS: [&str; 6] =
            ["WITH w0 AS (", ", w1 AS (", ", w2 AS (", ", w3 AS (", ", w4 AS (", ", w5 AS ("];
        assert!(writes.len() <= OPENINGS.len(), "too many writes for one statement");
        let mut merged = sql("");
        for (write, opening) in writes.into_iter().zip(OPENINGS) {
            merged = merged.then(opening).append(write).then(") ");
        }
        merged.append(last)
    }

    fn append(mut self, other: Self) -> Self {
        self.parts.extend(other.parts);
        self.arguments.extend(other.arguments);
        self
    }

    pub(super) fn for_postgres(
        self,
        schema: &str,
        now: Option<DateTime<Utc>>,
    ) -> Result<(String, PgArguments), BoxDynError> {
        let mut bound = PgArguments::default();
        let source = dialect(&self.parts, ['{', '}'], ['[', ']']);
        let text = fill(
            &source.replace("blackops.", &format!("\"{schema}\".")),
            self.arguments,
            |text, argument| {
                match (argument, now) {
                    (Argument::Value(value), _) => value.bind_first_to_postgres(&mut bound)?,
                    (Argument::Array(array), _) => array.bind_all_to_postgres(&mut bound)?,
                    (Argument::Bytes(bytes), _) => bound.add(bytes)?,
                    (Argument::Now, Some(now)) => bound.add(now)?,
                    (Argument::Now, None) => return Ok(text.write_str("statement_timestamp()")?),
                    (Argument::List(list), _) => {
                        list.bind_all_to_postgres(&mut bound)?;
                        text.truncate(text.trim_end_matches("IN ").len());
                        return Ok(write!(text, "= ANY(${})", bound.len())?);
                    }
                    (Argument::Table(columns), _) => {
                        // In the select list `unnest` streams; in `FROM` it copies every array first.
                        let constant = constant_columns(&columns);
                        for (index, (name, column)) in columns.iter().enumerate() {
                            text.push_str(if index == 0 { "(SELECT " } else { ", " });
                            if constant[index] {
                                column.bind_first_to_postgres(&mut bound)?;
                                write!(text, "${} AS {name}", bound.len())?;
                            } else {
                                column.bind_all_to_postgres(&mut bound)?;
                                write!(text, "unnest(${}) AS {name}", bound.len())?;
                            }
                        }
                        return Ok(text.write_char(')')?);
                    }
                }
                Ok(write!(text, "${}", bound.len())?)
            },
        )?;
        Ok((text, bound))
    }

    pub(super) fn for_sqlite(
        self,
        now: DateTime<Utc>,
    ) -> Result<(String, SqliteArguments), BoxDynError> {
        let mut bound = SqliteArguments::default();
        let source = dialect(&self.parts, ['[', ']'], ['{', '}']);
        let text = fill(&sqlite_names(&source), self.arguments, |text, argument| {
            match argument {
                Argument::Value(value) => value.bind_first_to_sqlite(&mut bound)?,
                Argument::Bytes(bytes) => bound.add(bytes)?,
                Argument::Now => bound.add(timestamp(now))?,
                Argument::List(list) | Argument::Array(list) => {
                    bound.add(json_rows(&[&list], list.len())?)?;
                    return Ok(text.write_str("(SELECT value FROM jsonb_each(?))")?);
                }
                Argument::Table(columns) => return sqlite_table(&columns, text, &mut bound),
            }
            Ok(text.write_char('?')?)
        })?;
        Ok((text, bound))
    }
}

fn dialect(parts: &[&str], ours: [char; 2], theirs: [char; 2]) -> String {
    parts.concat().split(theirs).step_by(2).flat_map(|piece| piece.split(ours)).collect()
}

/// The file may hold the application's tables too, so ours have a prefix, except for the two that
/// people query by hand.
pub(super) fn sqlite_names(source: &str) -> String {
    source
        .replace("blackops.schedule_states", "schedule_states")
        .replace("blackops.schedule_occurrences", "schedule_occurrences")
        .replace("blackops.", "blackops_")
}

fn fill<'a>(
    source: &str,
    arguments: Vec<Argument<'a>>,
    mut write: impl FnMut(&mut String, Argument<'a>) -> Result<(), BoxDynError>,
) -> Result<String, BoxDynError> {
    debug_assert_eq!(source.matches('?').count(), arguments.len(), "{source}");
    let mut arguments = arguments.into_iter();
    let mut text = String::with_capacity(source.len() * 2);
    for piece in source.split('?') {
        text += piece;
        arguments.next().map_or(Ok(()), |argument| write(&mut text, argument))?;
    }
    Ok(text)
}

/// The columns that have one value throughout, which is then bound only once.
fn constant_columns(columns: &[(&'static str, Column<'_>)]) -> Vec<bool> {
    let mut constant: Vec<_> = columns.iter().map(|(_, column)| column.is_constant()).collect();
    // Something has to say how many rows there are.
    if let (Some((_, first)), false) = (columns.first(), constant.contains(&false)) {
        constant[0] = first.len() == 1;
    }
    constant
}

/// SQLite has no arrays, so rows travel as JSON.
fn sqlite_table(
    columns: &[(&'static str, Column<'_>)],
    text: &mut String,
    bound: &mut SqliteArguments,
) -> Result<(), BoxDynError> {
    let constant = constant_columns(columns);
    let only_one_varies = constant.iter().filter(|constant| !**constant).count() == 1;
    let mut varying = Vec::new();
    for (index, (name, column)) in columns.iter().enumerate() {
        text.push_str(if index == 0 { "(SELECT " } else { ", " });
        if constant[index] {
            column.bind_first_to_sqlite(bound)?;
            write!(text, "? AS {name}")?;
            continue;
        }
        match only_one_varies {
            true => write!(text, "value AS {name}")?,
            false => write!(text, "value->>{} AS {name}", varying.len())?,
        }
        varying.push(column);
    }
    bound.add(json_rows(&varying, columns.first().map_or(0, |(_, column)| column.len()))?)?;
    Ok(text.write_str(" FROM jsonb_each(?))")?)
}

/// An array with an array for each row or, for a single column, just its values.
fn json_rows(columns: &[&Column<'_>], rows: usize) -> Result<String, BoxDynError> {
    let (open, close): (&[u8], &[u8]) = if columns.len() == 1 { (b"", b"") } else { (b"[", b"]") };
    let mut json = vec![b'['];
    for row in 0..rows {
        json.extend((row > 0).then_some(b','));
        json.extend(open);
        for (index, column) in columns.iter().enumerate() {
            json.extend((index > 0).then_some(b','));
            column.write_json(row, &mut json)?;
        }
        json.extend(close);
    }
    json.push(b']');
    Ok(String::from_utf8(json)?)
}
