//! Calls, for operators.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{CallId, CallOutcome, CallPolicy, CallStatus, Mode, address, ending};
use crate::client::Client;
use crate::clock;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::operator::View;
use crate::store::call_search::StoredCall;
use crate::store::chores::AT_ONCE;
use crate::store::{Store, Tx};
use crate::workflow::Ending;

const MAX_PAGE: usize = 10_000;

/// What a read does about open calls that are past their deadline.
#[derive(Clone, Copy, PartialEq)]
enum Overdue {
    /// With no worker alive anywhere, nobody else would.
    End,
    /// For a reader that must not write.
    Leave,
}

/// The record of a call. `Debug` and `Serialize` leave out its response and its error.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct ServiceCall {
    /// The call.
    pub service_call_id: CallId,
    /// Where it stands.
    pub status: CallStatus,
    /// What has come of it.
    pub outcome: CallOutcome,
    /// For `handler_failed`: `application`, a rejection's code, or the cause of the failure.
    pub failure: Option<String>,
    /// `namespace/endpoint/service/operation`.
    pub address: String,
    /// As the first caller or the catalog chose.
    pub mode: Mode,
    /// The namespace that made it.
    pub caller_namespace: String,
    /// The run that made it.
    pub caller_id: OperationId,
    /// The root that the run descends from. The handler has the same one.
    pub correlation_id: OperationId,
    /// The handler's operation, in the target's namespace. A refused call has none.
    pub operation_id: Option<OperationId>,
    /// By the database's clock.
    #[serde(serialize_with = "clock::serialize")]
    pub requested_at: DateTime<Utc>,
    /// Fixed at its acceptance.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub call_deadline_at: Option<DateTime<Utc>>,
    /// When it ended.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub ended_at: Option<DateTime<Utc>>,
    /// What the catalog said at the time. `None` if it had no such operation.
    pub policy: Option<CallPolicy>,
    #[serde(skip)]
    data: Option<String>,
}

impl ServiceCall {
    /// The JSON of the response, or of the contract's error. Only
    /// [`service_call`](Client::service_call) fetches it.
    pub fn reveal(&self) -> Option<&str> {
        self.data.as_deref()
    }

    fn new(call: StoredCall, reader: &str) -> Self {
        let serves = address::namespace(&call.address) == reader;
        Self {
            service_call_id: call.answer.id,
            status: call.answer.status,
            outcome: call.answer.outcome,
            failure: call.answer.result.as_ref().and_then(|result| match result {
                Ending::Application(_) => Some("application".into()),
                Ending::Rejected { code: text, .. } | Ending::Failed(text) => Some(text.clone()),
                _ => None,
            }),
            data: call.answer.data().map(Into::into),
            operation_id: call.dispatched.then_some(call.answer.id.0),
            call_deadline_at: call.answer.deadline_at,
            policy: call
                .policy
                .map(|policy| if serves { policy } else { policy.for_caller(reader) }),
            address: call.address,
            mode: call.mode,
            caller_namespace: call.caller_namespace,
            caller_id: call.caller_id,
            correlation_id: call.correlation_id,
            requested_at: call.requested_at,
            ended_at: call.ended_at,
        }
    }
}

impl fmt::Debug for ServiceCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {}", self.service_call_id, self.address, self.status, self.outcome)
    }
}

/// Which calls to list. The default is all that this namespace made or received.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct CallFilter {
    pub(crate) status: Option<CallStatus>,
    pub(crate) correlation_id: Option<OperationId>,
    pub(crate) before: Option<CallId>,
    /// The least id to look at.
    pub(crate) from: Option<CallId>,
}

impl CallFilter {
    /// Every call.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only those with this status.
    pub fn status(self, status: impl Into<Option<CallStatus>>) -> Self {
        Self { status: status.into(), ..self }
    }

    /// Only those that a descendant of this root operation made or attached to.
    pub fn correlation_id(self, root: impl Into<Option<OperationId>>) -> Self {
        Self { correlation_id: root.into(), ..self }
    }

    /// Continues after the page whose `next` this is.
    pub fn before(self, before: impl Into<Option<CallId>>) -> Self {
        Self { before: before.into(), ..self }
    }
}

