//! `service publish`, `list`, `remove`, `calls`, `inspect` and `cancel`.

use std::time::Duration;

use blackops_core::app::App;
use blackops_core::clock::timestamp;
use blackops_core::id::OperationId;
use blackops_core::mistake::{Mistake, quoted};
use blackops_core::service::{
    CallFilter, CallId, CallPolicy, CallStatus, CatalogChange, ServiceCall,
};
use blackops_core::word::Word;
use clap::Subcommand;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Session;
use crate::failure::{Exit, Failure};
use crate::output::{cell, facts, more, seconds, table};

#[derive(Subcommand)]
pub(crate) enum Service {
    /// Write what this application serves to the catalog
    Publish {
        /// Also replace what a newer binary has published or an operator has removed
        #[arg(long)]
        force: bool,
    },
    /// Show the operations of this namespace, and those that it may call
    List,
    /// Take an operation, a service or an endpoint out of the catalog
    Remove {
        /// namespace/endpoint/service/operation, or the start of it
        address: String,
        /// Lift the restriction at this endpoint or service instead, and keep its operations
        #[arg(long)]
        restriction: bool,
    },
    /// Show the calls that this namespace made or received, newest first
    Calls {
        /// Only this status: accepted, started, completed, failed or cancelled
        #[arg(long, value_parser = parse_status)]
        status: Option<CallStatus>,
        /// Only those that descend from this root operation
        #[arg(long, value_name = "ID")]
        correlation_id: Option<OperationId>,
        /// How many to show
        #[arg(long, default_value_t = 50)]
        limit: usize,
        /// Continue after the page that ended with this id
        #[arg(long, value_name = "ID")]
        before: Option<CallId>,
    },
    /// Show a call, with the policy that applied to it
    Inspect {
        /// The call's id
        id: String,
        /// Also show its response or its error
        #[arg(long)]
        reveal: bool,
    },
    /// Cancel a call that has not ended
    Cancel {
        /// The call's id
        id: String,
    },
}

pub(crate) fn parse_status(text: &str) -> Result<CallStatus, Mistake> {
    CallStatus::from_word(&text.trim().to_lowercase()).ok_or_else(|| {
        let words: Vec<_> = CallStatus::ALL.iter().map(|status| status.word()).collect();
        Mistake::new(
            format!("unknown status {}", quoted(text)),
            format!("write one of {}", words.join(", ")),
        )
    })
}

pub(super) async fn run(session: &Session, app: App, command: Service) -> Exit {
    match command {
        Service::Publish { force } => publish(session, app, force).await,
        Service::List => list(session, app).await,
        Service::Remove { address, restriction } => {
            let runtime = session.connect(app).await?;
            let removed = match restriction {
                true => runtime.remove_restriction(&address).await?,
                false => runtime.remove_service(&address).await?,
            };
            session
                .output
                .ok(json!({ "removed": removed }), || format!("Removed {}.", removed.join(", ")))
        }
        Service::Calls { status, correlation_id, limit, before } => {
            let filter =
                CallFilter::new().status(status).correlation_id(correlation_id).before(before);
            calls(session, app, filter, limit).await
        }
        Service::Inspect { id, reveal } => inspect(session, app, id.parse()?, reveal).await,
        Service::Cancel { id } => cancel(session, app, id.parse()?).await,
    }
}

async fn publish(session: &Session, app: App, force: bool) -> Exit {
    let published = session.connect(app).await?.publish_services(force).await?;
    session.output.ok(json!({ "published": published }), || {
        let rows = published.iter().map(|it| [it.address.clone(), it.change.to_string()]);
        let mut text = table(["ADDRESS", "CHANGE"], rows);
        if published.iter().any(|it| it.change == CatalogChange::Superseded) {
            text +=
                "\n\nThe catalog is newer than this binary. To go back to this one's, add --force.";
        }
        text
    })
}

