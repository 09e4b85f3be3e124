//! A scheduler that stays running.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio_util::sync::CancellationToken;

use super::run::run;
use crate::calendar::floor_to_minute;
use crate::error::{Fallible, RuntimeError};
use crate::runtime::Runtime;
use crate::task::Timing;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Runs overlap, so that a slow inline handler does not hold up the next minute.
pub(super) async fn every_minute(
    runtime: Runtime,
    timing: Timing,
    stop: CancellationToken,
) -> Fallible<()> {
    let (mut runs, mut result) = (FuturesUnordered::new(), Ok(()));
    let mut tick = Box::pin(next_minute(&runtime, None, Duration::ZERO));
    while !stop.is_cancelled() || !runs.is_empty() {
        tokio::select! {
            minute = &mut tick, if !stop.is_cancelled() => {
                runs.push(run(runtime.clone(), timing, stop.clone()));
                tick = Box::pin(next_minute(&runtime, Some(minute), Duration::ZERO));
            }
            Some(ended) = runs.next() => match ended {
                Ok(_) => {}
                Err(error @ RuntimeError::Storage(_)) => {
                    tracing::warn!(target: "blackops", "{error}; trying again");
                    tick = Box::pin(next_minute(&runtime, None, RETRY_PAUSE));
                }
                Err(error) => {
                    result = Err(error);
                    stop.cancel();
                }
            },
            () = stop.cancelled(), if !stop.is_cancelled() => {}
            else => break,
        }
    }
    result
}

/// Waits until the database's clock is in another minute than `last`, and gives that minute.
async fn next_minute(
    runtime: &Runtime,
    last: Option<DateTime<Utc>>,
    pause: Duration,
) -> DateTime<Utc> {
    let store = runtime.store();
    if !pause.is_zero() {
        tokio::time::sleep(pause).await;
    }
    loop {
        let read = async {
            let tx = store.read().await?;
            let reading = tx.reading;
            tx.commit().await.map(|()| reading)
        };
        let Ok(reading) = read.await else {
            tokio::time::sleep(RETRY_PAUSE).await;
            continue;
        };
        let minute = floor_to_minute(reading.time);
        if Some(minute) != last {
            return minute;
        }
        store.clock().reach(Some(minute + Duration::from_secs(60)), reading).await;
    }
}
