//! Sends each [`Case`] to the code that measures it.

mod drain;
mod enqueue;
mod pickup;

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::process::{peak_mb, run_producer};
use crate::{Case, Contestant};

pub(crate) async fn measure<C: Contestant>(contestant: Arc<C>, case: Case) -> Result<Value> {
    Ok(match case {
        Case::Bulk => json!({ "per_second": enqueue::bulk(&*contestant).await? }),
        Case::Single | Case::SingleTx => {
            json!({ "per_second": enqueue::single(&contestant, case == Case::SingleTx).await? })
        }
        Case::Drain | Case::DrainDefault => {
            json!({ "per_second": drain::rate(&contestant).await?, "peak_mb": peak_mb() })
        }
        Case::Pickup => {
            json!({ "p50_ms": pickup::p50_ms(&contestant, pickup::send(&*contestant)).await? })
        }
        Case::PickupRemote => {
            json!({ "p50_ms": pickup::p50_ms(&contestant, run_producer()).await? })
        }
    })
}

/// The half of a case that [`run_producer`] starts in another process.
pub(crate) async fn produce<C: Contestant>(contestant: Arc<C>, case: Case) -> Result<Value> {
    Ok(match case {
        Case::Drain | Case::DrainDefault => json!(drain::fill(&*contestant).await?),
        Case::PickupRemote => json!(pickup::send(&*contestant).await?),
        _ => bail!("{case:?} has no separate producer"),
    })
}
