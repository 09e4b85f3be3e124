//! One attempt, on the application's runtime.

use std::pin::pin;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use tokio::sync::mpsc::UnboundedSender;
use tracing::Instrument;
use uuid::Uuid;

use super::Event;
use crate::app::entry::Entry;
use crate::client::Client;
use crate::clock::Reading;
use crate::context::{ExecutionContext, Live, Origin};
use crate::engine;
use crate::error::Fallible;
use crate::panics::reported_in_place;
use crate::rules::lifecycle::{Cause, Report, Standing};
use crate::runtime::Runtime;
use crate::store::handover::Handover;
use crate::store::leases::Member;
use crate::store::settle::Settlement;
use crate::trace::attempt_span;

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

/// An attempt that has been leased, and is about to be given a task.
pub(super) struct Attempt {
    pub key: u64,
    pub terms: Terms,
    pub entry: Arc<Entry>,
    pub live: Arc<Live>,
    pub origin: Option<Box<Fallible<Origin>>>,
    pub value: String,
    pub alive: Arc<()>,
}

/// Rolls back a transaction that is still open, however the attempt ends.
struct Rollback(Arc<Live>);

impl Drop for Rollback {
    fn drop(&mut self) {
        self.0.transaction.take();
    }
}

/// Gives each attempt a task. Doing so from inside the runtime saves waking a thread for each.
pub(super) fn spawn_all(
    runtime: &Runtime,
    attempts: Vec<Attempt>,
    results: &UnboundedSender<Event>,
) {
    let (client, results, handlers) =
        (runtime.client(), results.clone(), runtime.0.handlers.clone());
    let alone = attempts.len() == 1;
    let spawn = move || {
        for attempt in attempts {
            let live = attempt.live.clone();
            live.interrupt.attach(
                handlers.spawn(run(attempt, client.clone(), results.clone())).abort_handle(),
            );
        }
    };
    if alone { spawn() } else { drop(runtime.0.handlers.spawn(async { spawn() })) }
}

async fn run(mut attempt: Attempt, client: Client, results: UnboundedSender<Event>) {
    let outcome = match attempt.origin.take().map_or(Ok(Origin::default()), |origin| *origin) {
        // Its lease may have been lost while the runtime was too busy to start it.
        _ if attempt.live.interrupt.is_abandoned() => return,
        Ok(origin) => {
            let (Member { id, attempt: number, .. }, live) =
                (attempt.terms.member, Some(attempt.live.clone()));
            let operation_type = attempt.entry.definition.name;
            let context =
                ExecutionContext { id, operation_type, attempt: number, origin, client, live };
            attempt.make(&context).await
        }
        Err(error) => {
            let report = Report::Failed(Cause::Undecodable, Some(error.to_string()));
            Outcome { report, at: attempt.terms.started_at, maybe_recorded: false }
        }
    };
    drop(attempt.alive);
    let _ = results.send(Event::Finished(attempt.key, outcome));
}

impl Attempt {
    async fn make(&mut self, context: &ExecutionContext) -> Outcome {
        let Rollback(live) = &Rollback(self.live.clone());
        let (clock, reading) = (context.client.store().clock(), &self.terms.reading);
        let report = {
            let work = pin!(self.entry.attempt(std::mem::take(&mut self.value), context));
            tokio::select! {
                biased;
                outcome = reported_in_place(work).instrument(attempt_span(context)) => {
                    outcome.map_or_else(|failure| failure, Report::Succeeded)
                }
                report = live.transaction.overstayed(clock, *reading) => report,
            }
        };
        let at = clock.now(*reading);

        let succeeded = matches!(report, Report::Succeeded(_));
        match live.transaction.take().filter(|_| succeeded) {
            None => Outcome { report, at, maybe_recorded: false },
            Some(handover) => Box::pin(self.commit(context, handover, report, at)).await,
        }
    }

    async fn commit(
        &self,
        context: &ExecutionContext,
        handover: Box<Handover>,
        report: Report,
        at: DateTime<Utc>,
    ) -> Outcome {
        let (store, lease) = (context.client.store().clone(), self.terms.lease);
        let settlement = self.terms.settlement(&self.entry, report.clone(), at);
        let report =
            match engine::run(async move { store.complete(*handover, lease, &settlement).await })
                .await
            {
                Ok(()) => report,
                Err(error) => Report::Failed(
                    Cause::Error,
                    Some(format!("the handler's transaction did not commit: {error}")),
                ),
            };
        Outcome { report, at, maybe_recorded: true }
    }
}
