//! Each item misuses the attributes once, and gets one error.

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

use blackops::{authorize as guard, scheduled_by as every};

#[derive(Inject)]
struct Open;

impl Policy for Open {
    async fn authorize(&self, _: &Actor, _: &(), _: &ExecutionContext) -> blackops::Result<Decision> {
        Ok(Decision::Allow)
    }
}

#[authorize(Open)]
impl Open {}

#[operation("an_enum")]
#[deferred]
enum NotAStruct {}

#[operation("generic")]
struct Generic<T>(T);

#[scheduled_by(name = "unknown", cron = "0 0 * * *", timzone = "UTC")]
struct UnknownKey;

#[scheduled_by(name = "misspelt", corn = "0 0 * * *")]
struct MisspeltKey;

#[scheduled_by(name = "repeated", cron = "0 0 * * *", cron = "0 1 * * *")]
struct RepeatedKey;

#[scheduled_by(name = "missing")]
struct MissingKey;

#[scheduled_by("positional", "0 0 * * *")]
struct Positional;

#[scheduled_by(name = "unquoted", cron = "0 0 * * *", timezone = UTC)]
struct Unquoted;

#[scheduled_by(name = "comma" cron = "0 0 * * *")]
struct MissingComma;

#[scheduled_by(name = "first", cron = "0 0 * * *")]
#[scheduled_by(name = "second", cron = "0 0 * * *")]
struct TwoSchedules;

#[operation("policies")]
#[authorize(Open)]
#[authorize(Open)]
struct TwoPolicies;

#[operation]
struct NoType;

#[operation("no_policy")]
#[authorize]
struct NoPolicy;

#[operation("ephemeral.deferred", ephemeral)]
#[deferred]
struct EphemeralDeferred;

#[operation("ephemeral.scheduled", ephemeral)]
#[scheduled_by(name = "ephemeral", cron = "0 0 * * *")]
struct EphemeralScheduled;

#[deferred]
struct NoOperation;

#[operation("aliased")]
#[guard(Open)]
struct Aliased;

#[operation("aliased.schedule")]
#[every(name = "aliased", cron = "0 0 * * *")]
#[deferred]
struct AliasedSchedule;

#[scheduled_by(name = "same.schedule", cron = "0 0 * * *")]
struct SameSchedule;

#[scheduled_by(name = "same.schedule", cron = "0 0 * * *")]
struct SameScheduleAgain;

#[operation("same.type")]
struct SameType;

#[operation("same.type")]
struct SameTypeAgain;

#[operation("implied")]
struct Named;

#[scheduled_by(name = "implied", cron = "0 0 * * *")]
struct Implied;

handlers! {
    UnknownKey MisspeltKey RepeatedKey MissingKey Positional Unquoted MissingComma TwoSchedules
    TwoPolicies NoType NoPolicy EphemeralDeferred EphemeralScheduled NoOperation Aliased
    AliasedSchedule SameSchedule SameScheduleAgain SameType SameTypeAgain Named Implied
}

fn main() {}
