//! The work that goes on beside a workflow's body: writing history, running steps and starting
//! children.

use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use tokio::sync::Mutex;

use super::command::Shared;
use super::definition::Claimed;
use super::record::{Ending, Fact, Kind, Label, Record};
use super::scribe::{Append, Effects};
use super::state::ChildRequest;
use super::step::StepAttempt;
use crate::context::ExecutionContext;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::name::Name;
use crate::panics::reported;
use crate::program::program;
use crate::rules::lifecycle::{Cause, Report};
use crate::rules::retry::RetryPolicy;
use crate::store::handover::Handover;
use crate::store::operations::NewOperation;
use crate::sync::Lock;

/// What the parts of a turn that run side by side have in common.
pub(super) struct Desk<'a> {
    pub claim: Claimed,
    pub state: Shared<'a>,
    pub pen: Arc<Mutex<i64>>,
    pub effects: Lock<Effects>,
    /// After a failed write, what is in memory is ahead of history, and must never reach it.
    pub broken: Lock<Option<RuntimeError>>,
}

pub(super) enum Done {
    Step(u32),
    Write,
    Other,
}

impl Desk<'_> {
    pub(super) fn now(&self) -> DateTime<Utc> {
        self.claim.context.client.store().clock().now(self.claim.reading)
    }

    pub(super) fn has_unwritten(&self) -> bool {
        !self.state.lock().outbox.is_empty() || !self.effects.lock().is_empty()
    }

    pub(super) fn open_children(&self) -> Vec<OperationId> {
        self.state.lock().children.keys().copied().collect()
    }

    /// Returns once everything that has been recorded so far is durable.
    pub(super) async fn write(&self) -> Fallible<()> {
        self.write_with(&mut *self.pen.lock().await, None).await
    }

    async fn write_with(&self, next: &mut i64, handover: Option<Box<Handover>>) -> Fallible<()> {
        let (records, effects) = {
            let mut state = self.state.lock();
            (std::mem::take(&mut state.outbox), std::mem::take(&mut *self.effects.lock()))
        };
        let numbered: Vec<_> = (*next..).zip(records.iter().cloned()).collect();
        let after = *next + records.len() as i64;
        let answered = self.append(numbered, after, effects, handover).await?;
        *next = after + answered.len() as i64;
        let mut state = self.state.lock();
        records.into_iter().for_each(|record| state.stored(record));
        answered.into_iter().for_each(|record| state.answered(record));
        Ok(())
    }

    async fn append(
        &self,
        records: Vec<(i64, Record)>,
        next: i64,
        effects: Effects,
        handover: Option<Box<Handover>>,
    ) -> Fallible<Vec<Record>> {
        self.broken.lock().clone().map_or(Ok(()), Err)?;
        if records.is_empty() && effects.is_empty() {
            return Ok(Vec::new());
        }
        let Claimed { context, lease, .. } = &self.claim;
        let append = Append {
            lease: *lease,
            id: context.id,
            correlation_id: context.correlation_id(),
            records,
            next,
            effects,
        };
        let appended = context.client.scribe().append(append, handover).await;
        appended.inspect_err(|error| *self.broken.lock() = Some(error.clone()))
    }

    pub(super) async fn begin_generation(&self, json: String) -> Fallible<()> {
        let next = *self.pen.lock().await;
        let first = (next / Record::GENERATION + 1) * Record::GENERATION;
        let record = |kind, fact| Record { position: None, label: Label::new(kind, ""), fact };
        // The closing record keeps a stale attempt from adding to the old generation.
        let mut records = vec![
            (next, record(Kind::Continue, Fact::Value("null".into()))),
            (first, record(Kind::Continue, Fact::Value(json))),
        ];
        if self.state.lock().cancel_on_record {
            records.push((first + 1, record(Kind::Cancel, Fact::Ended(Ending::Cancelled))));
        }
        self.append(records, next, Effects::default(), None).await.map(drop)
    }

    pub(super) async fn cancel(&self, children: Vec<OperationId>) -> Fallible<()> {
        self.claim.context.client.cancel_all(children).await
    }

    pub(super) async fn step(
        self: Arc<Self>,
        label: Label,
        policy: RetryPolicy,
        attempt: Arc<StepAttempt>,
        work: impl Future<Output = Option<Report>>,
    ) -> Fallible<Done> {
        let position = attempt.position;
        // It may use values that the body has only just been given, which must not be lost after.
        self.write().await?;
        let (clock, reading) = (self.claim.context.client.store().clock(), self.claim.reading);
        let report = tokio::select! {
            biased;
            report = work => report,
            () = clock.reach(Some(self.now() + policy.timeout), reading) => Some(Report::Failed(Cause::Timeout, None)),
            report = attempt.transaction.overstayed(clock, reading) => Some(report),
        };
        let handover =
            attempt.transaction.take().filter(|_| matches!(report, Some(Report::Succeeded(_))));
        let pen = attempt.held_pen.lock().take();
        let Some(report) = report else { return Ok(Done::Step(position)) };

        let fact = match report {
            Report::Failed(cause @ (Cause::Error | Cause::Panic | Cause::Timeout), text)
                if attempt.attempt < policy.max_attempts =>
            {
                let at =
                    (self.now() + policy.delay(attempt.attempt, fastrand::f64())).trunc_subsecs(6);
                let error = text.map_or(cause.to_string(), |text| crate::codec::diagnostic(&text));
                let (id, step) = (self.claim.context.id, &*label.name);
                tracing::warn!(target: "blackops", step, attempt = attempt.attempt, %cause, "a step failed; for the error, run `{} workflow history {id} --reveal`", program());
                self.state.lock().fresh.push_back(position);
                Fact::Retrying { attempt: attempt.attempt, at, error }
            }
            report => Fact::Ended(Ending::of_report(report)),
        };
        if handover.is_none() {
            self.state.lock().record_at(position, label, fact);
            return Ok(Done::Step(position));
        }
        // The record must go in this transaction and no other, so the pen comes first.
        let mut pen = match pen {
            Some(pen) => pen,
            None => self.pen.clone().lock_owned().await,
        };
        self.state.lock().record_at(position, label, fact);
        self.write_with(&mut pen, handover).await.map(|()| Done::Step(position))
    }

    pub(super) async fn admit(
        self: Arc<Self>,
        position: u32,
        label: Label,
        request: ChildRequest,
    ) -> Fallible<Done> {
        let (parent, ChildRequest { entry, value, options, detached }) =
            (&self.claim.context, request);
        let origin = crate::context::Origin { awaited: !detached, ..parent.child_origin(None) };
        let mut context = ExecutionContext::at_acceptance(
            &parent.client,
            &entry,
            OperationId::generate(),
            origin,
        );
        let encoded = Name::Queue
            .check(&options.queue)
            .map_err(RuntimeError::from)
            .and_then(|()| (entry.definition.encode)(&value));
        let json = match encoded {
            Ok(json) => json,
            Err(error) => {
                self.state.lock().record_at(
                    position,
                    label,
                    Fact::Ended(Ending::Failed(error.to_string())),
                );
                return Ok(Done::Other);
            }
        };
        let refusal = reported(entry.admit(&value, &mut context)).await.err();
        if let Some(Report::Failed(Cause::AuthorizationError, text)) = &refusal {
            // No answer is no denial, so this attempt of the workflow fails and it is asked again.
            return Err(RuntimeError::Storage(format!(
                "the policy of {label} failed: {}",
                text.as_deref().unwrap_or_default()
            )));
        }
        let lane = entry.lane(parent.client.store().namespace(), &options);
        let child = NewOperation::new(context.id, lane, options.retry, json, &context.origin);

        let mut state = self.state.lock();
        let fact = match &refusal {
            Some(report) => Fact::Ended(Ending::of_report(report.clone())),
            None if detached => Fact::Ended(Ending::Ok(format!("\"{}\"", child.id))),
            None => Fact::Started { child: child.id },
        };
        state.record_at(position, label, fact);
        if state.cancelled {
            state.fresh.push_back(position);
        }
        let mut effects = self.effects.lock();
        match refusal {
            Some(report) => effects.refused.push((child, report)),
            None => effects.children.push(child),
        }
        Ok(Done::Other)
    }
}
