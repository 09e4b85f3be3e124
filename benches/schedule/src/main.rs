//! What one scheduler run costs, on either store.

mod application;
mod cases;
mod store;

use anyhow::Result;
use bench_harness::Call;
use bench_schedule_set::{DEFERRED, INLINE};
use serde::Deserialize;

use crate::cases::{due, idle, outage, punctual, run_time};
use crate::store::Store;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Case {
    #[serde(rename = "deferred_100")]
    Deferred100,
    #[serde(rename = "deferred_1000")]
    Deferred1000,
    #[serde(rename = "inline_100")]
    Inline100,
    #[serde(rename = "inline_1000")]
    Inline1000,
    Outage,
    Idle,
    DaemonInline,
    DaemonDeferred,
    RunTimeAlone,
    RunTimeFew,
    RunTimeMany,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Call { case, url, .. } = Call::parse()?;
    let store = Store::create(url).await?;
    let figures = match case {
        Case::Deferred100 => due::measure(&store, &DEFERRED[..100]).await?,
        Case::Deferred1000 => due::measure(&store, &DEFERRED[..1000]).await?,
        Case::Inline100 => due::measure(&store, &INLINE[..100]).await?,
        Case::Inline1000 => due::measure(&store, &INLINE[..1000]).await?,
        Case::Outage => outage::measure(&store).await?,
        Case::Idle => idle::measure(&store).await?,
        Case::DaemonInline => punctual::measure(&store, &INLINE[..1000]).await?,
        Case::DaemonDeferred => punctual::measure(&store, &DEFERRED[..1000]).await?,
        Case::RunTimeAlone => run_time::measure(&store, 100, 100).await?,
        Case::RunTimeFew => run_time::measure(&store, 100_000, 100).await?,
        Case::RunTimeMany => run_time::measure(&store, 100_000, 10_000).await?,
    };
    println!("{figures}");
    Ok(())
}
