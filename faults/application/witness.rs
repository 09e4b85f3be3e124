//! A process's line to the ledger, and to the gates that the driver opens.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use blackops::ExecutionContext;

use crate::entry::{Entry, RUNS_PER_PROCESS, Run, Start, now};

#[derive(Clone)]
pub struct Witness(Arc<Shared>);

struct Shared {
    ledger: File,
    folder: PathBuf,
    next_run: AtomicI64,
    on_postgres: bool,
}

impl Witness {
    /// `FAULTS_PROCESS` is a number that no other process of the round has had.
    pub(crate) fn open() -> io::Result<Self> {
        let variable =
            |name| std::env::var(name).map_err(|_| io::Error::other("run scripts/faults"));
        let process: i64 = variable("FAULTS_PROCESS")?.parse().map_err(io::Error::other)?;
        let folder = PathBuf::from(variable("FAULTS_FOLDER")?);
        Ok(Self(Arc::new(Shared {
            ledger: File::options().write(true).open(folder.join("ledger.pipe"))?,
            folder,
            next_run: AtomicI64::new(process * RUNS_PER_PROCESS),
            on_postgres: variable("BLACKOPS_DATABASE_URL")?.starts_with("postgres"),
        })))
    }

    /// One short write to a pipe, so lines never mix, have one order, and outlive a SIGKILL.
    pub fn note(&self, entry: &Entry) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        (&self.0.ledger).write_all(&line)
    }

    pub fn next_run(&self) -> Run {
        self.0.next_run.fetch_add(1, Relaxed)
    }

    pub fn start(&self, context: &ExecutionContext) -> io::Result<Run> {
        let (id, attempt, run) = (context.operation_id(), context.attempt(), self.next_run());
        let slot = context.schedule();
        let slot = slot.map(|it| Box::new((it.name().into(), it.scheduled_at().timestamp() / 60)));
        self.note(&Entry::Started(Start { id, attempt, run, at: now(), slot })).map(|()| run)
    }

    pub fn is_open(&self, gate: &str) -> bool {
        self.0.folder.join(gate).exists()
    }

    pub fn on_postgres(&self) -> bool {
        self.0.on_postgres
    }
}
