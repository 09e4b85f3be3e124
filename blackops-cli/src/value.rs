//! The `--value` option.

use std::io::Read;
use std::path::Path;

use blackops_core::codec::MAX_JSON_BYTES;

use crate::failure::Failure;

/// The JSON that `--value` gives: itself, a file's, or standard input's.
pub(crate) fn read_value(argument: String) -> Result<String, Failure> {
    let (name, source): (_, std::io::Result<Box<dyn Read>>) = match argument.strip_prefix('@') {
        None if argument != "-" => return Ok(argument),
        None | Some("-") => ("standard input", Ok(Box::new(std::io::stdin()))),
        Some("") => {
            return Err(Failure::Configuration(
                "write the file's name straight after the `@`".into(),
            ));
        }
        Some(path) if path.starts_with("~/") => {
            let message = "a shell does not expand a `~` after `@`; write `@$HOME/…`";
            return Err(Failure::Configuration(message.into()));
        }
        Some(path) if path.starts_with(['{', '[', '"']) && !Path::new(path).exists() => {
            return Err(Failure::Configuration(
                "`@` is for a file; leave it out before JSON".into(),
            ));
        }
        Some(path) => (path, std::fs::File::open(path).map(|file| Box::new(file) as _)),
    };
    // Windows saves text with a byte order mark, and often as UTF-16.
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.strip_bom(true).utf8_passthru(true);
    let unreadable =
        |cause| Failure::Configuration(format!("could not read the value from {name}: {cause}"));
    let (limit, mut bytes) = (MAX_JSON_BYTES as u64 + 1, Vec::new());
    source
        .and_then(|source| decoder.build(source).take(limit).read_to_end(&mut bytes))
        .map_err(|error| unreadable(error.to_string()))?;
    // The size comes first, because the limit may have cut a character in two.
    if bytes.len() > MAX_JSON_BYTES {
        return Err(unreadable(format!("it is over the limit of {} MiB", MAX_JSON_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| unreadable("it is not UTF-8; save it as UTF-8".into()))
}
