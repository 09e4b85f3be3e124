//! `operation inspect` and `journal show`.

use std::fmt::Write;

use blackops_core::app::App;
use blackops_core::clock::timestamp;
use blackops_core::id::OperationId;
use blackops_core::journal::{Inspection, JournalEntry};
use blackops_core::rules::lifecycle::{State, Strategy};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Session;
use crate::failure::{Exit, Failure};
use crate::output::{cell, facts, json_line, printable, seconds, table};

#[derive(Serialize)]
struct Subject<'a> {
    id: OperationId,
    #[serde(rename = "type")]
    operation_type: &'a str,
    strategy: Strategy,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule: Option<Slot<'a>>,
}

#[derive(Serialize)]
struct Slot<'a> {
    name: &'a str,
    scheduled_at: String,
    timezone: &'a str,
}

impl<'a> Subject<'a> {
    fn of(it: &'a Inspection) -> Self {
        let schedule = it.schedule.as_ref().map(|slot| Slot {
            name: slot.name(),
            scheduled_at: timestamp(slot.scheduled_at()),
            timezone: slot.timezone(),
        });
        Self { id: it.id, operation_type: &it.operation_type, strategy: it.strategy, schedule }
    }
}

#[derive(Serialize)]
struct Body<'a> {
    operation: Subject<'a>,
    state: State,
    queue: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_for: Option<&'a str>,
    attempts: u32,
    correlation_id: OperationId,
    causation_id: Option<OperationId>,
    timeline: &'a [JournalEntry],
    #[serde(flatten)]
    revealed: Option<Revealed<'a>>,
}

/// Values pass through as text, so that no number is rounded on the way.
#[derive(Serialize)]
struct Revealed<'a> {
    value: Option<Box<RawValue>>,
    outcome: Option<Box<RawValue>>,
    errors: Vec<ErrorText<'a>>,
}

#[derive(Serialize)]
struct ErrorText<'a> {
    attempt: u32,
    text: &'a str,
}

impl<'a> Revealed<'a> {
    fn of(inspection: &'a Inspection) -> Self {
        let private = inspection.reveal();
        let raw = |json: &String| {
            RawValue::from_string(json.clone())
                .or_else(|_| serde_json::value::to_raw_value(json))
                .ok()
        };
        Self {
            value: private.value.as_ref().and_then(raw),
            outcome: private.outcome.as_ref().and_then(raw),
            errors: private
                .errors
                .iter()
                .map(|(attempt, text)| ErrorText { attempt: *attempt, text })
                .collect(),
        }
    }
}

async fn find(session: &Session, app: App, id: &str) -> Result<Inspection, Failure> {
    let id = id.parse()?;
    let found = async { Ok::<_, Failure>(session.connect(app).await?.inspect(id).await?) };
    found.await.map_err(Failure::of_look_up)
}

pub(super) async fn operation(session: &Session, app: App, id: &str, reveal: bool) -> Exit {
    let it = find(session, app, id).await?;
    let body = Body {
        operation: Subject::of(&it),
        state: it.state,
        queue: it.queue.as_deref(),
        waiting_for: it.waiting_for(),
        attempts: it.attempts,
        correlation_id: it.correlation_id,
        causation_id: it.causation_id,
        timeline: &it.timeline,
        revealed: reveal.then(|| Revealed::of(&it)),
    };
    session.output.ok(body, || text(&it, reveal))
}

fn text(it: &Inspection, reveal: bool) -> String {
    let private = it.reveal();
    let slot = it.schedule.as_ref().map(|slot| {
        format!("{} at {} ({})", slot.name(), seconds(slot.scheduled_at()), slot.timezone())
    });
    let mut text = facts([
        ("operation", Some(it.id.to_string())),
        ("type", Some(format!("{} ({})", it.operation_type, it.strategy))),
        ("state", Some(it.state.to_string())),
        (
            if it.state == State::Parked { "because" } else { "waits for" },
            it.waiting_for().map(Into::into),
        ),
        ("queue", it.queue.clone()),
        ("schedule", slot),
        ("caused by", it.causation_id.map(|id| id.to_string())),
        ("root", (it.correlation_id != it.id).then(|| it.correlation_id.to_string())),
        ("value", private.value.clone().filter(|_| reveal)),
        ("outcome", private.outcome.clone().filter(|_| reveal)),
    ]);

    let rows = it.timeline.iter().map(|entry| {
        let retry = entry.retry_at.map(|at| format!("due {}", timestamp(at)));
        let retry = retry.or(entry.retried_as.map(|id| format!("as {id}")));
        let notes: Vec<_> =
            [&entry.category, &entry.code, &retry].into_iter().flatten().cloned().collect();
        let (sequence, time) = (entry.sequence.to_string(), timestamp(entry.occurred_at));
        [sequence, time, entry.event.to_string(), cell(entry.attempt), notes.join(", ")]
    });
    let _ = write!(text, "\n\n{}", table(["#", "TIME", "EVENT", "ATTEMPT", "NOTE"], rows));

    if !reveal && !private.errors.is_empty() {
        text += "\n\nAdd --reveal for the text of the errors, the value and the outcome.";
    }
    for (attempt, error) in private.errors.iter().filter(|_| reveal) {
        let when = if *attempt == 0 {
            "before acceptance".into()
        } else {
            format!("in attempt {attempt}")
        };
        let _ = write!(text, "\n\nError {when}:");
        error.lines().for_each(|line| text.extend(["\n  ", &printable(line)]));
    }
    text
}

pub(super) async fn journal(session: &Session, app: App, id: &str) -> Exit {
    #[derive(Serialize)]
    struct Line<'a> {
        operation: &'a Subject<'a>,
        #[serde(flatten)]
        entry: &'a JournalEntry,
    }

    let inspection = find(session, app, id).await?;
    let operation = &Subject::of(&inspection);
    inspection.timeline.iter().for_each(|entry| json_line(&Line { operation, entry }));
    Ok(0)
}
