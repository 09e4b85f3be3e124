//! Turns a panic in the application's code into a failure, without printing its text.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::{Pin, pin};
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
    reported_in_place(pin!(work)).await
}

/// [`reported`] for the hot path. An `async fn` holds two copies of a future that it is given.
pub(crate) fn reported_in_place<T>(
    mut work: Pin<&mut impl Future<Output = Result<T>>>,
) -> impl Future<Output = Result<T, Report>> {
    poll_fn(move |context| {
        let polled = guard(|| work.as_mut().poll(context).map_err(Error::into_report));
        polled.unwrap_or_else(|panic| Poll::Ready(Err(panic.into_report())))
    })
}

pub(crate) async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut work = pin!(work);
    poll_fn(|context| {
        guard(|| work.as_mut().poll(context)).unwrap_or_else(|panic| Poll::Ready(Err(panic)))
    })
    .await
}

pub(crate) fn guard<T>(work: impl FnOnce() -> T) -> Result<T> {
    install_hook();
    let outer = GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(outer);
    result.map_err(|payload| {
        let text = (payload.downcast_ref::<&str>().copied())
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
            .unwrap_or("no message");
        let place = PLACE.take().map(|place| format!(" at {place}")).unwrap_or_default();
        Error::caused(Cause::Panic, format!("panicked{place}: {text}"))
    })
}
