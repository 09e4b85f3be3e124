//! Values and outcomes as JSON text.

mod bounded;
mod finite;
mod typed;

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

#[cfg(any(test, feature = "properties"))]
pub(crate) use self::bounded::depth;
use self::bounded::{Stop, Writer};
use self::finite::Finite;
pub(crate) use self::typed::read_typed;
use crate::error::{Fallible, RuntimeError};

/// The most bytes of JSON in a value or an outcome.
pub const MAX_JSON_BYTES: usize = 8 << 20;

/// The most levels of arrays and objects in one.
const MAX_DEPTH: usize = 100;

const MAX_DIAGNOSTIC_BYTES: usize = 16 << 10;

/// All of [`encode`] that depends on the type. Whatever else it does is compiled once, which keeps
/// an application with many types quick to build.
pub(crate) trait Data {
    fn write(&self, to: &mut Writer) -> serde_json::Result<()>;
    fn is_finite(&self) -> bool;
    fn read_back(&self, json: &str) -> serde_json::Result<()>;
}

impl<T: Serialize + DeserializeOwned> Data for T {
    fn write(&self, to: &mut Writer) -> serde_json::Result<()> {
        self.serialize(to)
    }

    fn is_finite(&self) -> bool {
        self.serialize(Finite).is_ok()
    }

    fn read_back(&self, json: &str) -> serde_json::Result<()> {
        if let Err(error) = serde_json::from_str::<T>(json) { Err(error) } else { Ok(()) }
    }
}

/// Encodes a value or outcome, and makes sure that it can be read back.
pub(crate) fn encode(noun: &str, data: &dyn Data) -> Fallible<String> {
    let json = bounded::to_string(data).map_err(|stop| match stop {
        Stop::TooLarge => too_large(noun),
        Stop::TooDeep => too_deep(noun),
        Stop::Refused(error) => refusal(noun, "has no JSON form", &error),
    })?;
    // serde_json writes NaN and the infinities as `null`, which may well read back as something.
    if json.contains("null") && !data.is_finite() {
        return Err(RuntimeError::Input(format!(
            "the {noun} holds NaN or an infinity, which JSON cannot"
        )));
    }
    data.read_back(&json)
        .map_err(|error| refusal(noun, "could not be read back from its JSON", &error))?;
    Ok(json)
}

/// The same text for the same value, whatever order a map gave its entries in.
pub(crate) fn canonical(json: &str) -> String {
    let parts =
        |open: char, parts: Vec<String>, close: char| format!("{open}{}{close}", parts.join(","));
    let sorted = match json.as_bytes().first() {
        Some(b'{') => serde_json::from_str::<BTreeMap<String, &RawValue>>(json).map(|map| {
            let entry = |(key, value): (String, &RawValue)| {
                format!("{}:{}", Value::from(key), canonical(value.get()))
            };
            parts('{', map.into_iter().map(entry).collect(), '}')
        }),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json)
            .map(|items| parts('[', items.iter().map(|item| canonical(item.get())).collect(), ']')),
        _ => return json.into(),
    };
    sorted.unwrap_or_else(|_| json.into())
}

fn too_large(noun: &str) -> RuntimeError {
    RuntimeError::Input(format!(
        "the {noun} is over the limit of {} MiB of JSON; store the data elsewhere and refer to it",
        MAX_JSON_BYTES >> 20
    ))
}

fn too_deep(noun: &str) -> RuntimeError {
    RuntimeError::Input(format!("the {noun} is nested deeper than the limit of {MAX_DEPTH} levels"))
}

/// Words a serde error without the data that it quotes.
pub(crate) fn refusal(noun: &str, problem: &str, error: &serde_json::Error) -> RuntimeError {
    let text = error.to_string();
    let quotes_data = ["invalid ", "unknown "].iter().any(|start| text.starts_with(start))
        // Such a message has no `expected` of its own, so one that is found is part of the data.
        && !text.contains(", there are no ");
    // A type's own message is `is_data`, and the parser's never quotes the text.
    let cause = if !error.is_data() || text.starts_with("missing field") {
        text
    } else if let Some((_, expected)) = text.rsplit_once(", expected ").filter(|_| quotes_data) {
        format!("expected {expected}")
    } else {
        format!("its type refused it at line {} column {}", error.line(), error.column())
    };
    RuntimeError::Input(format!("the {noun} {problem}: {cause}"))
}

/// Makes error text storable, so that recording a failure cannot itself fail.
pub(crate) fn diagnostic(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_DIAGNOSTIC_BYTES);
    text[..end].replace('\0', "\u{fffd}") + if end < text.len() { "…" } else { "" }
}
