//! Each struct has one bad literal, and gets one error.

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

#[scheduled_by(name = "Reports.Daily", cron = "0 0 * * *")]
struct UpperCase;

#[scheduled_by(name = "daily_report", cron = "0 0 * * *")]
struct Underscore;

#[scheduled_by(name = "", cron = "0 0 * * *")]
struct EmptyName;

#[operation("Report-Daily")]
struct BadType;

#[scheduled_by(name = "seconds", cron = "0 0 0 * * *")]
struct Seconds;

#[scheduled_by(name = "nickname", cron = "@daily")]
struct Nickname;

#[scheduled_by(name = "names", cron = "0 9 * * MON-FRI")]
struct Names;

#[scheduled_by(name = "last", cron = "0 0 L * *")]
struct Last;

#[scheduled_by(name = "weekday", cron = "0 0 15W * *")]
struct Weekday;

#[scheduled_by(name = "nth", cron = "0 0 * * 5#3")]
struct Nth;

#[scheduled_by(name = "question", cron = "0 0 ? * 1")]
struct Question;

#[scheduled_by(name = "minute", cron = "60 * * * *")]
struct Minute;

#[scheduled_by(name = "never", cron = "0 0 30 2 *")]
struct Never;

#[scheduled_by(name = "longstep", cron = "*/90 * * * *")]
struct LongStep;

#[scheduled_by(name = "misspelt", cron = "0 0 * * *", timezone = "Asia/Tokio")]
struct Misspelt;

#[scheduled_by(name = "offset", cron = "0 0 * * *", timezone = "+09:00")]
struct Offset;

#[operation("duration")]
#[deferred(timeout = "soon")]
struct Duration;

#[operation("attempts")]
#[deferred(max_attempts = 0)]
struct NoAttempts;

handlers! {
    UpperCase Underscore EmptyName BadType Seconds Nickname Names Last Weekday Nth Question
    Minute Never LongStep Misspelt Offset Duration NoAttempts
}

fn main() {}
