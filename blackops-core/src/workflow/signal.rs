//! Typed messages to a running workflow.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::command::{Durable, durable_future};
use super::definition::Workflow;
use super::error::WorkflowError;
use super::flow::Flow;
use super::mail::Signalling;
use super::record::Kind;
use super::state::{Action, Deadline};
use crate::app::registry::unknown;
use crate::client::Client;
use crate::codec;
use crate::duration::MAX_DURATION;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::store::sharing::Shareable;
use crate::store::{Connection, Savepoint};
use crate::transaction::InTransaction;

/// A message that a workflow can wait for. `#[signal("payment.received")]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a signal",
    note = "add `#[signal(\"some.name\")]` to it"
)]
pub trait Signal: Serialize + DeserializeOwned + 'static {
    /// The durable name.
    const NAME: &'static str;
}

/// Lets the command line check a signal that someone has typed.
#[derive(Debug)]
pub struct SignalRegistration {
    name: &'static str,
    normalize: fn(&str) -> Fallible<String>,
    fits: fn(&str) -> bool,
}

inventory::collect!(SignalRegistration);

impl SignalRegistration {
    /// The names of the binary's signals, in order.
    pub fn names() -> std::collections::BTreeSet<&'static str> {
        inventory::iter::<Self>.into_iter().map(|it| it.name).collect()
    }

    pub const fn of<S: Signal>() -> Self {
        let normalize = |json: &str| {
            let signal =
                codec::read_typed(json, "the signal", |json| serde_json::from_str::<S>(json));
            codec::encode("signal", &signal?)
        };
        Self { name: S::NAME, normalize, fits: fits::<S> }
    }

    /// Whether the binary has signals of this name, and none of them can read `json`.
    pub(crate) fn cannot_read(name: &str, json: &str) -> bool {
        let named = || inventory::iter::<Self>.into_iter().filter(|it| it.name == name);
        named().next().is_some() && !named().any(|it| (it.fits)(json))
    }
}

fn fits<S: Signal>(json: &str) -> bool {
    serde_json::from_str::<S>(json).is_ok()
}

impl<'a, W: Workflow> Flow<'a, W> {
    /// Waits for the oldest unread signal of type `S`. One that came early has been kept.
    pub fn signal<S: Signal>(&self) -> SignalWait<'a, S, W::Error> {
        SignalWait {
            durable: self.command(Kind::Signal, S::NAME, Action::Signal(None, fits::<S>)),
            types: PhantomData,
        }
    }
}

/// A wait for a signal. Await it for the signal.
#[must_use = "nothing is waited for until this is awaited"]
pub struct SignalWait<'a, S, E> {
    durable: Durable<'a>,
    types: PhantomData<fn() -> (S, E)>,
}

durable_future!(SignalWait<S, E> -> Result<S, WorkflowError<E>>);

impl<S, E> SignalWait<'_, S, E> {
    /// Gives up with [`WorkflowError::TimedOut`] after this long. A signal that was sent in time
    /// wins, however late a worker comes to it.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        if let Some(Action::Signal(deadline, _)) = &mut self.durable.action {
            *deadline = Some(Deadline::In(timeout.min(MAX_DURATION)));
        }
        self
    }
}

/// A signal that has not been sent yet.
///
/// Awaiting it fails with [`RuntimeError::Ended`] if the workflow has ended, and with
/// [`RuntimeError::NotFound`] if there is no such run in this namespace.
#[must_use = "nothing is sent until this is awaited"]
pub struct SendSignal<'a> {
    client: &'a Client,
    id: OperationId,
    name: &'static str,
    json: Fallible<String>,
    within: Option<Connection<'a>>,
}

impl Client {
    /// Sends a signal to a workflow's run. It is kept until the run reads it.
    pub fn signal<S: Signal>(&self, id: OperationId, signal: S) -> SendSignal<'_> {
        SendSignal {
            client: self,
            id,
            name: S::NAME,
            json: codec::encode("signal", &signal),
            within: None,
        }
    }
}

/// Sends a signal that someone has typed.
pub fn signal_by_name<'a>(
    client: &'a Client,
    id: OperationId,
    name: &str,
    json: Option<&str>,
) -> Fallible<SendSignal<'a>> {
    let all = || inventory::iter::<SignalRegistration>.into_iter();
    let normalize = |it: &SignalRegistration| match json {
        Some(json) => (it.normalize)(json),
        None => (it.normalize)("null").or_else(|_| (it.normalize)("{}")),
    };
    // Two workflows may each have their own type under one name.
    let fitting = all().filter(|it| it.name == name).map(|it| (it.name, normalize(it)));
    let (name, json) = (fitting.max_by_key(|(_, json)| json.is_ok()))
        .ok_or_else(|| unknown("signal", name, all().map(|it| it.name)))?;
    Ok(SendSignal { client, id, name, json, within: None })
}

impl<'a> SendSignal<'a> {
    /// Sends it inside the caller's transaction: the run gets it if, and only if, that commits.
    pub fn within(self, transaction: &'a mut impl InTransaction) -> Self {
        Self { within: Some(transaction.connection()), ..self }
    }

    async fn send(self) -> Fallible<()> {
        let (signal, store) =
            (Signalling { run: self.id, name: self.name, json: self.json? }, self.client.store());
        let Some(connection) = self.within else { return self.client.signals().ask(signal).await };
        let mut savepoint = Savepoint::begin(connection).await?;
        let mut tx = savepoint.tx(store)?;
        tx.read_clock().await?;
        signal.write_one(&mut tx).await?;
        let news = tx.into_news();
        savepoint.keep(store, &news).await
    }
}

impl<'a> IntoFuture for SendSignal<'a> {
    type Output = Result<(), RuntimeError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}

impl fmt::Debug for SendSignal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendSignal")
            .field("id", &self.id)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
