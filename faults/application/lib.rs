//! The application that the faults are aimed at. Its handlers tell the ledger what they do.

pub mod contracts;
#[macro_use]
pub mod effects;
pub mod entry;
pub mod jobs;
pub mod limited;
pub mod schedules;
mod witness;
pub mod workflows;

use std::process::ExitCode;

use blackops::App;
use tokio::signal::unix::{SignalKind, signal};

pub use self::witness::Witness;

/// Few and known, so that a handler can block them all.
const THREADS: usize = 2;

/// The two releases of the shop, and the application that it calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Old,
    New,
    Billing,
}

impl Program {
    pub fn namespace(self) -> &'static str {
        if self == Self::Billing { "billing" } else { "shop" }
    }
}

pub fn main(program: Program) -> std::io::Result<ExitCode> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(THREADS).enable_all().build()?;
    runtime.block_on(async {
        // So that a write past the file size limit fails as on a full disk, and does not kill.
        let _ignored = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        let app = App::new()
            .namespace(program.namespace())
            .provide(program)
            .provide_with(|_| async { Ok(Witness::open()?) });
        Ok(blackops::run(app).await)
    })
}
