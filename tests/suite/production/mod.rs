//! `doctor`, monitoring and deployment.

mod doctor;
pub mod http;
mod monitor;
#[cfg(unix)]
mod processes;
