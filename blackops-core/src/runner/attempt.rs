//! One attempt, on the application's runtime.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use tracing::Instrument;
use uuid::Uuid;

use crate::app::entry::Entry;
use crate::client::Client;
use crate::clock::Reading;
use crate::context::{ExecutionContext, Live, Origin};
use crate::engine;
use crate::error::Fallible;
use crate::panics::reported;
use crate::rules::lifecycle::{Cause, Report, Standing};
use crate::store::leases::Member;
use crate::store::settle::Settlement;
use crate::trace::attempt_span;
use crate::transaction::SQLITE_LIMIT;

/// The claim that an attempt runs under.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub lease: Uuid,
    pub member: Member,
    pub lane: i64,
    pub standing: Standing,
    pub started_at: DateTime<Utc>,
    pub reading: Reading,
}

impl Terms {
    pub(super) fn settlement(
        &self,
        entry: &Entry,
        report: Report,
        at: DateTime<Utc>,
    ) -> Settlement {
        let verdict = self.standing.verdict(&report, at);
        Settlement {
            ephemeral: entry.definition.ephemeral,
            ..Settlement::of_claim(
                self.member,
                self.lane,
                &self.standing,
                self.started_at,
                (report, verdict, at),
            )
        }
    }
}

pub(super) struct Outcome {
    pub report: Report,
    pub at: DateTime<Utc>,
    /// The attempt tried to commit its own completion.
    pub maybe_recorded: bool,
}

/// Rolls back a transaction that is still open, however the attempt ends.
struct Rollback(Arc<Live>);

impl Drop for Rollback {
    fn drop(&mut self) {
        self.0.transaction.take();
    }
}

pub(super) async fn make(
    client: Client,
    entry: Arc<Entry>,
    terms: Terms,
    live: Arc<Live>,
    origin: Fallible<Origin>,
    value: String,
) -> Outcome {
    let origin = match origin {
        Ok(origin) => origin,
        Err(error) => {
            let report = Report::Failed(Cause::Undecodable, Some(error.to_string()));
            return Outcome { report, at: terms.started_at, maybe_recorded: false };
        }
    };
    let Member { id, attempt, .. } = terms.member;
    let operation_type = entry.definition.name;
    let context =
        ExecutionContext { id, operation_type, attempt, origin, client, live: Some(live.clone()) };
    let Rollback(live) = &Rollback(live);
    let clock = context.client.store().clock();

    let overstayed = async {
        live.transaction.sqlite_locked.notified().await;
        Box::pin(clock.reach(Some(clock.now(terms.reading) + SQLITE_LIMIT), terms.reading)).await;
        let text =
            format!("the handler's transaction held SQLite's write lock for over {SQLITE_LIMIT:?}");
        Report::Failed(Cause::Timeout, Some(text))
    };
    let report = tokio::select! {
        biased;
        outcome = reported(entry.attempt(value, &context)).instrument(attempt_span(&context)) => {
            outcome.map_or_else(|failure| failure, Report::Succeeded)
        }
        report = overstayed => report,
    };
    let at = clock.now(terms.reading);

    let succeeded = matches!(report, Report::Succeeded(_));
    let Some(handover) = live.transaction.take().filter(|_| succeeded) else {
        return Outcome { report, at, maybe_recorded: false };
    };
    let (store, settlement) =
        (context.client.store().clone(), terms.settlement(&entry, report.clone(), at));
    let commit = Box::pin(async move { store.complete(*handover, terms.lease, &settlement).await });
    let report = match engine::run(commit).await {
        Ok(()) => report,
        Err(error) => Report::Failed(
            Cause::Error,
            Some(format!("the handler's transaction did not commit: {error}")),
        ),
    };
    Outcome { report, at, maybe_recorded: true }
}
