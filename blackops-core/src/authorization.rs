//! Who an operation runs for, and whether they may.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::context::{ExecutionContext, ScheduleContext};
use crate::handler::Result;

/// Whom an operation runs for: a reference to a user or a system, never their credentials.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    id: String,
    #[serde(rename = "type")]
    kind: String,
}

impl Actor {
    /// An actor such as `Actor::new("42", "user")`.
    pub fn new(id: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { id: id.into(), kind: kind.into() }
    }

    /// The id, which BlackOps stores but does not print.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The type of actor, such as `user` or `system`.
    pub fn kind(&self) -> &str {
        &self.kind
    }
}

impl fmt::Debug for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Actor").field("kind", &self.kind).finish_non_exhaustive()
    }
}

/// The answer of a [`Policy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision {
    /// The operation may go on.
    Allow,
    /// The operation ends as `rejected`, with the category `forbidden` and this stable code.
    Deny(&'static str),
}

/// Decides whether an actor may run an operation whose value is a `V`.
///
/// It is asked at acceptance and again before every attempt. An error is no denial: the work does
/// not run, and the question is put again later.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a policy for operations whose value is `{V}`",
    note = "add `impl Policy<{V}> for {Self}` with `async fn authorize`"
)]
pub trait Policy<V = ()>: Send + Sync + 'static {
    /// Allows or denies one operation.
    fn authorize(
        &self,
        actor: &Actor,
        value: &V,
        context: &ExecutionContext,
    ) -> impl Future<Output = Result<Decision>> + Send;
}

/// Says whom an authorized schedule runs for.
pub trait ScheduledActorProvider: Send + Sync + 'static {
    /// The actor for a slot. With `None` the occurrence is rejected.
    fn actor(&self, slot: &ScheduleContext) -> impl Future<Output = Result<Option<Actor>>> + Send;
}

/// Says whom an authorized operation runs for when it is started from the command line.
pub trait ManualActorProvider: Send + Sync + 'static {
    /// The actor for an operation of this type. With `None` the operation is rejected.
    fn actor(&self, operation_type: &str) -> impl Future<Output = Result<Option<Actor>>> + Send;
}
