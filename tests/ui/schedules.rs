//! Each mistake in a schedule's policies gets one error.

use blackops::prelude::*;

macro_rules! handlers {
    ($($name:ident)+) => {$(
        impl Handler for $name {
            type Value = ();
            type Outcome = ();

            async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<()> {
                Ok(())
            }
        }
    )+};
}

#[scheduled_by(name = "unbounded", cron = "0 0 * * *", catch_up = "all")]
struct Unbounded;

#[scheduled_by(name = "too.many", cron = "0 0 * * *", catch_up = 1001)]
struct TooMany;

#[scheduled_by(name = "no.unit", cron = "0 0 * * *", max_lateness = "10")]
struct NoUnit;

#[scheduled_by(name = "misspelt", cron = "0 0 * * *", overlap = "queu")]
struct Misspelt;

#[scheduled_by(name = "unknown", cron = "0 0 * * *", dst_gap = "shift")]
struct Unknown;

#[operation("with.cron")]
#[schedulable(cron = "0 0 * * *")]
struct WithCron;

#[schedulable]
struct Nameless;

#[operation("plain")]
struct Plain;

handlers!(Unbounded TooMany NoUnit Misspelt Unknown WithCron Nameless Plain);

async fn not_opted_in(client: blackops::Client) {
    let _ = client.delete_schedule::<Plain>("key").await;
}

fn main() {}
