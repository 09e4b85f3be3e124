//! Checks and admits the values of an enqueue, and sends them where they are to be written.

use std::sync::Arc;
use std::time::Duration;

use chrono::Datelike;
use tracing::{Instrument, Span};

use super::Client;
use super::handle::error_of;
use super::write::{Request, write_alone, write_within};
use crate::MAX_ATTEMPTS;
use crate::app::definition::{AnyValue, Options};
use crate::app::entry::Entry;
use crate::authorization::Actor;
use crate::codec::canonical;
use crate::context::{ExecutionContext, Origin};
use crate::duration::MAX_DURATION;
use crate::engine::Compiled;
use crate::error::{Fallible, RuntimeError};
use crate::hash::hash;
use crate::id::OperationId;
use crate::name::Name;
use crate::panics::reported;
use crate::store::Connection;
use crate::store::keys::Key;
use crate::store::lanes::Lane;
use crate::store::operations::{Due, NewOperation};
use crate::trace::{self, TraceContext};

const MAX_KEY_BYTES: usize = 1024;
const MAX_ACTOR_BYTES: usize = 1024;

pub(super) struct Submission<'a> {
    pub client: &'a Client,
    entry: Arc<Entry>,
    parent: Option<&'a ExecutionContext>,
    pub values: Vec<AnyValue>,
    /// One for each value, or none at all.
    pub keys: Vec<String>,
    pub options: Options,
    pub due: Due,
    pub actor: Option<Actor>,
    pub trace: Option<TraceContext>,
    pub within: Option<Connection<'a>>,
}

/// An operation is never authorized for nobody, nor by a policy that lacks its services.
pub(crate) fn require_actor(entry: &Entry, actor: Option<&Actor>) -> Fallible<()> {
    if actor.is_some_and(|actor| actor.id().len() + actor.kind().len() > MAX_ACTOR_BYTES) {
        return Err(RuntimeError::Input(format!(
            "an actor's id and type are at most {MAX_ACTOR_BYTES} bytes"
        )));
    }
    let Some(policy) = &entry.definition.policy else { return Ok(()) };
    let name = entry.definition.name;
    if let Some(need) = (policy.needs)().into_iter().find(|need| !entry.services.has(*need)) {
        return Err(RuntimeError::Configuration(format!(
            "the policy of `{name}` needs a `{}`; use the client of an `App` that provides one: \
             `app.connect(database).await?.client()`",
            need.name
        )));
    }
    actor.map(drop).ok_or_else(|| {
        RuntimeError::Input(format!("`{name}` has `#[authorize]`, so it needs `.actor(…)`"))
    })
}

pub(crate) fn check_key(key: &str) -> Fallible<()> {
    match (1..=MAX_KEY_BYTES).contains(&key.len()) {
        true => Ok(()),
        false => Err(RuntimeError::Input(format!(
            "an idempotency key must be 1 to {MAX_KEY_BYTES} bytes long"
        ))),
    }
}

impl<'a> Submission<'a> {
    pub(super) fn new(
        client: &'a Client,
        entry: Arc<Entry>,
        parent: Option<&'a ExecutionContext>,
        values: Vec<AnyValue>,
    ) -> Self {
        let (options, (keys, actor, trace, within)) =
            (entry.definition.options.clone(), Default::default());
        Self { client, entry, parent, values, keys, options, due: Due::Now, actor, trace, within }
    }

