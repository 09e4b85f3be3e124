//! The value that every job carries.

use serde::{Deserialize, Serialize};

const JSON_BYTES: usize = 100;
const FRAME: &str = r#"{"index":,"padding":""}"#;

/// A numbered value whose JSON is 100 bytes long.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Payload {
    /// The job's number within its run, from zero.
    pub index: usize,
    padding: String,
}

impl Payload {
    pub(crate) fn new(index: usize) -> Self {
        let digits = index.checked_ilog10().unwrap_or(0) as usize + 1;
        Self { index, padding: "x".repeat(JSON_BYTES - FRAME.len() - digits) }
    }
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
