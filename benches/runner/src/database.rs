//! A fresh database for each run.

use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const NAME: &str = "bench";

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Store {
    Postgres,
    Sqlite,
}

impl Store {
    /// Calls `run` with the URL of an empty database, and removes the database afterwards.
    pub fn with_database<T>(self, run: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        match self {
            Self::Postgres => with_postgres(run),
            Self::Sqlite => with_sqlite(run),
        }
    }
}

fn with_postgres<T>(run: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let admin = env::var("BLACKOPS_TEST_POSTGRES_URL")
        .context("no PostgreSQL server was given; start this through benches/run")?;
    let (server, _) = admin.rsplit_once('/').context("the server's URL names no database")?;
    psql(&admin, &format!("CREATE DATABASE {NAME}"))?;
    // No run should pay for flushing what came before it.
    psql(&admin, "CHECKPOINT")?;
    let outcome = run(&format!("{server}/{NAME}"));
    psql(&admin, &format!("DROP DATABASE {NAME} WITH (FORCE)"))?;
    outcome
}

fn psql(url: &str, sql: &str) -> Result<()> {
    let mut command = Command::new("psql");
    command.args(["--no-psqlrc", "--quiet", "--command", sql, url]);
    let status = command.status().context("could not start psql")?;
    ensure!(status.success(), "`{sql}` failed");
    Ok(())
}

fn with_sqlite<T>(run: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    // The system's temporary folder may be in memory, where a sync costs nothing.
    let folder = env::current_exe()?.with_file_name(format!("sqlite-{}", process::id()));
    fs::create_dir(&folder)?;
    let outcome = run(&format!("sqlite://{}/{NAME}.db", folder.display()));
    fs::remove_dir_all(&folder)?;
    outcome
}