/// Calls, newest first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CallPage {
    /// The calls.
    pub calls: Vec<ServiceCall>,
    /// For [`CallFilter::before`], if there are more.
    pub next: Option<CallId>,
}

impl Client {
    /// Up to `limit` of the calls that this namespace made or received.
    ///
    /// # Errors
    ///
    /// If `limit` is not from 1 to 10,000, or the database fails.
    pub async fn service_calls(
        &self,
        filter: CallFilter,
        limit: usize,
    ) -> Result<CallPage, RuntimeError> {
        self.list_calls(filter, limit, Overdue::End).await
    }

    /// Like [`service_calls`](Self::service_calls), but it writes nothing.
    pub(crate) async fn stored_calls(
        &self,
        filter: CallFilter,
        limit: usize,
    ) -> Fallible<CallPage> {
        self.list_calls(filter, limit, Overdue::Leave).await
    }

    async fn list_calls(
        &self,
        filter: CallFilter,
        limit: usize,
        overdue: Overdue,
    ) -> Fallible<CallPage> {
        if !(1..=MAX_PAGE).contains(&limit) {
            return Err(RuntimeError::Input(format!("a page has from 1 to {MAX_PAGE} calls")));
        }
        let list = self.store().run(|store| async move {
            let mut tx = read(&store, overdue).await?;
            let mut ids = tx.search_calls(filter, limit + 1).await?;
            let next = ids.get(limit).and(ids.get(limit - 1)).copied();
            ids.truncate(limit);
            let calls = tx.call_summaries(ids).await?;
            tx.commit().await?;
            let summary =
                |call| ServiceCall { data: None, ..ServiceCall::new(call, store.namespace()) };
            Ok(CallPage { calls: calls.into_iter().map(summary).collect(), next })
        });
        list.await
    }

    /// One call that this namespace made or received.
    ///
    /// # Errors
    ///
    /// If there is no such call, or the database fails.
    pub async fn service_call(&self, id: CallId) -> Result<ServiceCall, RuntimeError> {
        self.find_call(id, Overdue::End).await
    }

    async fn find_call(&self, id: CallId, overdue: Overdue) -> Fallible<ServiceCall> {
        let find = self.store().run(|store| async move {
            let mut tx = read(&store, overdue).await?;
            let call = visible(&mut tx, id).await?;
            tx.commit().await.map(|()| call)
        });
        find.await
    }

    /// Ends an open call as `cancelled` at once, and cancels its handler, which may already have
    /// had effects. A call that has ended stays as it is. Gives the call as it then stands.
    ///
    /// # Errors
    ///
    /// If this namespace neither made nor received such a call, or the database fails.
    pub async fn cancel_service_call(&self, id: CallId) -> Result<ServiceCall, RuntimeError> {
        let cancel = self.store().run(|store| async move {
            let mut tx = store.write().await?;
            visible(&mut tx, id).await?;
            ending::cut_short(&mut tx, vec![id]).await?;
            let call = visible(&mut tx, id).await?;
            tx.commit().await.map(|()| call)
        });
        cancel.await
    }
}

impl View {
    /// Like [`Client::service_call`], but it writes nothing, so the call may be open
    /// after its deadline.
    pub async fn stored_call(&self, id: CallId) -> Fallible<ServiceCall> {
        self.0.find_call(id, Overdue::Leave).await
    }
}

async fn visible(tx: &mut Tx<'_>, id: CallId) -> Fallible<ServiceCall> {
    let (call, reader) = (tx.calls(vec![id]).await?.pop(), tx.namespace());
    let call = call
        .filter(|it| it.caller_namespace == reader || address::namespace(&it.address) == reader);
    call.map(|call| ServiceCall::new(call, reader)).ok_or(RuntimeError::NoSuchCall(id))
}

async fn read(store: &Store, overdue: Overdue) -> Fallible<Tx<'_>> {
    if overdue == Overdue::Leave {
        return store.read().await;
    }
    loop {
        let mut tx = store.read().await?;
        let overdue = tx.overdue_calls().await?;
        if overdue.is_empty() {
            return Ok(tx);
        }
        tx.commit().await?;
        let (mut tx, more) = (store.write().await?, overdue.len() == AT_ONCE);
        ending::cut_short(&mut tx, overdue).await?;
        tx.commit().await?;
        if !more {
            return store.read().await;
        }
    }
}
