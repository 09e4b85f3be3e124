//! Values and outcomes as JSON text.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Fallible, RuntimeError};

/// The most bytes of JSON in a value or an outcome.
pub const MAX_JSON_BYTES: usize = 8 << 20;

const MAX_DIAGNOSTIC_BYTES: usize = 16 << 10;

/// Encodes a value or outcome, and makes sure that it can be read back.
pub(crate) fn encode<T: Serialize + DeserializeOwned>(noun: &str, data: &T) -> Fallible<String> {
    let json =
        serde_json::to_string(data).map_err(|error| refusal(noun, "has no JSON form", &error))?;
    check_size(noun, &json)?;
    serde_json::from_str::<T>(&json)
        .map_err(|error| refusal(noun, "could not be read back from its JSON", &error))?;
    Ok(json)
}

pub(crate) fn check_size(noun: &str, json: &str) -> Fallible<()> {
    if json.len() <= MAX_JSON_BYTES {
        return Ok(());
    }
    Err(RuntimeError::Input(format!(
        "the {noun} is over the limit of {} MiB of JSON; store the data elsewhere and refer to it",
        MAX_JSON_BYTES >> 20
    )))
}

/// Words a serde error without the data that it quotes.
pub(crate) fn refusal(noun: &str, problem: &str, error: &serde_json::Error) -> RuntimeError {
    let text = error.to_string();
    let quotes_data = ["invalid ", "unknown "].iter().any(|start| text.starts_with(start));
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
