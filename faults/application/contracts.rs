//! What the shop calls in billing.

use blackops::prelude::*;

use crate::entry::Run;

/// Writes an invoice for an order, and gives the run that did.
#[contract(
    namespace = "billing", endpoint = "billing", service = "invoices", operation = "create",
    request = String, response = Run, error = ()
)]
pub struct CreateInvoice;

/// Only its deadline ends it.
#[contract(
    namespace = "billing", endpoint = "billing", service = "invoices", operation = "ignore",
    request = String, response = Run, error = ()
)]
pub struct Ignore;
