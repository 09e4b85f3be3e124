//! Bounded waits.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::Fallible;

/// Far longer than any fault and the product's own time-outs, so that only a failure reaches it.
pub const PATIENCE: Duration = Duration::from_secs(150);

/// Ends a try on a connection that has gone silent.
const ONE_TRY: Duration = Duration::from_secs(35);

const PAUSE: Duration = Duration::from_millis(50);

/// Tries until it works, as a careful application does.
pub async fn insist<T, E: Display, F: IntoFuture<Output = Result<T, E>>>(
    what: &str,
    mut action: impl FnMut() -> F,
) -> Fallible<T> {
    let started = Instant::now();
    loop {
        let problem = match timeout(ONE_TRY, action()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer".into(),
        };
        if started.elapsed() > PATIENCE {
            return Err(format!("{what}: {problem}").into());
        }
        sleep(PAUSE).await;
    }
}

/// Says whether `condition` came to hold within `limit`.
pub async fn within(limit: Duration, mut condition: impl AsyncFnMut() -> bool) -> bool {
    let wait = async {
        while !condition().await {
            sleep(PAUSE).await;
        }
    };
    timeout(limit, wait).await.is_ok()
}

pub async fn until(what: &str, condition: impl AsyncFnMut() -> bool) -> Fallible {
    match within(PATIENCE, condition).await {
        true => Ok(()),
        false => Err(format!("gave up waiting until {what}").into()),
    }
}

/// Nothing here is left half done by a panic.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
