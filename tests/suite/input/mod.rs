//! What people type, and input that is past a limit.

mod limits;
#[cfg(unix)]
mod oversized;
#[cfg(unix)]
mod typed;