    /// Gives an id for each value.
    pub(super) fn submit(self) -> Compiled<'a, Fallible<Vec<OperationId>>> {
        Box::pin(self.admit_and_write())
    }

    async fn admit_and_write(mut self) -> Fallible<Vec<OperationId>> {
        self.check()?;
        if self.values.is_empty() {
            return Ok(Vec::new());
        }
        let operation_type = self.entry.definition.name;
        let span = tracing::info_span!(target: "blackops", "enqueue", operation_type, count = self.values.len());
        let mut origin = match self.parent {
            Some(parent) => parent.child_origin(self.actor.take()),
            None => Origin { actor: self.actor.take(), ..Origin::default() },
        };
        // The application's filter may have turned our span off, and left its own on.
        let current = || trace::of_span(&span).or_else(|| trace::of_span(&Span::current()));
        origin.trace = self.trace.take().or_else(current).or(origin.trace);
        require_actor(&self.entry, origin.actor.as_ref())?;

        let lane = self.entry.lane(self.client.store().namespace(), &self.options);
        let submit = async {
            let request = self.admit(origin, &lane).await?;
            self.write(request, lane).await
        };
        submit.instrument(span).await
    }

    fn check(&self) -> Fallible<()> {
        Name::Queue.check(&self.options.queue)?;
        let retry = self.options.retry;
        let delay = if let Due::In(delay) = self.due { delay } else { Duration::ZERO };
        let problem = if !(1..=MAX_ATTEMPTS).contains(&retry.max_attempts) {
            format!("`max_attempts` must be from 1 to {MAX_ATTEMPTS}")
        } else if retry.timeout < Duration::from_millis(1) {
            "`timeout` must be at least 1ms".into()
        } else if [retry.backoff, retry.max_backoff, retry.timeout, delay]
            .iter()
            .any(|it| *it > MAX_DURATION)
        {
            "a delay, backoff or time-out is at most 100 years".into()
        } else if matches!(self.due, Due::At(time) if !(1970..=9000).contains(&time.year())) {
            "`run_at` must be in the years 1970 to 9000".into()
        } else {
            return self.keys.iter().try_for_each(|key| check_key(key));
        };
        Err(RuntimeError::Input(problem))
    }

    async fn admit(&mut self, origin: Origin, lane: &Arc<Lane>) -> Fallible<Request> {
        let (entry, namespace) = (&self.entry, self.client.store().namespace());
        let mut context =
            ExecutionContext::at_acceptance(self.client, entry, OperationId::MIN, origin);
        let count = self.values.len();
        let mut request =
            Request { operations: Vec::with_capacity(count), keys: Vec::new(), refusal: None };
        for (index, value) in std::mem::take(&mut self.values).into_iter().enumerate() {
            let json = (entry.definition.encode)(&value).map_err(|error| match count {
                1 => error,
                _ => RuntimeError::Input(format!("{error} (at index {index})")),
            })?;
            context.id = OperationId::generate();
            let admitted = reported(entry.admit(&value, &mut context)).await;
            let key = self.keys.get(index).map(|key| Key {
                id: Key::id(namespace, entry.definition.name, key),
                fingerprint: hash(&[&canonical(&json)]),
                operation_id: context.id,
            });
            let operation = NewOperation::new(
                context.id,
                lane.clone(),
                self.options.retry,
                json,
                &context.origin,
            );
            if let Err(report) = admitted {
                // Only the refused one is put on record, and its key is not used up.
                return Ok(Request {
                    operations: vec![operation],
                    keys: Vec::new(),
                    refusal: Some(report),
                });
            }
            request.keys.extend(key);
            request.operations.push(NewOperation { due: self.due, ..operation });
        }
        Ok(request)
    }

    async fn write(&mut self, request: Request, lane: Arc<Lane>) -> Fallible<Vec<OperationId>> {
        let client = self.client;
        let slot = self.parent.and_then(|parent| Some(&parent.live.as_ref()?.transaction));
        let written = if let Some(connection) = self.within.take() {
            Box::pin(write_within(client, connection, request, lane)).await
        } else if let Some(slot) = slot.filter(|slot| slot.was_begun())
            && let Some(handover) = &mut *slot.access()?
        {
            Box::pin(write_within(client, handover.connection(), request, lane)).await
        } else if !request.can_share() {
            let store =
                if request.keys.is_empty() { &client.0.producer } else { &client.0.patient };
            Box::pin(store.run(|store| write_alone(store, request))).await
        } else if request.keys.is_empty() {
            client.0.plain.write(request).await
        } else {
            client.0.keyed.write(request).await
        };
        written?.map_err(|(id, end)| error_of(id, *end))
    }
}
