//! Addresses: `namespace/endpoint/service/operation`.

use crate::hash::short_hash;
use crate::mistake::{Mistake, quoted};
use crate::name::Name;

pub(crate) fn check(address: &str) -> Result<(), Mistake> {
    let parts: Vec<_> = address.splitn(5, '/').collect();
    let [namespace, rest @ ..] = <[_; 4]>::try_from(parts).map_err(|_| {
        Mistake::new(
            format!("invalid address {}", quoted(address)),
            "write namespace/endpoint/service/operation, such as `billing/billing/invoices/create`",
        )
    })?;
    Name::Namespace.check(namespace)?;
    rest.into_iter().try_for_each(|part| Name::Service.check(part))
}

pub(crate) fn namespace(address: &str) -> &str {
    address.split('/').next().unwrap_or_default()
}

/// The addresses of an operation's endpoint, its service, and itself.
pub(crate) fn levels(address: &str) -> [&str; 3] {
    let parent = |of: &'_ str| of.rfind('/').unwrap_or(0);
    let service = &address[..parent(address)];
    [&service[..parent(service)], service, address]
}

/// Whether `address` is `level`, or is beneath it.
pub(crate) fn is_within(address: &str, level: &str) -> bool {
    address.strip_prefix(level).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The gate whose lock puts the calls to an address in one order, and which keeps their rate.
pub(crate) fn gate(address: &str) -> i64 {
    short_hash(&[address, "calls"])
}

/// The gate that keeps the rate of trial calls, while the circuit is half open.
pub(crate) fn trial_gate(address: &str) -> i64 {
    short_hash(&[address, "trials"])
}
