//! BlackOps draining PostgreSQL under loads that are harder than the plain drain in one way each.
//!
//! It is apart from `bench-blackops` so that its operations never weigh on the peers' comparison.

mod crew;
mod drain;
mod fill;
mod load;
mod operations;

use std::process::exit;

use anyhow::Result;
use bench_harness::Call;
use serde_json::json;

#[tokio::main]
async fn main() -> Result<()> {
    let Call { case, url, is_helper } = Call::parse()?;
    match is_helper {
        true => crew::serve(case, &url).await?,
        false => println!("{}", json!({ "per_second": drain::rate(case, &url).await? })),
    }
    // The database is about to be dropped, so a worker has no reason to stop gracefully.
    exit(0)
}
