//! A workflow that waits in every way that one can.

use std::time::Duration;

use blackops::prelude::*;
use blackops::service::CallErrorKind;
use blackops::workflow::join;
use serde::{Deserialize, Serialize};

use crate::contracts::{CreateInvoice, Ignore};
use crate::effects::DEBIT;
use crate::entry::Run;
use crate::jobs::{Post, Posting};
use crate::{Program, Witness};

const PAUSE: Duration = Duration::from_millis(50);

#[signal("order.paid")]
#[derive(Deserialize, Serialize)]
pub struct Paid;

/// Its outcome is the run of the step that wrote its debit.
#[workflow(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms")]
#[operation("flow.order")]
pub struct Order {
    witness: Witness,
    program: Program,
}

#[workflow]
impl Workflow for Order {
    type Value = ();
    type Outcome = Run;
    type Error = ();

    async fn run<'a>(&'a self, (): (), flow: Flow<'a, Self>) -> Result<Run, WorkflowError<()>> {
        let debit = flow.step("debit", move |step| async move {
            let run = self.witness.next_run();
            effect!(self.witness, step, DEBIT, step.operation_id().to_string(), run);
            Ok(run)
        });
        let debit = debit.max_attempts(1000).backoff(PAUSE).max_backoff(PAUSE);
        let run = debit.timeout(Duration::from_secs(20)).await?;

        // The old release parks a run that has taken this step, until the new one has it again.
        if self.program == Program::New && flow.version("audit", 1) >= 1 {
            flow.step("audit", |_| async { Ok(()) }).await?;
        }
        let settled = flow.child::<Settle>(flow.operation_id().to_string());
        let (settled, paid) = join(settled, flow.signal::<Paid>()).await;
        settled.and(paid).map(|_| run)
    }
}

/// Has the credit of an order written, and calls for its invoice. Its outcome is the answer.
#[workflow(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms")]
#[operation("flow.settle")]
struct Settle;

#[workflow]
impl Workflow for Settle {
    type Value = String;
    type Outcome = Run;
    type Error = ();

    async fn run<'a>(
        &'a self,
        order: String,
        flow: Flow<'a, Self>,
    ) -> Result<Run, WorkflowError<()>> {
        flow.sleep(PAUSE).await?;
        let invoice = || flow.call::<CreateInvoice>(order.clone());
        let invoice = match flow.random() % 8 {
            0 => match flow.call::<Ignore>(order.clone()).completed().await {
                Err(error) if error.kind == CallErrorKind::TimedOut => invoice(),
                other => {
                    return Err(other.err().map_or(WorkflowError::Application(()), Into::into));
                }
            },
            // The second call must attach to the first, or there would be two invoices.
            1 | 2 => {
                invoice().idempotency_key(&order).accepted().await?;
                invoice().idempotency_key(&order)
            }
            _ => invoice(),
        };
        let credit = flow.enqueue::<Post>(Posting::Credit(order.clone()));
        let (credit, reply) = join(credit, invoice.completed()).await;
        credit.and(Ok(reply?.response))
    }
}
