//! The application's processes, under a supervisor that does nothing but restart those that exit.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use application::{Program, schedules};
use chrono::{DateTime, TimeDelta, Utc};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::Fallible;
use crate::patience::{lock, until};
use crate::store::{Route, Store};

pub const LEASE: Duration = Duration::from_secs(2);

const SCHEDULER: &str = "schedule daemon";

/// What a daemon logs once it has opened the database.
const GREETINGS: [&str; 2] = ["the worker has started", "evaluating schedules"];

/// What a scheduler logs after a good tick.
const GOOD_TICK: &str = "tick ok=true";

/// The exit code of a Rust program that has panicked.
const PANICKED: i32 = 101;

/// The program of each worker, and its concurrency.
const WORKERS: [(Program, usize); 5] = {
    use Program::*;
    [(New, 200), (New, 16), (Old, 50), (Billing, 50), (Billing, 16)]
};

pub struct Fleet {
    /// The first always runs the new release, and the third the old one until the round ends.
    pub workers: Vec<Process>,
    pub others: Vec<Process>,
    pub deaths: Mutex<Vec<Death>>,
}

/// An exit that the driver did not ask for.
#[derive(Clone)]
pub struct Death {
    pub name: String,
    /// No other process of the round has had it.
    pub number: i64,
    pub status: ExitStatus,
}

pub struct Process {
    /// A worker also serves a queue of this name, which no other does.
    pub name: String,
    pub route: Route,
    role: Role,
    folder: PathBuf,
    state: Mutex<State>,
}

enum Role {
    /// Runs until it is stopped.
    Daemon(String),
    /// `schedule run`, again and again.
    Cron,
    /// `schedule backfill`, again and again, each time from a later slot than this cursor.
    Backfill(DateTime<Utc>),
}

impl Role {
    fn words(&self, lives: usize) -> String {
        match self {
            Self::Daemon(words) => words.clone(),
            Self::Cron => "schedule run".into(),
            Self::Backfill(cursor) => {
                let name = schedules::NAMES[lives % 2];
                let from = *cursor + TimeDelta::minutes(1 + lives as i64 % (schedules::MISSED - 5));
                let [from, to] = [from, from + TimeDelta::minutes(4)].map(|it| it.to_rfc3339());
                format!("schedule backfill {name} --from {from} --to {to}")
            }
        }
    }
}

struct State {
    /// How often it has been started.
    lives: usize,
    retired: bool,
    program: Program,
    life: Option<Life>,
    not_before: Instant,
}

struct Life {
    child: Child,
    number: i64,
    heard: Arc<Heard>,
    told_to_end: bool,
}

/// What a process has logged.
#[derive(Default)]
struct Heard {
    /// It has got past its start, where a database that is down is a reason to exit.
    up: AtomicBool,
    ticked: AtomicBool,
}

impl Fleet {
    pub async fn new(store: &Store, folder: &Path, cursor: DateTime<Utc>) -> Fallible<Self> {
        let process = async |name: &str, program, role| -> Fallible<Process> {
            let not_before = Instant::now();
            let state =
                Mutex::new(State { lives: 0, retired: false, program, life: None, not_before });
            let route = store.route().await?;
            Ok(Process { name: name.into(), route, role, folder: folder.into(), state })
        };
        let mut workers = Vec::new();
        for (program, slots) in WORKERS {
            let name = format!("worker-{}", workers.len() + 1);
            let words = format!("worker run --concurrency {slots} --queue default,narrow,{name}");
            workers.push(process(&name, program, Role::Daemon(words)).await?);
        }
        let mut others = vec![process("cron", Program::Old, Role::Cron).await?];
        for (number, program) in [(1, Program::New), (2, Program::Old)] {
            let daemon = Role::Daemon(SCHEDULER.into());
            others.push(process(&format!("scheduler-{number}"), program, daemon).await?);
            let backfill = Role::Backfill(cursor);
            others.push(process(&format!("backfill-{number}"), program, backfill).await?);
        }
        Ok(Self { workers, others, deaths: Mutex::default() })
    }

    /// Leaves only the daemons, so that the work can come to an end.
    pub async fn retire_one_shots(&self) -> Fallible {
        let one_shots = || self.all().filter(|it| !it.is_daemon());
        one_shots().for_each(|it| lock(&it.state).retired = true);
        let have_ended = async || one_shots().all(|it| lock(&it.state).life.is_none());
        until("the one-shot commands end", have_ended).await
    }

    /// Without a greeting, a daemon's exit would be taken for a start that failed.
    pub async fn greetings(&self) -> Fallible {
        for daemon in self.all().filter(|it| it.is_daemon()) {
            daemon.logs("that it has started", |heard| &heard.up).await?;
        }
        Ok(())
    }

