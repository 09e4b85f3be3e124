//! What the billing team promises to its callers. Both sides depend on this crate.

use blackops::contract;
use serde::{Deserialize, Serialize};

#[contract(
    namespace = "billing",
    endpoint = "billing",
    service = "invoices",
    operation = "create",
    request = NewInvoice,
    response = Invoice,
    error = Refusal
)]
pub struct CreateInvoice;

#[contract(namespace = "billing", endpoint = "billing", service = "invoices", operation = "remind", request = u32)]
pub struct SendReminder;

#[contract(
    namespace = "billing",
    endpoint = "billing",
    service = "credit",
    operation = "check",
    request = String,
    response = bool
)]
pub struct CheckCredit;

#[derive(Debug, Deserialize, Serialize)]
pub struct NewInvoice {
    pub invoice_id: u32,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Invoice {
    pub number: String,
}

#[derive(Debug, Deserialize, Serialize)]
pub enum Refusal {
    /// Invoices up to `last` are in books that have been closed.
    BooksClosed { last: u32 },
}
