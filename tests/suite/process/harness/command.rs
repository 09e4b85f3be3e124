//! A process, from its arguments to its exit.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::until;

#[must_use]
pub struct Invocation {
    command: Command,
    // Files, because a pipe that nobody reads would fill up and block the process.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Invocation {
    /// Starts from an empty environment, so that the developer's own database is out of reach.
    pub(super) fn new(binary: &Path, words: &str, folder: &Path) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut command = Command::new(binary);
        command.args(words.split_whitespace()).current_dir(folder).env_clear();
        command.stdin(Stdio::null());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { command, stdout, stderr }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn within(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(mut self, source: impl Into<Stdio>) -> Self {
        self.command.stdin(source);
        self
    }

    /// Sends both streams to a pipe whose reader has gone.
    pub fn into_closed_pipe(mut self) -> Self {
        let (_, writer) = std::io::pipe().unwrap();
        self.command.stdout(writer.try_clone().unwrap()).stderr(writer);
        self
    }

    /// Leaves the fixture with these schedules only, separated by commas.
    pub fn schedules(self, names: &str) -> Self {
        self.env("FIXTURE_SCHEDULES", names)
    }

    /// What the handler of a schedule does in this process.
    pub fn script(self, schedule: &str, script: Value) -> Self {
        self.env(&format!("FIXTURE_SCRIPT_{}", schedule.replace('.', "_")), script.to_string())
    }

    pub fn value(self, script: Value) -> Self {
        self.arg("--value").arg(script.to_string())
    }

    pub fn spawn(mut self) -> Process {
        Process { child: self.command.spawn().unwrap(), invocation: self }
    }

    pub async fn run(self) -> Finished {
        self.spawn().finish().await
    }
}

/// Killed when it is dropped, so that a failed test leaves nothing running.
pub struct Process {
    child: Child,
    invocation: Invocation,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends `TERM`, `STOP` and so on. The standard library can only send `KILL`.
    pub fn signal(&self, name: &str) {
        let kill = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.id())).status();
        assert!(kill.unwrap().success());
    }

    pub async fn kill(mut self) {
        self.child.kill().unwrap();
        self.finish().await;
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(&self.invocation.stdout)
    }

    /// Waits for `text` on either stream.
    pub async fn prints(&self, text: &str) {
        let streams = [&self.invocation.stdout, &self.invocation.stderr];
        let printed = async || streams.iter().any(|stream| read(stream).contains(text));
        until(&format!("the process prints {text:?}"), printed).await;
    }

    /// Where it serves `--metrics`.
    pub async fn monitor(&self) -> std::net::SocketAddr {
        self.prints("/metrics").await;
        let log = read(&self.invocation.stderr);
        log.split_once("serving http://").unwrap().1.split_once('/').unwrap().0.parse().unwrap()
    }

    pub async fn finish(mut self) -> Finished {
        let what = format!("{:?} ends", self.invocation.command);
        until(&what, async || self.child.try_wait().unwrap().is_some()).await;
        Finished {
            status: self.child.wait().unwrap(),
            stdout: read(&self.invocation.stdout),
            stderr: read(&self.invocation.stderr),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        self
    }

    /// Asserts that either stream has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.mentions(text), "no {text:?} in {self:#?}");
        self
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// The whole of standard output, which must be one report.
    #[track_caller]
    pub fn json(&self) -> Value {
        let json: Value = serde_json::from_str(&self.stdout).unwrap_or_default();
        assert_eq!(json["schemaVersion"], 1, "{self:#?}");
        json
    }

    /// The report of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> Value {
        self.exits(0).json()
    }

    /// Asserts the exit code and the exact report of a failure with `--json`.
    #[track_caller]
    pub fn fails(self, exit: i32, code: &str) -> Self {
        let report = format!("{{\"schemaVersion\":1,\"status\":\"failed\",\"code\":\"{code}\"}}\n");
        assert_eq!(self.stdout, report, "{self:#?}");
        self.exits(exit)
    }

    #[track_caller]
    pub fn misconfigured(self, cause: &str) -> Self {
        self.fails(2, "configuration_error").says(cause)
    }

    #[track_caller]
    pub fn operation_id(&self) -> String {
        self.json()["operation_id"].as_str().unwrap().into()
    }
}
