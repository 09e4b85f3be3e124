//! A thousand deferred and a thousand inline schedules, all minutely. They have a crate to
//! themselves because they are slow to compile.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bench_harness::Tally;
use blackops::prelude::*;

/// One schedule. Its handler marks its position in the application's `Arc<Tally>`, and notes
/// its start in the [`Delays`].
pub struct Schedule {
    pub name: &'static str,
    /// [`App::only`] for its operation.
    pub add_to: fn(App) -> App,
}

/// How long after its slot each handler started.
#[derive(Clone, Default)]
pub struct Delays(Arc<Mutex<Vec<Duration>>>);

impl Delays {
    fn note(&self, context: &ExecutionContext) {
        let slot = context.schedule().map(|slot| SystemTime::from(slot.scheduled_at()));
        let delay = slot.and_then(|slot| slot.elapsed().ok());
        self.0.lock().expect("nothing panics with it").extend(delay);
    }

    pub fn sorted(&self) -> Vec<Duration> {
        let mut delays = self.0.lock().expect("nothing panics with it").clone();
        delays.sort();
        delays
    }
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
                delays: Delays,
            }

            impl Handler for $operation {
                type Value = ();
                type Outcome = ();

                async fn handle(&self, (): (), context: &ExecutionContext) -> blackops::Result<()> {
                    self.delays.note(context);
                    self.tally.mark($index);
                    Ok(())
                }
            }
        )*
    };
}

include!(concat!(env!("OUT_DIR"), "/set.rs"));
