//! The value that every job carries.

use serde::{Deserialize, Serialize};

const JSON_BYTES: usize = 100;
const FRAME: &str = r#"{"index":,"padding":""}"#;

/// A numbered value whose JSON has a known length.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Payload {
    /// The job's number within its run, from zero.
    pub index: usize,
    padding: String,
}

impl Payload {
    /// The usual value, of 100 bytes.
    pub fn new(index: usize) -> Self {
        Self { index, padding: "x".repeat(padding_for(index, JSON_BYTES)) }
    }

    /// A value of `bytes` bytes, which the database cannot shrink by compressing it.
    pub fn incompressible(index: usize, bytes: usize) -> Self {
        let mut state = index as u64;
        let letters = (0..padding_for(index, bytes)).map(|_| {
            // Knuth's linear congruential generator, whose high bits are the good ones.
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            char::from(b'a' + ((state >> 33) % 26) as u8)
        });
        Self { index, padding: letters.collect() }
    }
}

fn padding_for(index: usize, bytes: usize) -> usize {
    let digits = index.checked_ilog10().unwrap_or(0) as usize + 1;
    bytes - FRAME.len() - digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_has_one_length() {
        for index in [0, 9, 10, 99_999, 1_000_000] {
            assert_eq!(serde_json::to_vec(&Payload::new(index)).unwrap().len(), JSON_BYTES);
        }
    }
}