/// Who is allowed, and the other rules.
pub(crate) fn describe(policy: &CallPolicy) -> [String; 2] {
    let names = |list: &Vec<String>| if list.is_empty() { "nobody".into() } else { list.join(",") };
    let levels = [("endpoint", &policy.endpoint_allow), ("service", &policy.service_allow)];
    let levels =
        levels.map(|(level, list)| list.as_ref().map(|it| format!(" ({level}: {})", names(it))));
    let millis = |ms| format!("{:?}", Duration::from_millis(ms));
    let rules = [
        policy.timeout_ms.map(|ms| format!("timeout {}", millis(ms))),
        policy.deadline_at.map(|at| format!("deadline {}", seconds(at))),
        (policy.limit != Default::default()).then(|| policy.limit.to_string()),
        policy.circuit.map(|it| {
            format!("circuit opens for {} after {} failures", millis(it.cooldown_ms), it.failures)
        }),
        (!policy.cancel_with_caller).then(|| "outlives a cancelled caller".into()),
    ];
    let rules = rules.into_iter().flatten().reduce(|all, rule| all + ", " + &rule);
    [levels.into_iter().flatten().fold(names(&policy.allow), |all, it| all + &it), cell(rules)]
}

async fn list(session: &Session, app: App) -> Exit {
    let operations = session.connect(app).await?.service_catalog().await?;
    session.output.ok(json!({ "operations": operations }), || {
        let rows = operations.iter().map(|it| {
            let [allowed, rules] = describe(&it.policy);
            [
                it.address.clone(),
                cell(it.operation_type.as_ref()),
                it.policy.mode.to_string(),
                allowed,
                rules,
            ]
        });
        table(["ADDRESS", "HANDLER", "MODE", "ALLOWED", "POLICY"], rows)
    })
}

async fn calls(session: &Session, app: App, filter: CallFilter, limit: usize) -> Exit {
    let page = session.connect(app).await?.service_calls(filter, limit).await?;
    session.output.ok(&page, || {
        let rows = page.calls.iter().map(|it| {
            let (id, status, outcome) =
                (it.service_call_id.to_string(), it.status.to_string(), it.outcome.to_string());
            [
                id,
                it.caller_namespace.clone(),
                it.address.clone(),
                status,
                outcome,
                seconds(it.requested_at),
            ]
        });
        table(["CALL", "CALLER", "ADDRESS", "STATUS", "OUTCOME", "REQUESTED"], rows)
            + &more(page.next)
    })
}

async fn inspect(session: &Session, app: App, id: CallId, reveal: bool) -> Exit {
    #[derive(Serialize)]
    struct Body<'a> {
        call: &'a ServiceCall,
        #[serde(skip_serializing_if = "Option::is_none")]
        response: Option<&'a RawValue>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a RawValue>,
    }

    let found = async { Ok::<_, Failure>(session.connect(app).await?.service_call(id).await?) };
    let call = &found.await.map_err(Failure::of_look_up)?;
    let data = call.reveal().filter(|_| reveal).and_then(|json| serde_json::from_str(json).ok());
    let (response, error) =
        if call.status == CallStatus::Completed { (data, None) } else { (None, data) };
    session.output.ok(Body { call, response, error }, || {
        let (allowed, rules) = call.policy.as_ref().map(|it| describe(it).into()).unzip();
        facts([
            ("call", Some(id.to_string())),
            ("address", Some(call.address.clone())),
            ("status", Some(call.status.to_string())),
            ("outcome", Some(call.outcome.to_string())),
            ("failure", call.failure.clone()),
            ("mode", Some(call.mode.to_string())),
            ("caller", Some(format!("{} in {}", call.caller_id, call.caller_namespace))),
            ("root", Some(call.correlation_id.to_string())),
            ("handler", call.operation_id.map(|id| id.to_string())),
            ("requested", Some(timestamp(call.requested_at))),
            ("deadline", call.call_deadline_at.map(timestamp)),
            ("ended", call.ended_at.map(timestamp)),
            ("allowed", allowed),
            ("policy", rules),
            ("response", response.map(RawValue::to_string)),
            ("error", error.map(RawValue::to_string)),
        ])
    })
}

async fn cancel(session: &Session, app: App, id: CallId) -> Exit {
    let call = session.connect(app).await?.cancel_service_call(id).await?;
    let too_late = call.status != CallStatus::Cancelled;
    session.output.verdict(too_late, json!({ "call": call }), || match too_late {
        true => format!("{id} had already ended as {}.", call.outcome),
        false => format!("{id} is cancelled."),
    })
}
