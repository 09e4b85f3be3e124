//! Schedules with a slot every minute. Each slot writes an effect.

use blackops::Result;
use blackops::prelude::*;

use crate::Witness;
use crate::effects::GRANT;
use crate::entry::Run;

/// How far back the cursors begin, so that there are slots to miss, catch up on and backfill.
pub const MISSED: i64 = 1000;

pub const NAMES: [&str; 3] = ["slot.deferred", "slot.inline", "slot.queued"];

macro_rules! scheduled {
    ($($(#[$($attribute:tt)*])+ $name:ident;)+) => {$(
        $(#[$($attribute)*])+
        struct $name(Witness);

        impl Handler for $name {
            type Value = ();
            type Outcome = Run;

            async fn handle(&self, (): (), context: &ExecutionContext) -> Result<Run> {
                let run = self.0.start(context)?;
                let slot = context.schedule().ok_or("no schedule started it")?;
                let subject = format!("{} {}", slot.name(), slot.scheduled_at());
                effect!(self.0, context, GRANT, &subject, run);
                Ok(run)
            }
        }
    )+};
}

scheduled! {
    #[scheduled_by(name = "slot.deferred", cron = "* * * * *")]
    #[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms", timeout = "20s")]
    Deferred;

    #[scheduled_by(name = "slot.inline", cron = "* * * * *")]
    Inline;

    #[scheduled_by(name = "slot.queued", cron = "* * * * *", catch_up = 50, overlap = "queue")]
    #[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms", timeout = "20s")]
    Queued;
}
