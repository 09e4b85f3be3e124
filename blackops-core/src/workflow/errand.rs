//! A command about a service call, on its way from the body to the boundary and into history.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use uuid::Uuid;

use super::record::{Ending, Fact, Label, Record};
use crate::client::submit::check_key;
use crate::codec::canonical;
use crate::context::ExecutionContext;
use crate::error::Fallible;
use crate::hash::hash;
use crate::id::OperationId;
use crate::service::asks::{Ask, Served, Verb};
use crate::service::{CallId, Mode, NewCall, address};

/// What the body has asked for.
pub(super) struct Order {
    pub subject: Subject,
    pub key: Option<String>,
    pub mode: Option<Mode>,
    pub wait_timeout: Option<Duration>,
    /// Hashes of the request and of the whole order, from when it is first awaited.
    pub sealed: Option<(Uuid, Uuid)>,
}

pub(super) enum Subject {
    /// A new call, with its request's JSON. Its address is the name of its label.
    Request(Fallible<String>),
    Call(CallId, Verb),
}

impl Order {
    pub(super) fn new(subject: Subject) -> Self {
        Self { subject, key: None, mode: None, wait_timeout: None, sealed: None }
    }

    /// The hash that a replay must give again. It is stored, so how it is made must never change.
    pub(super) fn seal(&mut self) -> (Uuid, Uuid) {
        *self.sealed.get_or_insert_with(|| {
            let request = match &self.subject {
                Subject::Request(json) => hash(&[&canonical(json.as_deref().unwrap_or_default())]),
                Subject::Call(id, _) => (*id).into(),
            };
            let mode = self.mode.map(|mode| mode.to_string()).unwrap_or_default();
            let timeout =
                self.wait_timeout.map(|it| it.as_micros().to_string()).unwrap_or_default();
            let key = self.key.as_deref().unwrap_or_default();
            (request, hash(&[&request.to_string(), key, &mode, &timeout]))
        })
    }

    /// It gives up its request, so it can be sent only once.
    pub(super) fn send(
        &mut self,
        position: u32,
        label: Label,
        context: &ExecutionContext,
        now: DateTime<Utc>,
    ) -> Fallible<Errand> {
        let (fingerprint, order) = self.seal();
        let ask = match &mut self.subject {
            Subject::Call(id, verb) => Ask::About(*id, *verb),
            Subject::Request(request) => {
                let (request, address) =
                    (std::mem::replace(request, Ok(String::new()))?, &*label.name);
                address::check(address)?;
                self.key.iter().try_for_each(|key| check_key(key))?;
                let namespace = context.client.store().namespace();
                Ask::Make(Box::new(NewCall {
                    id: CallId(OperationId::generate()),
                    address: address.into(),
                    request,
                    fingerprint,
                    key: self.key.as_ref().map(|key| hash(&[namespace, address, key])),
                    mode: self.mode,
                    correlation_id: context.correlation_id(),
                    trace: context.origin.trace.clone(),
                }))
            }
        };
        let until = self.wait_timeout.map(|timeout| (now + timeout).trunc_subsecs(6));
        Ok(Errand { position, label, order, until, ask })
    }
}

/// An ask whose records only the database can fill in.
pub(super) struct Errand {
    position: u32,
    label: Label,
    order: Uuid,
    until: Option<DateTime<Utc>>,
    pub ask: Ask,
}

impl Errand {
    /// Ends the wait of a run that has been cancelled.
    pub(super) fn leave(position: u32, label: Label, call: CallId) -> Self {
        Self {
            position,
            label,
            order: Uuid::nil(),
            until: None,
            ask: Ask::About(call, Verb::Leave),
        }
    }

    pub(super) fn size(&self) -> usize {
        if let Ask::Make(call) = &self.ask { call.request.len() } else { 0 }
    }

    pub(super) fn records(&self, Served { answer, waits }: Served) -> impl Iterator<Item = Record> {
        let leaves = matches!(self.ask, Ask::About(_, Verb::Leave));
        let called = Fact::Called { call: answer.id, order: self.order, until: self.until };
        // A run that leaves too late learns how the call ended, so that it can compensate.
        let ending = match leaves && !answer.status.has_ended() {
            true => Ending::Cancelled,
            false => Ending::Answered(Box::new(answer)),
        };
        let facts =
            (!leaves).then_some(called).into_iter().chain((!waits).then_some(Fact::Ended(ending)));
        facts.map(|fact| Record { position: Some(self.position), label: self.label.clone(), fact })
    }
}
