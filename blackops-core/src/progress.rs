//! What a process tells its log, or an observer, as operations move on.

use chrono::{DateTime, Utc};

use crate::id::OperationId;
use crate::program::program;
use crate::rules::lifecycle::{Cause, State};
use crate::runtime::Runtime;
use crate::store::settle::Attempt;
use crate::word::Word;

/// A change of an operation's state that has been committed.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub id: OperationId,
    pub operation_type: &'a str,
    pub state: State,
    /// 0 before the first one.
    pub attempt: u32,
    pub category: Option<&'a str>,
    pub code: Option<&'a str>,
    pub retry_at: Option<DateTime<Utc>>,
    /// When the attempt started and finished. `None` if there was none, or nobody saw its end.
    pub ran: Option<(DateTime<Utc>, DateTime<Utc>)>,
    /// Raw text, which may hold private data.
    pub error: Option<&'a str>,
}

pub(crate) type Observer = Box<dyn Fn(&Progress<'_>) + Send + Sync>;

impl<'a> Progress<'a> {
    pub(crate) fn accepted(id: OperationId, operation_type: &'a str) -> Self {
        let (category, code, retry_at, ran, error) = Default::default();
        Self {
            id,
            operation_type,
            state: State::Accepted,
            attempt: 0,
            category,
            code,
            retry_at,
            ran,
            error,
        }
    }

    pub(crate) fn after(id: OperationId, operation_type: &'a str, attempt: &'a Attempt) -> Self {
        let started_at = attempt.started_at.filter(|_| attempt.cause() != Some(Cause::Lost));
        Self {
            id,
            operation_type,
            state: attempt.state,
            attempt: attempt.number,
            category: attempt.category.as_deref(),
            code: attempt.code.as_deref(),
            retry_at: attempt.retry_at,
            ran: started_at.map(|started_at| (started_at, attempt.finished_at)),
            error: attempt.detail.as_deref().filter(|_| attempt.state != State::Completed),
        }
    }

    fn log(&self) {
        let Self { id, operation_type, state, attempt, category, code, .. } = *self;
        match (category, self.error) {
            _ if state == State::Parked => {
                tracing::error!(target: "blackops", %id, operation_type, reason = code, "parked")
            }
            // A snooze is the way to poll, and no failure.
            _ if category.is_none_or(|it| it == Cause::Snoozed.word()) => {
                tracing::debug!(target: "blackops", %id, operation_type, attempt, "{state}")
            }
            (_, None) => {
                tracing::warn!(target: "blackops", %id, operation_type, attempt, category, code, "{state}");
            }
            (_, Some(_)) => tracing::warn!(
                target: "blackops", %id, operation_type, attempt, category,
                "{state}; for the error, run `{} operation inspect {id} --reveal`", program()
            ),
        }
    }
}

impl Runtime {
    pub(crate) fn report(&self, progress: Progress<'_>) {
        self.0.probe.progress(&progress);
        match self.0.observer.get() {
            Some(observer) => observer(&progress),
            None => progress.log(),
        }
    }
}
