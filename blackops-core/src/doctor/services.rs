//! Whether the contracts that the application calls would let it in.

use super::report::{Check, Finding};
use crate::error::Fallible;
use crate::runtime::Runtime;
use crate::service::{CallOutcome, Unreachable, address};

pub(super) async fn services(runtime: &Runtime) -> Fallible<Vec<Finding>> {
    let ours = runtime.store().namespace();
    let finding = |Unreachable { address, outcome, in_code, .. }| {
        let theirs = address::namespace(&address);
        let (trouble, remedy) = match outcome {
            CallOutcome::RejectedForbidden => (
                format!("which does not allow the namespace `{ours}`"),
                format!("have `{theirs}` add `{ours}` to its `allow`, and publish that"),
            ),
            _ => (
                "which nobody serves".into(),
                format!("run `service publish` with the binary of `{theirs}` that serves it"),
            ),
        };
        let finding = if in_code {
            Finding::problem(
                Check::Services,
                format!("this binary calls `{address}`, {trouble}"),
                remedy,
            )
        } else {
            let message = format!("a call was lately refused at `{address}`, {trouble}");
            Finding::warning(Check::Services, message, remedy)
        };
        finding.about(address)
    };
    Ok(runtime.unreachable_contracts().await?.into_iter().map(finding).collect())
}
