//! `queue list`, `pause`, `resume`, `limit` and `history`.

use std::time::Duration;

use blackops_core::app::App;
use blackops_core::duration::parse_rate;
use blackops_core::mistake::nearest;
use blackops_core::operator::View;
use blackops_core::rules::limit::Limit;
use blackops_core::runtime::Runtime;
use clap::{Args, Subcommand};
use serde_json::json;

use super::Session;
use crate::failure::{Exit, Failure};
use crate::output::{cell, seconds, table, warn};

#[derive(Subcommand)]
pub(crate) enum Queue {
    /// Show the queues, with their backlogs
    List,
    /// Stop every worker from claiming in a queue
    Pause {
        /// The name of the queue
        name: String,
    },
    /// Let workers claim in a queue again
    Resume {
        /// The name of the queue
        name: String,
    },
    /// Replace a queue's limit, which holds across all workers
    Limit {
        /// The name of the queue
        name: String,
        #[command(flatten)]
        limit: LimitArgs,
    },
    /// Show what operators have done to a queue, newest first
    History {
        /// The name of the queue
        name: String,
        /// How many to show
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
}

#[derive(Args)]
#[group(required = true)]
pub(crate) struct LimitArgs {
    /// How many attempts may run at once
    #[arg(long)]
    concurrency: Option<u32>,
    /// How many may start within a period, such as 10/s or 100/5m
    #[arg(long, value_parser = parse_rate)]
    rate: Option<(u32, Duration)>,
    /// One at a time, in order
    #[arg(long)]
    ordered: bool,
    /// Remove the limit
    #[arg(long, conflicts_with_all = ["concurrency", "rate", "ordered"])]
    none: bool,
}

impl LimitArgs {
    fn limit(&self) -> Limit {
        let limit = self.concurrency.map_or(Limit::none(), |it| Limit::none().concurrency(it));
        let limit = self.rate.map_or(limit, |(count, period)| limit.rate(count, period));
        if self.ordered { limit.ordered() } else { limit }
    }
}

pub(super) async fn run(session: &Session, app: App, command: Queue) -> Exit {
    let (runtime, output) = (session.connect(app).await?, session.output);
    let (name, changed, state) = match &command {
        Queue::List => return list(session, runtime).await,
        Queue::History { name, limit } => {
            let events = runtime.queue_history(name, *limit).await?;
            return output.ok(json!({ "queue": name, "events": events }), || {
                let rows = events
                    .iter()
                    .map(|it| [seconds(it.occurred_at), it.event.clone(), cell(it.limit)]);
                table(["TIME", "EVENT", "LIMIT"], rows)
            });
        }
        Queue::Pause { name } => (name, runtime.pause_queue(name).await?, "paused".into()),
        Queue::Resume { name } => (name, runtime.resume_queue(name).await?, "running".into()),
        Queue::Limit { name, limit } => {
            let state = if limit.none {
                "without a limit".into()
            } else {
                format!("limited: {}", limit.limit())
            };
            (name, runtime.limit_queue(name, limit.limit()).await?, state)
        }
    };
    note_if_unused(runtime, name).await?;
    output.ok(json!({ "queue": name, "changed": changed }), || {
        format!("The queue {name} {} {state}.", if changed { "is now" } else { "was already" })
    })
}

/// A queue may be set up before its first use, but in an incident a typing error is likelier.
async fn note_if_unused(runtime: &Runtime, name: &str) -> Result<(), Failure> {
    let used = View::of(runtime).used_queues().await?;
    if !used.iter().any(|used| used == name) {
        let near = nearest(name, used.iter().map(String::as_str));
        let help = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        warn(format_args!("note: nothing has ever been enqueued in `{name}`{help}"));
    }
    Ok(())
}

async fn list(session: &Session, runtime: &Runtime) -> Exit {
    let queues = runtime.queues().await?;
    session.output.ok(json!({ "queues": queues }), || {
        let rows = queues.iter().map(|it| {
            [
                it.name.clone(),
                if it.paused { "paused" } else { "running" }.into(),
                it.due.to_string(),
                it.later.to_string(),
                it.running.to_string(),
                cell(it.oldest_due_at.map(seconds)),
                cell(it.limit),
            ]
        });
        table(["QUEUE", "STATE", "DUE", "LATER", "RUNNING", "OLDEST", "LIMIT"], rows)
    })
}
