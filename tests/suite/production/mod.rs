//! `doctor`, monitoring and deployment.

#[cfg(unix)]
mod deployment;
mod doctor;
pub mod http;
mod monitor;
#[cfg(unix)]
mod processes;
