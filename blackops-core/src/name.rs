//! The spelling of durable names.

use crate::mistake::{Mistake, quoted};

const MAX_LENGTH: usize = 128;

/// A kind of name, each with its own alphabet.
#[derive(Clone, Copy, Debug)]
pub enum Name {
    Schedule,
    OperationType,
    Queue,
    Namespace,
    Signal,
    /// An endpoint, a service, or an operation of one.
    Service,
}

impl Name {
    pub fn check(self, name: &str) -> Result<(), Mistake> {
        let (noun, signs, example) = match self {
            Self::Schedule => ("schedule name", "", "reports.daily"),
            Self::OperationType => ("operation type", "_", "report.generate_daily"),
            Self::Queue => ("queue name", "_-", "mail.bulk"),
            Self::Namespace => ("namespace", "_-", "billing"),
            Self::Signal => ("signal name", "_", "payment.received"),
            Self::Service => ("part of an address", "_-", "invoices"),
        };
        if name.len() > MAX_LENGTH {
            return Err(Mistake::new(
                format!("this {noun} is {} bytes long", name.len()),
                format!("shorten it to {MAX_LENGTH} or fewer"),
            ));
        }
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || signs.contains(c);
        if name.split('.').all(|part| !part.is_empty() && part.chars().all(allowed)) {
            return Ok(());
        }

        let lower = name.to_ascii_lowercase();
        let parts: Vec<_> = lower.split(|c| !allowed(c)).filter(|part| !part.is_empty()).collect();
        let repaired = parts.join(".");
        let suggestion = if name.is_ascii() && !repaired.is_empty() { &repaired } else { example };
        let alphabet = match self {
            Self::Schedule => "lower-case letters and digits",
            Self::OperationType | Self::Signal => "lower-case letters, digits and `_`",
            Self::Queue | Self::Namespace | Self::Service => {
                "lower-case letters, digits, `_` and `-`"
            }
        };
        Err(Mistake::new(
            format!("invalid {noun} {}", quoted(name)),
            format!("use {alphabet} in dot-separated parts, such as `{suggestion}`"),
        ))
    }
}
