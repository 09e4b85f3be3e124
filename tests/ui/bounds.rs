//! Each struct lacks one trait, and gets one error.

use blackops::prelude::*;

macro_rules! handler {
    ($name:ident, $value:ty) => {
        impl Handler for $name {
            type Value = $value;
            type Outcome = ();

            async fn handle(&self, _: $value, _: &ExecutionContext) -> blackops::Result<()> {
                Ok(())
            }
        }
    };
}

#[derive(Inject)]
struct Open;

impl<V: Sync> Policy<V> for Open {
    async fn authorize(
        &self,
        _: &Actor,
        _: &V,
        _: &ExecutionContext,
    ) -> blackops::Result<Decision> {
        Ok(Decision::Allow)
    }
}

#[operation("no_handler")]
struct NoHandler;

#[scheduled_by(name = "no.handler", cron = "0 0 * * *")]
#[deferred]
#[authorize(Open)]
struct ScheduledWithoutHandler;

#[derive(serde::Serialize, serde::Deserialize)]
struct Invoice;

#[scheduled_by(name = "no.default", cron = "0 0 * * *")]
struct NoDefault;
handler!(NoDefault, Invoice);

#[derive(Inject)]
struct NotAPolicy;

#[operation("wrong_policy")]
#[authorize(NotAPolicy)]
struct WrongPolicy;
handler!(WrongPolicy, ());

fn main() {}
