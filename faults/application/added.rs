//! What only the new release has.

use application::Witness;
use application::entry::Run;
use application::jobs::Act;
use blackops::prelude::*;

#[operation("job.added")]
#[deferred(max_attempts = 1000, backoff = "20ms", max_backoff = "200ms")]
pub struct Added(Witness);

impl Handler for Added {
    type Value = Act;
    type Outcome = Run;

    async fn handle(&self, act: Act, context: &ExecutionContext) -> blackops::Result<Run> {
        act.perform(&self.0, context).await
    }
}
