//! Writes JSON, and stops as soon as it passes a limit.

use std::io::{self, ErrorKind, Write};

use serde_json::ser::Formatter;

use super::{Data, MAX_DEPTH, MAX_JSON_BYTES};

pub(super) enum Stop {
    TooLarge,
    TooDeep,
    /// The type's own refusal.
    Refused(serde_json::Error),
}

pub(crate) type Writer = serde_json::Serializer<Capped, Shallow>;

pub(super) fn to_string(data: &dyn Data) -> Result<String, Stop> {
    let mut writer = Writer::with_formatter(Capped(Vec::with_capacity(128)), Shallow(0));
    data.write(&mut writer).map_err(|error| match error.io_error_kind() {
        Some(ErrorKind::FileTooLarge) => Stop::TooLarge,
        Some(_) => Stop::TooDeep,
        None => Stop::Refused(error),
    })?;
    String::from_utf8(writer.into_inner().0)
        .map_err(|error| Stop::Refused(serde::ser::Error::custom(error)))
}

/// How deep the arrays and objects of a text go.
pub(crate) fn depth(json: &str) -> usize {
    let (mut level, mut deepest, mut in_string, mut escaped) = (0usize, 0, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => level += 1,
            b']' | b'}' if !in_string => level = level.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(level);
    }
    deepest
}

pub(crate) struct Capped(Vec<u8>);

impl Write for Capped {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.0.len() + bytes.len() > MAX_JSON_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Counts levels on the way down, before a deep value can use up the stack.
pub(crate) struct Shallow(usize);

impl Shallow {
    #[inline]
    fn write(&self, to: &mut (impl Write + ?Sized), text: &str, levels: usize) -> io::Result<()> {
        if self.0 + levels > MAX_DEPTH {
            return Err(ErrorKind::InvalidInput.into());
        }
        to.write_all(text.as_bytes())
    }
}

impl Formatter for Shallow {
    fn begin_array<W: Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        self.0 += 1;
        self.write(to, "[", 0)
    }

    fn end_array<W: Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        self.0 -= 1;
        self.write(to, "]", 0)
    }

    fn begin_object<W: Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        self.0 += 1;
        self.write(to, "{", 0)
    }

    fn end_object<W: Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        self.0 -= 1;
        self.write(to, "}", 0)
    }

    fn write_raw_fragment<W: Write + ?Sized>(&mut self, to: &mut W, json: &str) -> io::Result<()> {
        self.write(to, json, depth(json))
    }
}
