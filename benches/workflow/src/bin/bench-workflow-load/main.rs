//! BlackOps alone: long workflows, wide ones, and many that are asleep.

mod asleep;
mod large;

use std::process::exit;

use anyhow::Result;
use bench_harness::{Call, scaled};
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
enum Case {
    #[serde(rename = "steps_1000")]
    Steps1000,
    #[serde(rename = "steps_10000")]
    Steps10000,
    #[serde(rename = "children_1000")]
    Children1000,
    #[serde(rename = "children_10000")]
    Children10000,
    #[serde(rename = "none_asleep")]
    NoneAsleep,
    #[serde(rename = "many_asleep")]
    ManyAsleep,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Call { case, url, is_helper } = Call::parse()?;
    let figures = match case {
        Case::Steps1000 => large::steps(&url, scaled(1000)?).await?,
        Case::Steps10000 => large::steps(&url, scaled(10_000)?).await?,
        Case::Children1000 => large::children(&url, scaled(1000)?).await?,
        Case::Children10000 => large::children(&url, scaled(10_000)?).await?,
        Case::NoneAsleep | Case::ManyAsleep => {
            let jobs = scaled(100_000)?;
            let sleepers = if let Case::ManyAsleep = case { jobs } else { 0 };
            if is_helper {
                return asleep::fill(&url, sleepers, jobs).await;
            }
            asleep::drain(&url, sleepers, jobs).await?
        }
    };
    println!("{figures}");
    // The database is about to be dropped, so a worker has no reason to stop gracefully.
    exit(0)
}
