//! A mutex without poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing that runs under these locks leaves its data half changed, so a panic need not spread.
#[derive(Debug, Default)]
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub(crate) fn new(data: T) -> Self {
        Self(Mutex::new(data))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
