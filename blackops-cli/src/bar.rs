//! Progress bars, on stderr when that is a terminal.

use blackops_core::operator::Headway;

/// Runs `task` with what moves a bar, and then clears the bar.
#[cfg(feature = "extras")]
pub(crate) async fn with_bar<F: Future>(
    verb: &'static str,
    task: impl FnOnce(Box<dyn Fn(Headway) + Send + Sync>) -> F,
) -> F::Output {
    use indicatif::{ProgressBar, ProgressStyle};

    const STEPS: u64 = 10_000;
    let bar =
        if crate::logging::is_json() { ProgressBar::hidden() } else { ProgressBar::new(STEPS) };
    if let Ok(style) =
        ProgressStyle::with_template("{prefix} [{bar:30}] {percent:>3}% {msg} {elapsed}")
    {
        bar.set_style(style.progress_chars("=> "));
    }
    let (moved, bar) = (bar.clone(), bar.with_prefix(verb));
    let output = task(Box::new(move |Headway { done, share }| {
        moved.set_position((share * STEPS as f64) as u64);
        moved.set_message(format!("{done} so far,"));
    }))
    .await;
    bar.finish_and_clear();
    output
}

#[cfg(not(feature = "extras"))]
pub(crate) async fn with_bar<F: Future>(
    _: &'static str,
    task: impl FnOnce(Box<dyn Fn(Headway) + Send + Sync>) -> F,
) -> F::Output {
    task(Box::new(|_| {})).await
}
