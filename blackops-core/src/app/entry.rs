//! A registered operation, ready to be admitted and attempted.

use std::sync::{Arc, OnceLock};

use super::definition::{AnyHandler, AnyPolicy, AnyValue, Definition, Options};
use super::services::Services;
use crate::authorization::Decision;
use crate::calendar::Calendar;
use crate::codec;
use crate::context::{ExecutionContext, Origin};
use crate::error::{Fallible, RuntimeError};
use crate::handler::{Category, Error, Rejection, Result};
use crate::id::OperationId;
use crate::panics::guarded;
use crate::rules::lifecycle::{Cause, Report, Strategy, Suspension};
use crate::rules::retry::RetryPolicy;
use crate::store::lanes::Lane;
use crate::store::operations::NewOperation;
use crate::workflow::AnyWorkflow;

pub struct Entry {
    pub definition: Definition,
    pub(crate) services: Services,
    handler: OnceLock<Box<dyn AnyHandler>>,
    policy: OnceLock<Box<dyn AnyPolicy>>,
    calendar: OnceLock<Fallible<Calendar>>,
}

impl Entry {
    pub(crate) fn new(definition: Definition, services: Services) -> Self {
        let (handler, policy, calendar) = Default::default();
        Self { definition, services, handler, policy, calendar }
    }

    /// The slots of the operation's schedule.
    pub fn calendar(&self) -> Fallible<&Calendar> {
        let calendar = self.calendar.get_or_init(|| {
            let refuse =
                |why| RuntimeError::Configuration(format!("`{}` {why}", self.definition.name));
            let schedule =
                self.definition.schedule.ok_or_else(|| refuse("has no schedule".into()))?;
            Calendar::new(schedule.cron, schedule.timezone)
                .map(|calendar| calendar.with_gap(schedule.policy.dst_gap))
                .map_err(|mistake| refuse(format!("has a bad schedule: {mistake}")))
        });
        calendar.as_ref().map_err(Clone::clone)
    }

    /// Reads a value that someone typed. Without one, an operation gets its empty or default value.
    pub fn parse_value(&self, json: Option<&str>) -> Fallible<AnyValue> {
        let definition = &self.definition;
        match (json, definition.schedule) {
            (None, Some(schedule)) => Ok((schedule.value)()),
            (None, None) => {
                (definition.decode)("null").or_else(|_| (definition.decode)("{}")).map_err(|_| {
                    RuntimeError::Input(format!(
                        "`{}` needs a value: add `--value JSON`",
                        definition.name
                    ))
                })
            }
            (Some(json), _) => {
                codec::read_typed(json, &format!("`{}`", definition.name), definition.decode)
            }
        }
    }

    /// The lane of this operation when it is deferred with `options`, or else is inline.
    pub(crate) fn lane(&self, namespace: &str, options: &Options) -> Arc<Lane> {
        let Definition { name, strategy, limit, workflow, .. } = &self.definition;
        Arc::new(match strategy {
            Strategy::Inline => Lane::inline(namespace, name),
            Strategy::Deferred => Lane::new(
                namespace,
                &options.queue,
                name,
                options.priority,
                limit.is_some(),
                *workflow,
            ),
        })
    }

    /// The operation as its attributes would have it stored.
    pub(crate) fn new_operation(
        &self,
        namespace: &str,
        id: OperationId,
        value: String,
        origin: &Origin,
    ) -> NewOperation {
        let options = &self.definition.options;
        let policy = match self.definition.strategy {
            Strategy::Inline => RetryPolicy::inline(origin.schedule.is_some()),
            Strategy::Deferred => options.retry,
        };
        NewOperation::new(id, self.lane(namespace, options), policy, value, origin)
    }

    /// The checks that come before acceptance, however the operation was started. It also puts the
    /// gate of its limit in the context.
    pub(crate) async fn admit(
        &self,
        value: &AnyValue,
        context: &mut ExecutionContext,
    ) -> Result<()> {
        (self.definition.validate)(value)?;
        let namespace = context.client.store().namespace();
        context.origin.gate = self.definition.limit.map(|it| it.gate(namespace, &(it.key)(value)));
        self.authorize(value, context).await
    }

    /// Gives the outcome's JSON.
    pub(crate) async fn attempt(&self, json: String, context: &ExecutionContext) -> Result<String> {
        let value = (self.definition.decode)(&json).map_err(|error| match &context.live {
            // A run that has begun may have had effects, so it waits for code that can finish it.
            Some(live) if self.definition.workflow && live.claim > 1 => {
                let reason = "its value does not fit its type in the code".into();
                Error::reported(Report::Suspended(Suspension::parked(reason, live.reading.time)))
            }
            _ => Error::caused(Cause::Undecodable, error),
        })?;
        drop(json);
        // A workflow does this for itself, as long as it has not begun.
        if !self.definition.workflow {
            context.check_call(|| (self.definition.validate)(&value))?;
        }
        self.authorize(&value, context).await?;
        self.handler().await?.call(value, context).await
    }

    async fn handler(&self) -> Result<&dyn AnyHandler> {
        self.definition.handler.once(&self.handler, &self.services).await
    }

    pub(crate) async fn workflow(&self) -> Result<Option<&AnyWorkflow>> {
        Ok(self.handler().await?.as_workflow())
    }

    async fn authorize(&self, value: &AnyValue, context: &ExecutionContext) -> Result<()> {
        let Some(recipe) = &self.definition.policy else { return Ok(()) };
        let Some(actor) = context.actor() else {
            return Err(Rejection::new(Category::Unauthorized, "authorization.no_actor").into());
        };
        let decision = Box::pin(guarded(async {
            let policy = recipe.once(&self.policy, &self.services).await?;
            policy.ask(actor, value, context).await
        }));
        match decision.await.map_err(|error| error.because(Cause::AuthorizationError))? {
            Decision::Allow => Ok(()),
            Decision::Deny(code) => Err(Rejection::new(Category::Forbidden, code).into()),
        }
    }
}
