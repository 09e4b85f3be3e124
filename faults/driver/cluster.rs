//! A throwaway PostgreSQL. Its servers listen only on sockets in its own folder.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tokio::sync::watch;

use crate::Fallible;
use crate::patience::until;
use crate::proxy::Upstream;

/// The kernel never goes down here, so `fsync` would only make crash recovery slow.
const SETTINGS: &str = "-c listen_addresses= -c unix_socket_permissions=0700 -c max_connections=300
                        -c fsync=off -c timezone=UTC -c wal_keep_size=512MB";

pub struct Cluster {
    programs: Programs,
    primary: Server,
    upstream: watch::Sender<PathBuf>,
}

struct Programs {
    bin: PathBuf,
    folder: PathBuf,
    /// PostgreSQL refuses to run as root.
    user: Option<(u32, u32)>,
}

pub struct Server {
    /// Names its folder, and its socket in place of a port.
    number: u16,
    data: PathBuf,
    process: Child,
}

impl Cluster {
    pub async fn create(folder: PathBuf) -> Fallible<Self> {
        let bin = std::env::var_os("POSTGRES_BIN").ok_or("POSTGRES_BIN is not set")?.into();
        let user = if geteuid().is_root() { Some((nobody("-u")?, nobody("-g")?)) } else { None };
        std::fs::create_dir(&folder)?;
        std::os::unix::fs::chown(&folder, user.map(|it| it.0), user.map(|it| it.1))?;

        let (data, programs) = (folder.join("1"), Programs { bin, folder, user });
        programs.run("initdb", "-U postgres -A trust -E UTF8 --no-locale --no-sync", &data).await?;
        let primary = programs.start(1).await?;
        Ok(Self { upstream: watch::Sender::new(primary.socket()), programs, primary })
    }

    pub fn upstream(&self) -> Upstream {
        self.upstream.subscribe()
    }

    /// Ends every process of the primary at once, with no checkpoint.
    pub async fn crash(&mut self) -> Fallible {
        self.primary.signal(Signal::QUIT)?;
        until("PostgreSQL has died", async || self.primary.has_exited()).await
    }

    pub async fn restart(&mut self) -> Fallible {
        self.primary = self.programs.start(self.primary.number).await?;
        Ok(())
    }

    /// Replaces the primary's extra settings, for open sessions too.
    pub fn configure(&mut self, settings: &str) -> Fallible {
        std::fs::write(self.primary.data.join("postgresql.auto.conf"), settings)?;
        self.primary.signal(Signal::HUP)
    }

    pub async fn start_standby(&self) -> Fallible<Server> {
        let (Programs { folder, .. }, number) = (&self.programs, self.primary.number);
        let copy = format!("-U postgres -h {} -p {number} -R -c fast --no-sync", folder.display());
        self.programs.run("pg_basebackup", &copy, &folder.join((number + 1).to_string())).await?;
        self.programs.start(number + 1).await
    }

    /// New connections go to the standby even before it can write, as behind a moved address.
    pub async fn promote(&mut self, standby: Server) -> Fallible {
        self.upstream.send_replace(standby.socket());
        let old = std::mem::replace(&mut self.primary, standby);
        self.programs.run("pg_ctl", "promote -w -t 120", &self.primary.data).await?;
        Ok(std::fs::remove_dir_all(&old.data)?)
    }
}

impl Programs {
    fn command(&self, program: &str, words: &str, data: &Path) -> Fallible<Command> {
        let log = File::options().create(true).append(true).open(self.folder.join("log"))?;
        let mut command = Command::new(self.bin.join(program));
        command.args(words.split_whitespace()).arg("-D").arg(data).current_dir(&self.folder);
        command.env_clear().stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        if let Some((user, group)) = self.user {
            command.uid(user).gid(group);
        }
        Ok(command)
    }

    async fn run(&self, program: &str, words: &str, data: &Path) -> Fallible {
        let mut command = self.command(program, words, data)?;
        match tokio::task::spawn_blocking(move || command.status()).await??.success() {
            true => Ok(()),
            false => Err(self.failure(program)),
        }
    }

    async fn start(&self, number: u16) -> Fallible<Server> {
        let data = self.folder.join(number.to_string());
        let words = format!("{SETTINGS} -k {} -p {number}", self.folder.display());
        let process = self.command("postgres", &words, &data)?.spawn()?;
        let mut server = Server { number, data, process };
        until("PostgreSQL starts", async || server.is_ready() || server.has_exited()).await?;
        if server.has_exited() { Err(self.failure("postgres")) } else { Ok(server) }
    }

    fn failure(&self, program: &str) -> Box<dyn std::error::Error + Send + Sync> {
        let log = std::fs::read_to_string(self.folder.join("log")).unwrap_or_default();
        format!("{program} failed: {}", log.lines().last().unwrap_or_default()).into()
    }
}

impl Server {
    fn socket(&self) -> PathBuf {
        self.data.with_file_name(format!(".s.PGSQL.{}", self.number))
    }

    fn is_ready(&self) -> bool {
        let status = std::fs::read_to_string(self.data.join("postmaster.pid")).unwrap_or_default();
        status.starts_with(&format!("{}\n", self.process.id())) && status.trim().ends_with("ready")
    }

    fn has_exited(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }

    fn signal(&mut self, signal: Signal) -> Fallible {
        if self.has_exited() {
            return Err("PostgreSQL is not running".into());
        }
        Ok(kill_process(Pid::from_child(&self.process), signal)?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.signal(Signal::QUIT);
        let _ = self.process.wait();
    }
}

fn nobody(flag: &str) -> Fallible<u32> {
    let output = Command::new("id").args([flag, "nobody"]).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}
