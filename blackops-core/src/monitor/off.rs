//! What the engine tells of its work goes nowhere, without the `metrics` feature.

use crate::error::Fallible;
use crate::progress::Progress;
use crate::runtime::Runtime;
use crate::scheduler::Tick;

#[derive(Default)]
pub(crate) struct Probe {}

pub(crate) enum Loop {
    Worker,
    Scheduler,
}

pub(crate) struct Pulse;

impl Probe {
    pub(crate) fn progress(&self, _: &Progress<'_>) {}
}

impl Pulse {
    pub(crate) fn start(_: &Runtime, _: Loop) -> Self {
        Self
    }

    pub(crate) fn beat(&self, _good: bool) {}

    pub(crate) fn tick_observer(&self) -> fn(&Tick) {
        |_| {}
    }

    pub(crate) fn end<T>(self, result: Fallible<T>) -> Fallible<T> {
        result
    }
}
