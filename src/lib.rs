#![doc = include_str!("../docs/operations.md")]
#![warn(missing_docs, missing_debug_implementations)]

pub use blackops_cli::run;
pub use blackops_core::app::App;
pub use blackops_core::app::definition::{Deferred, Inline, Operation, Schedulable};
pub use blackops_core::app::services::{Inject, Services};
pub use blackops_core::authorization::{
    Actor, Decision, ManualActorProvider, Policy, ScheduledActorProvider,
};
pub use blackops_core::client::Client;
pub use blackops_core::client::enqueue::Enqueue;
pub use blackops_core::client::handle::Handle;
pub use blackops_core::context::{ExecutionContext, ScheduleContext, SlotSource};
pub use blackops_core::doctor::{Check, Diagnosis, Finding, Severity};
pub use blackops_core::error::RuntimeError;
pub use blackops_core::handler::{Category, Error, Handler, Rejection, Result};
pub use blackops_core::id::OperationId;
pub use blackops_core::inline::Run;
pub use blackops_core::journal::{Event, Inspection, JournalEntry, Private};
#[cfg(feature = "metrics")]
pub use blackops_core::monitor::{Health, LoopHealth, Monitor, MonitorServer};
pub use blackops_core::operator::{
    Filter, OperationSummary, Page, Purged, QueueInfo, Retention, Retried,
};
pub use blackops_core::rules::lifecycle::{State, Strategy};
pub use blackops_core::rules::limit::Limit;
pub use blackops_core::rules::policy::{DstGap, Overlap, SchedulePolicy};
pub use blackops_core::runtime::Runtime;
pub use blackops_core::scheduler::{
    Backfill, Backfilled, ChangeSchedule, CreateSchedule, DeleteSchedule, Explanation,
    OrphanedSchedule, Repair, ScheduleEdit, SchedulePage, ScheduleReport, ScheduleStatus,
    ScheduleSummary, ScheduleTime, Scheduler, SkipReason, Skips, SlotReason, Tick,
};
pub use blackops_core::store::{Database, Occurrence, QueueEvent, SchemaVersion, WorkerInfo};
pub use blackops_core::task::Task;
pub use blackops_core::trace::TraceContext;
pub use blackops_core::transaction::{Backend, HandlerTransaction, InTransaction};
pub use blackops_core::worker::{Worker, WorkerReport};
/// Builds a policy from the application's services, as the operation attributes do for a handler.
pub use blackops_macros::Inject;
/// `#[authorize(ReportPolicy)]`: asks a [`Policy`] at acceptance and before every attempt.
pub use blackops_macros::authorize;
/// `#[contract(namespace = "billing", endpoint = "billing", service = "invoices", operation =
/// "create", request = NewInvoice, response = Invoice, error = Refusal)]`: makes a struct a
/// [`service::Contract`]. A type that is left out is `()`.
pub use blackops_macros::contract;
/// `#[deferred]`: accepts the operation durably, for a worker to run at least once.
///
/// The optional keys are `queue`, `priority`, `max_attempts`, `backoff`, `max_backoff` and
/// `timeout`.
pub use blackops_macros::deferred;
/// `#[limit(key = tenant_id, concurrency = 5, rate = "10/s")]`: limits a deferred operation across
/// all workers, for each value of a field or method of its value.
///
/// `ordered` runs them one at a time, in order. Types that give the same `name` share the limit.
pub use blackops_macros::limit;
/// `#[operation("report.generate_daily")]`: registers a [`Handler`] under a durable type name.
///
/// `#[operation("…", ephemeral)]` never stores the outcome.
pub use blackops_macros::operation;
/// `#[schedulable]`: lets schedules be made for the operation at run time, with
/// [`Client::create_schedule`]. It takes the optional keys of [`macro@scheduled_by`].
pub use blackops_macros::schedulable;
/// `#[scheduled_by(name = "reports.daily", cron = "0 0 * * *", timezone = "Asia/Tokyo")]`: starts
/// the operation at each slot. The zone is UTC if it is left out.
///
/// The optional keys are `catch_up`, `max_lateness`, `overlap` and `dst_gap`.
pub use blackops_macros::scheduled_by;

/// `restrict!(namespace = "billing", endpoint = "billing", allow = ["shop"]);`: lets only these
/// namespaces through to an endpoint or, with `service = "…"`, to one of its services.
pub use blackops_macros::restrict;
/// `#[serves(CreateInvoice, allow = ["shop"])]`: makes a deferred operation or a workflow the
/// handler of a contract. [`service`] has the other keys.
pub use blackops_macros::serves;
/// `#[signal("payment.received")]`: makes a serde type a [`workflow::Signal`].
pub use blackops_macros::signal;
/// `#[workflow]`: on a struct, makes the operation a [`workflow::Workflow`], with the keys of
/// `#[deferred]`. On its `impl`, refuses the system clock, tokio's sleep and the like in the body.
pub use blackops_macros::workflow;

#[doc = include_str!("../docs/workflows.md")]
pub mod workflow {
    pub use blackops_core::workflow::{
        Child, Either, Flow, HistoryEntry, ReplayProblem, ReplayReport, SendSignal, Signal,
        SignalWait, Step, StepContext, StepError, Workflow, WorkflowError, WorkflowHandle, join,
        join_all, race,
    };
}

#[doc = include_str!("../docs/services.md")]
pub mod service {
    pub use blackops_core::service::{
        CallError, CallErrorKind, CallFilter, CallId, CallOutcome, CallPage, CallPolicy,
        CallStatus, Caller, CatalogChange, CatalogEntry, Circuit, Contract, HandlerFailure, Mode,
        Published, Reply, Serves, ServiceCall, Unreachable, Untyped,
    };
    pub use blackops_core::workflow::{Call, wait};
}

#[cfg(feature = "console")]
#[doc = include_str!("../docs/console.md")]
pub mod console {
    pub use blackops_cli::Console;
}

/// What a file of handlers needs.
pub mod prelude {
    pub use crate::service::Serves;
    pub use crate::workflow::{Flow, StepError, Workflow, WorkflowError};
    pub use crate::{
        Actor, App, Category, Decision, ExecutionContext, Handler, Inject, ManualActorProvider,
        Policy, Rejection, ScheduleContext, ScheduledActorProvider, authorize, contract, deferred,
        limit, operation, schedulable, scheduled_by, serves, signal, workflow,
    };
}

#[doc = include_str!("../docs/testing.md")]
pub mod testing {
    pub use blackops_core::testing::{TestApp, crash};
}

#[cfg(doctest)]
#[doc = include_str!("../docs/schedules.md")]
#[doc = include_str!("../docs/run-time-schedules.md")]
struct ScheduleManual;

#[cfg(all(doctest, feature = "metrics"))]
#[doc = include_str!("../docs/monitoring.md")]
struct MonitoringManual;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/queue.md")]
#[doc = include_str!("../docs/workers.md")]
struct QueueManual;

/// For generated code only.
#[doc(hidden)]
pub mod __private {
    pub use blackops_core::app::definition::{Definition, Options, Registration, value_of};
    pub use blackops_core::app::services::Need;
    pub use blackops_core::inventory;
    pub use blackops_core::rules::retry::RetryPolicy;
    pub use blackops_core::service::contract::{
        CallSite, Named, NoContract, Offer, Restriction, address_of,
    };
    pub use blackops_core::workflow::SignalRegistration;
}
