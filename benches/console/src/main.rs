//! How long the console's pages take with 5,000,000 operations stored, on either store.

mod application;
mod fill;
mod visit;

use anyhow::Result;
use bench_harness::{Call, scaled};
use blackops::console::Console;
use blackops::{App, Database};
use serde::Deserialize;
use tokio::net::TcpListener;

const OPERATIONS: usize = 5_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Case {
    /// One in a hundred waits, and the rest have ended.
    History,
    /// The other way round.
    Backlog,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Call { case, url, .. } = Call::parse()?;
    let operations = scaled(OPERATIONS)?;
    let waiting = match case {
        Case::History => operations / 100,
        Case::Backlog => operations - operations / 100,
    };
    let database = Database::from_url(&url)?;
    database.migrate().await?;
    let runtime = App::new().connect(database).await?;
    let run = application::seed(&runtime).await?;
    fill::fill(&url, operations, waiting).await?;
    eprintln!("stored {operations} operations");

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Console::new(&runtime).router()).into_future());
    let figures = tokio::task::spawn_blocking(move || visit::measure(&origin, run, waiting));
    println!("{}", figures.await??);
    Ok(())
}
