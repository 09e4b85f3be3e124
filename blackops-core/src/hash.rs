//! Ids that follow from names. They are stored, so the way they are made must never change.

use sha2::{Digest, Sha256};
use uuid::Uuid;

pub(crate) fn hash(parts: &[&str]) -> Uuid {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    Uuid::from_u128(hash.finalize().iter().take(16).fold(0, |id, byte| id << 8 | u128::from(*byte)))
}

/// A hash that is a positive `bigint`.
pub(crate) fn short_hash(parts: &[&str]) -> i64 {
    (hash(parts).as_u64_pair().0 >> 1).max(1).cast_signed()
}
