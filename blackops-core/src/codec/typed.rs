//! JSON that a person has typed or pasted.

use serde::de::IgnoredAny;

use super::bounded::depth;
use super::{MAX_DEPTH, MAX_JSON_BYTES, refusal, too_deep, too_large};
use crate::error::{Fallible, RuntimeError};

/// `target` is what the value has to fit, for the error.
pub(crate) fn read_typed<T>(
    json: &str,
    target: &str,
    decode: impl FnOnce(&str) -> serde_json::Result<T>,
) -> Fallible<T> {
    if json.len() > MAX_JSON_BYTES {
        return Err(too_large("value"));
    }
    if depth(json) > MAX_DEPTH {
        return Err(too_deep("value"));
    }
    // As from `--value "$(cat saved-on-windows.json)"`.
    let json = json.trim_start_matches('\u{feff}');
    // serde calls some values that do not fit a syntax error, such as an enum with two keys.
    if let Err(error) = serde_json::from_str::<IgnoredAny>(json) {
        let help = help(json.trim()).map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        return Err(RuntimeError::Input(format!("the value is not JSON: {error}{help}")));
    }
    decode(json).map_err(|error| refusal("value", &format!("does not fit {target}"), &error))
}

fn help(json: &str) -> Option<&'static str> {
    Some(match json.chars().next() {
        None => "it is empty",
        _ if json.contains('\0') => {
            "it looks like UTF-16 without a byte order mark; save it as UTF-8"
        }
        Some('\'') => {
            "remove the single quotes, which this shell passes on, or use `--value @FILE`"
        }
        Some('`') => "remove the code fence around it",
        Some('/' | '#') if json.contains('\n') => "JSON has no comments",
        _ if json.contains('"') => return None,
        _ if json.contains(['“', '”']) => "replace the curly quotes with straight ones",
        Some('{' | '[') if json.contains(char::is_alphabetic) => {
            "keys and text need double quotes; if the shell removes them, use `--value @FILE`"
        }
        Some('{' | '[') => return None,
        _ => "write text in double quotes, as in `'\"text\"'`, and a file as `@FILE`",
    })
}
