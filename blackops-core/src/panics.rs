//! Turns a panic in the application's code into a failure, without printing its text.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Once;
use std::task::Poll;

use crate::handler::{Error, Result};
use crate::rules::lifecycle::{Cause, Report};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Panic text may hold values, so it goes to the store in place of stderr. Panics anywhere else
/// reach the hook that was there before.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !GUARDED.get() {
                return previous(info);
            }
            let place = info.location().map(ToString::to_string).unwrap_or_default();
            if cfg!(panic = "abort") {
                tracing::error!("a handler panicked at {place}");
            }
            PLACE.set(Some(place));
        }));
    });
}

/// Like [`guarded`], and also guards the wording of the error, which is the application's code too.
pub(crate) async fn reported<T>(work: impl Future<Output = Result<T>>) -> Result<T, Report> {
    let worded = guarded(async { Ok(work.await.map_err(Error::into_report)) });
    worded.await.unwrap_or_else(|panic| Err(panic.into_report()))
}

pub(crate) async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    install_hook();
    let mut work = pin!(work);
    std::future::poll_fn(|context| {
        let outer = GUARDED.replace(true);
        let polled = panic::catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context)));
        GUARDED.set(outer);
        polled.unwrap_or_else(|payload| {
            let text = (payload.downcast_ref::<&str>().copied())
                .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
                .unwrap_or("no message");
            let place = PLACE.take().map(|place| format!(" at {place}")).unwrap_or_default();
            Poll::Ready(Err(Error::caused(Cause::Panic, format!("panicked{place}: {text}"))))
        })
    })
    .await
}
