//! The billing team's application. It serves the contracts of `billing-contract`.

use billing_contract::{CheckCredit, CreateInvoice, Invoice, NewInvoice, Refusal, SendReminder};
use blackops::RuntimeError;
use blackops::prelude::*;
use sqlx::{Postgres, Sqlite};

const LAST_CLOSED: u32 = 5;
const TABLE: &str = "CREATE TABLE IF NOT EXISTS invoices (number TEXT NOT NULL)";
const INSERT: &str = "INSERT INTO invoices (number) VALUES ($1)";

#[operation("invoice.create")]
#[deferred]
#[serves(CreateInvoice, allow = ["shop"], rate = "100/s")]
struct Create;

impl Handler for Create {
    type Value = NewInvoice;
    type Outcome = Invoice;

    async fn handle(
        &self,
        new: NewInvoice,
        context: &ExecutionContext,
    ) -> blackops::Result<Invoice> {
        if new.invoice_id <= LAST_CLOSED {
            return Err(Self::fail(Refusal::BooksClosed { last: LAST_CLOSED }));
        }
        let number = format!("INV-{:05}", new.invoice_id);
        // The row commits with the call's answer, so no crash can issue a second invoice. A real
        // application knows its database, and has only one of these arms.
        match context.transaction::<Postgres>().await {
            Err(RuntimeError::Configuration(_)) => {
                let mut tx = context.transaction::<Sqlite>().await?;
                sqlx::query(TABLE).execute(&mut *tx).await?;
                sqlx::query(INSERT).bind(&number).execute(&mut *tx).await?;
            }
            tx => {
                let mut tx = tx?;
                sqlx::query(TABLE).execute(&mut *tx).await?;
                sqlx::query(INSERT).bind(&number).execute(&mut *tx).await?;
            }
        }
        if std::env::var("PAUSE_AT").as_deref() == Ok("invoice") {
            println!("paused at invoice");
            std::future::pending::<()>().await;
        }
        Ok(Invoice { number })
    }
}

#[operation("invoice.remind")]
#[deferred(queue = "mail")]
#[serves(SendReminder, allow = ["shop"], mode = "async")]
struct Remind;

impl Handler for Remind {
    type Value = u32;
    type Outcome = ();

    async fn handle(&self, invoice_id: u32, _: &ExecutionContext) -> blackops::Result<()> {
        println!("reminding the customer of invoice {invoice_id}");
        Ok(())
    }
}

#[operation("credit.check")]
#[deferred]
#[serves(CheckCredit, allow = ["shop"], timeout = "3s")]
struct Credit;

impl Handler for Credit {
    type Value = String;
    type Outcome = bool;

    async fn handle(&self, customer: String, _: &ExecutionContext) -> blackops::Result<bool> {
        Ok(!customer.is_empty())
    }
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    blackops::run(App::new().namespace("billing")).await
}
