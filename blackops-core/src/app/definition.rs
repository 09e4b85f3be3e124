//! What the attributes register: an operation with its types erased.
//!
//! Each handler instantiates only the thin functions here, which keeps large applications quick
//! to build. They use `match` where `?` or a combinator would be instantiated for each one too.

use std::any::{Any, TypeId, type_name};
use std::borrow::Cow;
use std::sync::OnceLock;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::services::{Inject, Need, Services};
use crate::authorization::{Actor, Decision, Policy};
use crate::codec;
use crate::context::ExecutionContext;
use crate::error::Fallible;
use crate::handler::{Error, Handler, Rejection, Result};
use crate::hash::short_hash;
use crate::rules::lifecycle::Strategy;
use crate::rules::limit::{Gate, Limit};
use crate::rules::policy::SchedulePolicy;
use crate::rules::retry::RetryPolicy;
use crate::service::contract::Offer;
use crate::workflow::{AnyWorkflow, Workflow};

/// A struct that the operation attributes have registered.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operation",
    note = "add `#[operation(\"some.name\")]` to it"
)]
pub trait Operation: 'static {
    #[doc(hidden)]
    fn definition() -> Definition;
}

/// An operation with `#[deferred]`, which a worker runs.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a deferred operation, so it cannot be enqueued",
    note = "add `#[deferred]` to it, or run it in this process with `run`"
)]
pub trait Deferred: Operation {}

/// An operation without `#[deferred]`, which completes in the process that starts it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an inline operation, so it cannot be run in this process",
    note = "use `enqueue`, or remove `#[deferred]` from it"
)]
pub trait Inline: Operation {}

/// An operation with `#[schedulable]`, for which schedules can be made at run time.
#[diagnostic::on_unimplemented(
    message = "schedules cannot be made for `{Self}` at run time",
    note = "add `#[schedulable]` to it"
)]
pub trait Schedulable: Operation {
    /// The operation's value.
    type Input: Send + Sync + 'static;
}

/// The arguments of `#[deferred]`.
#[derive(Clone, Debug)]
pub struct Options {
    pub queue: Cow<'static, str>,
    pub priority: i8,
    pub retry: RetryPolicy,
}

impl Options {
    pub const DEFAULT: Self =
        Self { queue: Cow::Borrowed("default"), priority: 0, retry: RetryPolicy::DEFERRED };
}

#[derive(Debug)]
pub struct Registration(pub fn() -> Definition);

inventory::collect!(Registration);

pub type AnyValue = Box<dyn Any + Send + Sync>;

/// The value of an operation that a schedule starts.
#[diagnostic::on_unimplemented(
    message = "a scheduled operation's value must be `Default`, but `{Self}` is not",
    label = "a slot has no value to give this operation",
    note = "add `#[derive(Default)]` to `{Self}`, or use `type Value = ()`"
)]
pub trait ScheduledValue: Send + Sync + 'static {
    fn make() -> AnyValue;
}

#[diagnostic::do_not_recommend]
impl<T: Default + Send + Sync + 'static> ScheduledValue for T {
    fn make() -> AnyValue {
        Box::new(T::default())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub name: &'static str,
    pub cron: &'static str,
    pub timezone: &'static str,
    pub policy: SchedulePolicy,
    pub(crate) value: fn() -> AnyValue,
}

/// How to make a handler or a policy.
#[derive(Debug)]
pub(crate) struct Recipe<T: ?Sized> {
    pub name: &'static str,
    pub needs: fn() -> Vec<Need>,
    make: fn(&Services) -> Result<Box<T>>,
}

impl<T: ?Sized> Recipe<T> {
    /// Racing callers each make one and all but the first drop theirs. Making them wait could leave
    /// one queued behind a handler that blocks its thread.
    pub(crate) async fn once<'a>(
        &self,
        cell: &'a OnceLock<Box<T>>,
        services: &Services,
    ) -> Result<&'a T> {
        if let Some(made) = cell.get() {
            return Ok(made);
        }
        for need in (self.needs)() {
            Box::pin(services.prepare(need)).await?;
        }
        let made = (self.make)(services)?;
        Ok(cell.get_or_init(|| made))
    }
}

/// The arguments of `#[limit]`.
#[derive(Clone, Copy)]
pub struct KeyLimit {
    /// Operations of other types that give the same name share the limit.
    pub name: &'static str,
    pub limit: Limit,
    pub(crate) key: fn(&AnyValue) -> String,
}

impl KeyLimit {
    pub(crate) fn gate(&self, namespace: &str, key: &str) -> Gate {
        Gate { id: short_hash(&[namespace, self.name, key]), limit: self.limit }
    }
}

/// For the key of `#[limit]`.
pub fn value_of<V: 'static>(value: &AnyValue) -> &V {
    match value.downcast_ref() {
        Some(value) => value,
        None => foreign(),
    }
}

pub struct Definition {
    pub(crate) type_id: TypeId,
    pub limit: Option<KeyLimit>,
    pub name: &'static str,
    /// `file:line` of the attribute.
    pub place: &'static str,
    pub strategy: Strategy,
    pub ephemeral: bool,
    pub workflow: bool,
    pub schedule: Option<Schedule>,
    /// The policies of its run-time schedules, if it may have any.
    pub schedulable: Option<SchedulePolicy>,
    pub options: Options,
    pub offer: Option<Offer>,
    pub(crate) handler: Recipe<dyn AnyHandler>,
    pub(crate) policy: Option<Recipe<dyn AnyPolicy>>,
    pub(crate) decode: fn(&str) -> serde_json::Result<AnyValue>,
    pub(crate) encode: fn(&AnyValue) -> Fallible<String>,
    pub(crate) validate: fn(&AnyValue) -> Result<(), Rejection>,
}

