//! A workflow's history, for operators.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::record::{Ending, Fact, Kind, Record};
use crate::client::Client;
use crate::clock;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::operator::View;
use crate::service::CallId;
use crate::word::Word;

/// One record of a workflow's history. `Debug` and `Serialize` leave out its data.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct HistoryEntry {
    /// From 0. Each `continue_as_new` begins another.
    pub generation: u32,
    /// The place of its command in the code's order, from 1.
    pub position: Option<u32>,
    /// `step`, `sleep`, `signal`, `child`, `call`, `now`, `uuid`, `random`, `version`, `cancel` or
    /// `continue_as_new`.
    pub kind: &'static str,
    /// The name of the step, signal or change, the type of the child, or the address of the call.
    pub name: String,
    /// `waiting`, `started`, `retrying`, `recorded`, `completed`, `application_error`, `failed`,
    /// `timed_out`, `rejected` or `cancelled`. A call has `called`, and then its outcome or
    /// `wait_timed_out`.
    pub event: &'static str,
    /// By the database's clock.
    #[serde(serialize_with = "clock::serialize")]
    pub recorded_at: DateTime<Utc>,
    /// When a wait ends, or a step is tried again.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub until: Option<DateTime<Utc>>,
    /// The child that was started.
    pub child: Option<OperationId>,
    /// The call that was made or asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_call_id: Option<CallId>,
    #[serde(skip)]
    data: Option<String>,
}

impl HistoryEntry {
    /// The JSON of a result, or the text of an error.
    pub fn reveal(&self) -> Option<&str> {
        self.data.as_deref()
    }

    fn new(number: i64, recorded_at: DateTime<Utc>, record: Record) -> Self {
        let (mut until, mut child, mut service_call_id) = (None, None, None);
        let (event, data) = match record.fact {
            Fact::Waiting { until: time } => {
                until = time;
                ("waiting", None)
            }
            Fact::Started { child: id } => {
                child = Some(id);
                ("started", None)
            }
            Fact::Called { call, until: time, .. } => {
                (service_call_id, until) = (Some(call), time);
                ("called", None)
            }
            Fact::Ended(Ending::Answered(answer)) => {
                service_call_id = Some(answer.id);
                (answer.outcome.word(), answer.data().map(Into::into))
            }
            Fact::Ended(Ending::TimedOut) if record.label.kind == Kind::Call => {
                ("wait_timed_out", None)
            }
            Fact::Retrying { at, error, .. } => {
                until = Some(at);
                ("retrying", Some(error))
            }
            Fact::Value(text) => ("recorded", Some(text)),
            Fact::Ended(Ending::Ok(json)) => ("completed", Some(json)),
            Fact::Ended(Ending::Application(json)) => ("application_error", Some(json)),
            Fact::Ended(Ending::Failed(text)) => ("failed", Some(text)),
            Fact::Ended(Ending::TimedOut) => ("timed_out", None),
            Fact::Ended(Ending::Rejected { code, .. }) => ("rejected", Some(code)),
            Fact::Ended(Ending::Cancelled) => ("cancelled", None),
        };
        let (generation, kind, name) = (
            (number / Record::GENERATION) as u32,
            record.label.kind.word(),
            record.label.name.into(),
        );
        Self {
            generation,
            position: record.position,
            kind,
            name,
            event,
            recorded_at,
            until,
            child,
            service_call_id,
            data,
        }
    }
}

impl fmt::Debug for HistoryEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {} `{}` {}", self.position, self.kind, self.name, self.event)
    }
}

impl Client {
    /// The records of a run's present generation, oldest first.
    ///
    /// # Errors
    ///
    /// If no workflow has the id, or the database fails.
    pub async fn workflow_history(
        &self,
        id: OperationId,
    ) -> Result<Vec<HistoryEntry>, RuntimeError> {
        Ok(View::of(self).history_tail(id, u32::MAX).await?.0)
    }
}

impl View {
    /// The last `limit` records of that generation, and how many come before them.
    pub async fn history_tail(
        &self,
        id: OperationId,
        limit: u32,
    ) -> Fallible<(Vec<HistoryEntry>, usize)> {
        let history = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let lane = tx.lane_of(id).await?;
            let from = (tx.history_end(id).await? - i64::from(limit)).max(0);
            let records = tx.history_from(vec![(id, from)]).await?;
            tx.commit().await?;
            if !lane.ok_or(RuntimeError::NotFound(id))?.workflow {
                return Err(RuntimeError::Input(format!("the operation {id} is not a workflow")));
            }
            let earlier = records.first().map_or(0, |(_, number, ..)| number % Record::GENERATION);
            let entry = |(_, number, at, record)| HistoryEntry::new(number, at, record);
            Ok((records.into_iter().map(entry).collect(), earlier as usize))
        });
        history.await
    }
}
