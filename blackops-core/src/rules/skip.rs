//! Why a slot does not run.

use super::lifecycle::State;
use crate::word::words;

words! {
    /// Why a slot was skipped.
    #[non_exhaustive]
    pub enum SkipReason {
        /// Newer slots had overtaken it.
        Misfire = "misfire",
        /// It was later than `max_lateness`.
        Late = "late",
        /// An earlier one had not ended.
        Overlap = "overlap",
        /// The schedule was paused.
        Paused = "paused",
    }
}

words! {
    /// The reason as it is stored, which tells more kinds of misfire apart.
    pub(crate) enum SkipCategory {
        Misfire = "misfire",
        /// The last misfire on record, when more were missed after it.
        MisfireThenGap = "misfire_then_gap",
        /// It came before a pause, but was evaluated only during it.
        BeforePause = "before_pause",
        /// It was due, but not evaluated, when its schedule was changed.
        Changed = "changed",
        Late = "late",
        Overlap = "overlap",
        Paused = "paused",
    }
}

impl SkipCategory {
    pub(crate) fn reason(self) -> SkipReason {
        match self {
            Self::Misfire | Self::MisfireThenGap | Self::BeforePause | Self::Changed => {
                SkipReason::Misfire
            }
            Self::Late => SkipReason::Late,
            Self::Overlap => SkipReason::Overlap,
            Self::Paused => SkipReason::Paused,
        }
    }

    pub(crate) fn state(self) -> State {
        match self.reason() {
            SkipReason::Misfire | SkipReason::Late => State::SkippedMisfire,
            SkipReason::Overlap => State::SkippedOverlap,
            SkipReason::Paused => State::SkippedPaused,
        }
    }
}