    /// Waits for another good tick from each scheduler. One that is stuck leaves no other trace,
    /// because the rest do its work.
    pub async fn ticks(&self) -> Fallible {
        let schedulers = || self.others.iter().filter(|it| it.is_daemon());
        for scheduler in schedulers() {
            lock(&scheduler.state).life.iter().for_each(|it| it.heard.ticked.store(false, Relaxed));
        }
        for scheduler in schedulers() {
            scheduler.logs("a good tick", |heard| &heard.ticked).await?;
        }
        Ok(())
    }

    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.workers.iter().chain(&self.others)
    }

    /// Ends only if a process cannot be started.
    pub async fn supervise(&self) -> Fallible<std::convert::Infallible> {
        loop {
            for process in self.all() {
                lock(&self.deaths).extend(process.tend()?);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }
}

impl Process {
    fn is_daemon(&self) -> bool {
        matches!(self.role, Role::Daemon(_))
    }

    async fn logs(&self, what: &str, flag: fn(&Heard) -> &AtomicBool) -> Fallible {
        let has = |life: &Life| flag(&life.heard).load(Relaxed);
        let logged = async || lock(&self.state).life.as_ref().is_some_and(has);
        until(&format!("{} logs {what}", self.name), logged).await
    }

    /// Starts it if it is not running.
    fn tend(&self) -> Fallible<Option<Death>> {
        let state = &mut *lock(&self.state);
        let Some(life) = &mut state.life else {
            if !state.retired && state.not_before <= Instant::now() {
                state.life = Some(self.spawn(state.program, state.lives)?);
                state.lives += 1;
            }
            return Ok(None);
        };
        let Some(status) = life.child.try_wait()? else { return Ok(None) };
        let crashes = [Signal::ABORT, Signal::SEGV].map(|it| Some(it.as_raw()));
        let crashed = status.code() == Some(PANICKED) || crashes.contains(&status.signal());
        let died = crashed || !life.told_to_end && life.heard.up.load(Relaxed);
        let death = died.then(|| Death { name: self.name.clone(), number: life.number, status });
        let pause = Duration::from_millis(if died || life.told_to_end { 0 } else { 700 });
        (state.life, state.not_before) = (None, Instant::now() + pause);
        Ok(death)
    }

    fn spawn(&self, program: Program, lives: usize) -> Fallible<Life> {
        static STARTED: AtomicI64 = AtomicI64::new(1);
        let (number, words) = (STARTED.fetch_add(1, Relaxed), self.role.words(lives));
        let logs = if words == SCHEDULER { "info,blackops=debug" } else { "info" };
        let binary = format!("faults-{program:?}").to_lowercase();
        // A pipe, because a file would fall under the file size limit.
        let (output, input) = std::io::pipe()?;
        let child = Command::new(std::env::current_exe()?.with_file_name(binary))
            .args(words.split(' '))
            .args(["--grace=1s", &format!("--lease={}s", LEASE.as_secs())])
            .current_dir(&self.folder)
            .env_clear()
            .env("BLACKOPS_DATABASE_URL", &self.route.url)
            .env("FAULTS_FOLDER", &self.folder)
            .env("BLACKOPS_LOG", logs)
            .env("FAULTS_PROCESS", number.to_string())
            .stdin(Stdio::null())
            .stdout(input.try_clone()?)
            .stderr(input)
            .spawn()?;
        let life = Life { child, number, heard: Arc::default(), told_to_end: false };

        let (heard, path) = (life.heard.clone(), self.folder.join(format!("{}.log", self.name)));
        let mut log = File::options().create(true).append(true).open(path)?;
        std::thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                heard.up.fetch_or(GREETINGS.iter().any(|it| line.contains(it)), Relaxed);
                heard.ticked.fetch_or(line.contains(GOOD_TICK), Relaxed);
                let _ = log.write_all(format!("{line}\n").as_bytes());
            }
        });
        Ok(life)
    }

    /// Acts on the process, if there is one. Until the supervisor has reaped it, its id is its own.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub fn with_id(&self, action: impl FnOnce(Pid) -> Result<(), Errno>) -> Fallible {
        match lock(&self.state).life.as_ref().map(|life| action(Pid::from_child(&life.child))) {
            // It may have just died.
            None | Some(Ok(()) | Err(Errno::SRCH)) => Ok(()),
            Some(Err(error)) => Err(format!("{}: {error}", self.name).into()),
        }
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(life) = &mut lock(&self.state).life {
            life.told_to_end |= [Signal::KILL, Signal::TERM].contains(&signal);
            let _ = kill_process(Pid::from_child(&life.child), signal);
        }
    }

    pub async fn running(&self) -> Fallible {
        until(&format!("{} runs", self.name), async || lock(&self.state).life.is_some()).await
    }

    pub fn program(&self) -> Program {
        lock(&self.state).program
    }

    /// Stops it with SIGTERM. The supervisor then starts `program` in its place.
    pub async fn deploy(&self, program: Program) -> Fallible {
        lock(&self.state).program = program;
        let stopping = || lock(&self.state).life.as_ref().is_some_and(|life| life.told_to_end);
        self.signal(Signal::TERM);
        until(&format!("{} obeys SIGTERM", self.name), async || !stopping()).await
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
