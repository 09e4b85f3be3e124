//! A thousand deferred and a thousand inline schedules, all minutely. They have a crate to
//! themselves because they are slow to compile.

use std::sync::Arc;

use bench_harness::Tally;
use blackops::prelude::*;

/// One schedule. Its handler marks its position in the application's `Arc<Tally>`.
pub struct Schedule {
    pub name: &'static str,
    /// [`App::only`] for its operation.
    pub add_to: fn(App) -> App,
}

macro_rules! schedules {
    ($list:ident: $($(#[$strategy:ident])? $operation:ident $index:literal $name:literal)*) => {
        pub static $list: &[Schedule] =
            &[$(Schedule { name: $name, add_to: App::only::<$operation> }),*];
        $(
            #[scheduled_by(name = $name, cron = "* * * * *")]
            $(#[$strategy])?
            struct $operation {
                tally: Arc<Tally>,
            }

            impl Handler for $operation {
                type Value = ();
                type Outcome = ();

                async fn handle(&self, (): (), _: &ExecutionContext) -> blackops::Result<()> {
                    self.tally.mark($index);
                    Ok(())
                }
            }
        )*
    };
}

include!(concat!(env!("OUT_DIR"), "/set.rs"));