type Make = fn(&Services) -> Result<Box<dyn AnyHandler>>;

impl Definition {
    pub fn new<H: Handler + Inject>(name: &'static str, place: &'static str) -> Self {
        Self::of::<H, H::Value>(
            name,
            place,
            |services| match H::inject(services) {
                Ok(handler) => Ok(Box::new(handler)),
                Err(error) => Err(error),
            },
            |it| H::validate(value_of(it)),
        )
    }

    pub fn workflow<W: Workflow + Inject>(name: &'static str, place: &'static str) -> Self {
        let make: Make = |services| Ok(Box::new(AnyWorkflow::new(W::inject(services)?)));
        Self {
            workflow: true,
            ..Self::of::<W, W::Value>(name, place, make, |it| W::validate(value_of(it)))
        }
    }

    fn of<T: Inject, V: Serialize + DeserializeOwned + Send + Sync + 'static>(
        name: &'static str,
        place: &'static str,
        make: Make,
        validate: fn(&AnyValue) -> Result<(), Rejection>,
    ) -> Self {
        Self {
            type_id: TypeId::of::<T>(),
            limit: None,
            name,
            place,
            strategy: Strategy::Inline,
            ephemeral: false,
            workflow: false,
            schedule: None,
            schedulable: None,
            options: Options::DEFAULT,
            offer: None,
            handler: Recipe { name: type_name::<T>(), needs: T::needs, make },
            policy: None,
            decode: decode::<V>,
            encode: encode::<V>,
            validate,
        }
    }

    pub fn ephemeral(self) -> Self {
        Self { ephemeral: true, ..self }
    }

    pub fn deferred(self, options: Options) -> Self {
        Self { strategy: Strategy::Deferred, options, ..self }
    }

    pub fn serving(self, offer: Offer) -> Self {
        Self { offer: Some(offer), ..self }
    }

    pub fn limited(self, name: &'static str, limit: Limit, key: fn(&AnyValue) -> String) -> Self {
        let name = if name.is_empty() { self.name } else { name };
        Self { limit: Some(KeyLimit { name, limit, key }), ..self }
    }

    pub fn scheduled<V: ScheduledValue>(
        self,
        name: &'static str,
        cron: &'static str,
        timezone: &'static str,
    ) -> Self {
        let policy = SchedulePolicy::DEFAULT;
        Self { schedule: Some(Schedule { name, cron, timezone, policy, value: V::make }), ..self }
    }

    pub fn schedule_policy(self, policy: SchedulePolicy) -> Self {
        Self { schedule: self.schedule.map(|schedule| Schedule { policy, ..schedule }), ..self }
    }

    pub fn schedulable(self, policy: SchedulePolicy) -> Self {
        Self { schedulable: Some(policy), ..self }
    }

    pub fn authorized<V: Send + Sync + 'static, P: Policy<V> + Inject>(self) -> Self {
        let make = |services: &Services| -> Result<Box<dyn AnyPolicy>> {
            Ok(Box::new(PolicyFor::<P, V>(P::inject(services)?, std::marker::PhantomData)))
        };
        Self { policy: Some(Recipe { name: type_name::<P>(), needs: P::needs, make }), ..self }
    }

    pub fn handler_name(&self) -> &'static str {
        self.handler.name
    }

    pub fn policy_name(&self) -> Option<&'static str> {
        self.policy.as_ref().map(|policy| policy.name)
    }
}

/// A definition only ever meets values that it made itself, or that the compiler has checked.
fn foreign() -> ! {
    unreachable!("a value has the type of its definition")
}

pub(crate) fn into_value<V: 'static>(value: AnyValue) -> V {
    match value.downcast() {
        Ok(value) => *value,
        Err(_) => foreign(),
    }
}

fn decode<V: DeserializeOwned + Send + Sync + 'static>(json: &str) -> serde_json::Result<AnyValue> {
    match serde_json::from_str::<V>(json) {
        Ok(value) => Ok(Box::new(value)),
        Err(error) => Err(error),
    }
}

fn encode<V: Serialize + DeserializeOwned + 'static>(value: &AnyValue) -> Fallible<String> {
    codec::encode("value", value_of::<V>(value))
}

/// The work is done, so another attempt would only repeat it.
fn encode_outcome(outcome: &dyn codec::Data) -> Result<String> {
    codec::encode("outcome", outcome).map_err(Error::permanent)
}

pub(crate) trait AnyHandler: Send + Sync {
    /// Gives the outcome's JSON.
    fn call<'a>(
        &'a self,
        value: AnyValue,
        context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Result<String>>;

    fn as_workflow(&self) -> Option<&AnyWorkflow> {
        None
    }
}

impl<H: Handler> AnyHandler for H {
    fn call<'a>(
        &'a self,
        value: AnyValue,
        context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            match self.handle(into_value(value), context).await {
                Ok(outcome) => encode_outcome(&outcome),
                Err(error) => Err(error),
            }
        })
    }
}

pub(crate) trait AnyPolicy: Send + Sync {
    fn ask<'a>(
        &'a self,
        actor: &'a Actor,
        value: &'a AnyValue,
        context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Result<Decision>>;
}

struct PolicyFor<P, V>(P, std::marker::PhantomData<V>);

impl<P: Policy<V>, V: Send + Sync + 'static> AnyPolicy for PolicyFor<P, V> {
    fn ask<'a>(
        &'a self,
        actor: &'a Actor,
        value: &'a AnyValue,
        context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(self.0.authorize(actor, value_of(value), context))
    }
}
