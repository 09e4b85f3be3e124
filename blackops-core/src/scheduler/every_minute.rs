//! A scheduler that stays running.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::run::{Scope, run};
use super::tick::{Tally, TickObserver};
use crate::calendar::floor_to_minute;
use crate::error::{Fallible, RuntimeError};
use crate::runner::Backoff;
use crate::runtime::Runtime;
use crate::task::Timing;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Runs overlap, so that a slow inline handler does not hold up the next minute.
pub(super) async fn every_minute(
    runtime: Runtime,
    timing: Timing,
    observer: TickObserver,
    alive: impl Fn(),
    stop: CancellationToken,
) -> Fallible<()> {
    // Calendars are made on first use, which would otherwise make the first slots late.
    for (_, entry) in runtime.registry().schedules() {
        entry.calendar()?;
    }
    let tally = Tally::default();
    let failed = || observer.tell(tally.take(false));
    let tick_and_run = || async {
        let (dispatched, told) = oneshot::channel();
        let run =
            run(runtime.clone(), timing, stop.clone(), Scope::All, tally.clone(), Some(dispatched));
        let tell = async {
            if told.await.is_ok() {
                observer.tell(tally.take(true));
            }
        };
        tokio::join!(run, tell).0.inspect_err(|_| failed())
    };
    let (mut runs, mut result) = (FuturesUnordered::new(), Ok(()));
    let mut tick = Box::pin(next_minute(&runtime, None, Duration::ZERO, &failed));
    while !stop.is_cancelled() || !runs.is_empty() {
        tokio::select! {
            minute = &mut tick, if !stop.is_cancelled() => {
                // A long catch-up ends no tick, and a restart would only begin it again.
                alive();
                runs.push(tick_and_run());
                tick = Box::pin(next_minute(&runtime, Some(minute), Duration::ZERO, &failed));
            }
            Some(ended) = runs.next() => match ended {
                Ok(_) => {}
                Err(error @ RuntimeError::Storage(_)) => {
                    tracing::warn!(target: "blackops", "{error}; trying again");
                    tick = Box::pin(next_minute(&runtime, None, RETRY_PAUSE, &failed));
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
    failed: &impl Fn(),
) -> DateTime<Utc> {
    let store = runtime.store();
    if !pause.is_zero() {
        tokio::time::sleep(pause).await;
    }
    let mut backoff = Backoff::default();
    loop {
        let read = async {
            let tx = store.read().await?;
            let reading = tx.reading;
            tx.commit().await.map(|()| reading)
        };
        let reading = match read.await {
            Ok(reading) => reading,
            Err(error) => {
                failed();
                let _ = backoff.wait(error, Duration::MAX).await;
                continue;
            }
        };
        let minute = floor_to_minute(reading.time);
        if Some(minute) != last {
            return minute;
        }
        store.clock().reach(Some(minute + Duration::from_secs(60)), reading).await;
    }
}
