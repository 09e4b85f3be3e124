//! What a process tells its log, or an observer, as operations move on.

use chrono::{DateTime, Utc};

use crate::id::OperationId;
use crate::rules::lifecycle::{Cause, State};
use crate::runtime::Runtime;
use crate::store::settle::Attempt;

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
            (None, _) => {
                tracing::debug!(target: "blackops", %id, operation_type, attempt, "{state}")
            }
            (_, None) => {
                tracing::warn!(target: "blackops", %id, operation_type, attempt, category, code, "{state}");
            }
            (_, Some(_)) => tracing::warn!(
                target: "blackops", %id, operation_type, attempt, category,
                "{state}; for the error, run `blackops operation inspect {id} --reveal`"
            ),
        }
    }
}

impl Runtime {
    /// Sends progress to `observer` in place of the log. Only the first call has any effect.
    #[doc(hidden)]
    pub fn observe(&self, observer: impl Fn(&Progress<'_>) + Send + Sync + 'static) {
        let _ = self.0.observer.set(Box::new(observer));
    }

    pub(crate) fn report(&self, progress: Progress<'_>) {
        self.0.probe.progress(&progress);
        match self.0.observer.get() {
            Some(observer) => observer(&progress),
            None => progress.log(),
        }
    }
}
