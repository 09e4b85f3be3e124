//! Times every feature through the library, the command line (`$`) and the console (`GET`), on both
//! stores, at one size and at ten times that. Work marked `*` should then take ten times as long, and
//! the rest no longer.

mod application;
mod commands;
mod library;
mod pages;
mod timings;

use std::process::ExitCode;

use anyhow::{Context, Result};
use blackops::Database;

use crate::timings::Timings;

/// How many there are of each kind: jobs, dead letters, workflows, calls, schedules and so on.
const SMALL: usize = 1000;

async fn sweep(url: &str, size: usize) -> Result<Timings> {
    let (database, mut times) = (Database::from_url(url)?, Timings::default());
    database.migrate().await?;
    let app = application::app().connect(database).await?;
    let known = library::fill(&app, size, &mut times).await?;
    library::operate(&app, &known, &mut times).await?;
    commands::operate(url, &known, &mut times).await?;
    pages::visit(&app, &known, &mut times).await?;
    library::empty(&app, &known, &mut times).await?;
    app.close().await;
    Ok(times)
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    if std::env::var_os(commands::AS_APPLICATION).is_some() {
        return Ok(blackops::run(application::app()).await);
    }
    let server =
        std::env::var("BLACKOPS_TEST_POSTGRES_URL").context("start this through benches/run")?;
    let (server, _) = server.rsplit_once('/').context("the server's URL names no database")?;
    // The system's temporary folder may be in memory, where a sync costs nothing.
    let folder = std::env::current_exe()?.with_file_name(format!("sqlite-{}", std::process::id()));
    std::fs::create_dir(&folder)?;
    let (small, mut columns) = (bench_harness::scaled(SMALL)?, Vec::new());
    for store in [server.to_owned(), format!("sqlite:{}", folder.display())] {
        for size in [small, 10 * small] {
            columns.push(sweep(&format!("{store}/sweep{size}"), size).await?.0);
        }
    }
    std::fs::remove_dir_all(&folder)?;

    println!("{:58}{:^26}{:^26}", "milliseconds", "PostgreSQL", "SQLite");
    for (row, (name, _)) in columns[0].iter().enumerate() {
        let stores = columns.chunks(2).map(|sizes| {
            let (small, large) = (sizes[0][row].1, sizes[1][row].1);
            format!("{small:9.1}{large:9.1}{:7.1}x", large / small)
        });
        println!("{name:58}{}", stores.collect::<String>());
    }
    Ok(ExitCode::SUCCESS)
}
