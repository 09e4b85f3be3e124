use blackops::prelude::*;

#[contract(namespace = "billing", endpoint = "billing", service = "invoices", operation = "create", request = u32, response = String)]
struct Create;

#[contract(namespace = "Billing", endpoint = "billing", service = "in voices")]
struct Misspelt;

macro_rules! handler {
    ($name:ident, $value:ty) => {
        impl Handler for $name {
            type Value = $value;
            type Outcome = String;

            async fn handle(&self, _: $value, _: &ExecutionContext) -> blackops::Result<String> {
                Ok(String::new())
            }
        }
    };
}

#[operation("wrong.value")]
#[deferred]
#[serves(Create, allow = ["shop"])]
struct WrongValue;
handler!(WrongValue, u64);

#[operation("not.deferred")]
#[serves(Create, allow = ["Shop"], mode = "later")]
struct NotDeferred;
handler!(NotDeferred, u32);

#[operation("bad.policy")]
#[deferred]
#[limit(key = count_ones(), concurrency = 1)]
#[serves(Create, timeout = "1s", deadline_at = "2030-01-01T00:00:00")]
struct BadPolicy;
handler!(BadPolicy, u32);

#[workflow]
#[operation("wrong.error")]
#[serves(Create, allow = [])]
struct WrongError;

#[workflow]
impl Workflow for WrongError {
    type Value = u32;
    type Outcome = String;
    type Error = String;

    async fn run<'a>(&'a self, _: u32, flow: Flow<'a, Self>) -> Result<String, WorkflowError<String>> {
        let _ = flow.call::<Create>(1).accepted().completed();
        let _ = flow.call::<Create>("one");
        Ok(String::new())
    }
}

fn main() {}
