//! The few types that statements take and give, on both stores.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Arguments, Row as _};
use uuid::Uuid;

use crate::clock::timestamp;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::service::CallId;
use crate::word::Word;

type Bound = Result<(), sqlx::error::BoxDynError>;

/// Values of one type, any of which may be null.
pub(super) enum Column<'a> {
    Int(Vec<Option<i64>>),
    Bool(Vec<Option<bool>>),
    Text(Vec<Option<&'a str>>),
    Id(Vec<Option<Uuid>>),
    Time(Vec<Option<DateTime<Utc>>>),
}

macro_rules! each {
    ($column:expr, $values:ident => $body:expr) => {
        match $column {
            Column::Int($values) => $body,
            Column::Bool($values) => $body,
            Column::Text($values) => $body,
            Column::Id($values) => $body,
            Column::Time($values) => $body,
        }
    };
}

impl Column<'_> {
    pub(super) fn len(&self) -> usize {
        each!(self, values => values.len())
    }

    pub(super) fn bind_first_to_postgres(&self, arguments: &mut PgArguments) -> Bound {
        each!(self, values => arguments.add(values[0]))
    }

    pub(super) fn bind_all_to_postgres(&self, arguments: &mut PgArguments) -> Bound {
        each!(self, values => arguments.add(values))
    }

    pub(super) fn bind_first_to_sqlite(&self, arguments: &mut SqliteArguments) -> Bound {
        match self {
            Self::Id(values) => arguments.add(values[0].map(|id| id.to_string())),
            Self::Time(values) => arguments.add(values[0].map(timestamp)),
            other => each!(other, values => arguments.add(values[0])),
        }
    }

    pub(super) fn write_json(&self, index: usize, json: &mut Vec<u8>) -> serde_json::Result<()> {
        match self {
            Self::Time(values) => serde_json::to_writer(json, &values[index].map(timestamp)),
            other => each!(other, values => serde_json::to_writer(json, &values[index])),
        }
    }

    /// Whether one value can stand for the whole column.
    pub(super) fn is_constant(&self) -> bool {
        each!(self, values => !values.is_empty() && values.iter().all(|value| *value == values[0]))
    }
}

/// A type that can be bound.
pub(super) trait Param<'a>: Sized {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column<'a>;
}

macro_rules! params {
    ($($type:ty => $variant:ident($convert:expr);)+) => {$(
        impl<'a> Param<'a> for $type {
            fn column(values: impl Iterator<Item = Option<Self>>) -> Column<'a> {
                Column::$variant(values.map(|value| value.map($convert)).collect())
            }
        }
    )+};
}

params! {
    i64 => Int(|it| it);
    i8 => Int(i64::from);
    u32 => Int(i64::from);
    usize => Int(|it| i64::try_from(it).unwrap_or(i64::MAX));
    Duration => Int(|it| i64::try_from(it.as_millis()).unwrap_or(i64::MAX));
    bool => Bool(|it| it);
    &'a str => Text(|it| it);
    &'a String => Text(String::as_str);
    Uuid => Id(|it| it);
    OperationId => Id(|it| it.0);
    CallId => Id(Uuid::from);
    DateTime<Utc> => Time(|it| it);
}

impl<'a, W: Word> Param<'a> for W {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column<'a> {
        Column::Text(values.map(|value| value.map(W::word)).collect())
    }
}

impl<'a, T: Param<'a>> Param<'a> for Option<T> {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column<'a> {
        T::column(values.map(Option::flatten))
    }
}

pub(super) enum RawRow {
    Postgres(PgRow),
    Sqlite(SqliteRow),
}

/// A result row, whose columns are read in order.
pub(super) struct Row {
    raw: RawRow,
    next: usize,
}

impl Row {
    pub(super) fn new(raw: RawRow) -> Self {
        Self { raw, next: 0 }
    }

    pub(super) fn get<T: Field>(&mut self) -> Fallible<T> {
        self.next += 1;
        T::read(&self.raw, self.next - 1).ok().flatten().ok_or_else(foreign_row)
    }

    pub(super) fn json<T: serde::de::DeserializeOwned>(&mut self) -> Fallible<T> {
        serde_json::from_str(&self.get::<String>()?).map_err(|_| foreign_row())
    }
}

fn foreign_row() -> RuntimeError {
    RuntimeError::Storage("the database holds a row that BlackOps did not write".into())
}

/// A type that can be read. A null is `None`.
pub(super) trait Field: Sized {
    fn read(row: &RawRow, index: usize) -> sqlx::Result<Option<Self>>;
}

macro_rules! fields {
    ($($type:ty),+) => {$(
        impl Field for $type {
            fn read(row: &RawRow, index: usize) -> sqlx::Result<Option<Self>> {
                match row {
                    RawRow::Postgres(row) => row.try_get_unchecked(index),
                    RawRow::Sqlite(row) => row.try_get_unchecked(index),
                }
            }
        }
    )+};
}

fields!(i64, bool, String, Vec<u8>, DateTime<Utc>);

fn converted<A: Field, B>(
    row: &RawRow,
    index: usize,
    convert: impl FnOnce(A) -> Option<B>,
) -> sqlx::Result<Option<B>> {
    let out_of_range = || sqlx::Error::Decode("out of range".into());
    A::read(row, index)?.map(|value| convert(value).ok_or_else(out_of_range)).transpose()
}

macro_rules! converted_fields {
    ($($type:ty => $convert:expr;)+) => {$(
        impl Field for $type {
            fn read(row: &RawRow, index: usize) -> sqlx::Result<Option<Self>> {
                converted(row, index, $convert)
            }
        }
    )+};
}

converted_fields! {
    i8 => |it: i64| it.try_into().ok();
    u32 => |it: i64| it.try_into().ok();
    u64 => |it: i64| it.try_into().ok();
    Duration => |it: u64| Some(Duration::from_millis(it));
    OperationId => |it: Uuid| Some(OperationId(it));
    CallId => |it: Uuid| Some(it.into());
}

impl<W: Word> Field for W {
    fn read(row: &RawRow, index: usize) -> sqlx::Result<Option<Self>> {
        converted(row, index, |word: String| W::from_word(&word))
    }
}

impl Field for Uuid {
    fn read(row: &RawRow, index: usize) -> sqlx::Result<Option<Self>> {
        match row {
            RawRow::Postgres(row) => row.try_get_unchecked(index),
            RawRow::Sqlite(row) => {
                let text: Option<uuid::fmt::Hyphenated> = row.try_get_unchecked(index)?;
                Ok(text.map(Into::into))
            }
        }
    }
}

impl<T: Field> Field for Option<T> {
    fn read(row: &RawRow, index: usize) -> sqlx::Result<Option<Self>> {
        T::read(row, index).map(Some)
    }
}
