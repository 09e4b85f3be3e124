//! The entries of a workflow's history.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::id::OperationId;
use crate::rules::lifecycle::{Cause, Report, State};
use crate::service::{Answer, CallId};
use crate::store::settle::Attempt;
use crate::word::{Word, words};

words! {
    pub(crate) enum Kind {
        Step = "step",
        Sleep = "sleep",
        Signal = "signal",
        Child = "child",
        Call = "call",
        Now = "now",
        Uuid = "uuid",
        Random = "random",
        Version = "version",
        Cancel = "cancel",
        /// The last record of a generation, and the first of the next, which has the new value.
        Continue = "continue_as_new",
    }
}

/// What code and history must agree on at a position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub kind: Kind,
    pub name: Cow<'static, str>,
}

impl Label {
    pub(crate) fn new(kind: Kind, name: &'static str) -> Self {
        Self { kind, name: name.into() }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.is_empty() {
            true => write!(f, "`{}`", self.kind),
            false => write!(f, "{} `{}`", self.kind, self.name),
        }
    }
}

/// How a command ended, in its stored form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    /// With the result's JSON.
    Ok(String),
    /// With the JSON of the application's error.
    Application(String),
    Failed(String),
    TimedOut,
    Rejected {
        category: String,
        code: String,
    },
    Cancelled,
    /// With what the boundary or the handler said of a call.
    Answered(Box<Answer>),
}

impl Ending {
    pub(crate) fn of_report(report: Report) -> Self {
        match report {
            Report::Succeeded(json) => Self::Ok(json),
            Report::Rejected(it) => {
                Self::Rejected { category: it.category.word().into(), code: it.code.into() }
            }
            Report::Failed(Cause::Timeout | Cause::WaitTimeout, _) => Self::TimedOut,
            Report::Failed(Cause::Application, json) => Self::Application(json.unwrap_or_default()),
            Report::Failed(cause, text) => {
                Self::Failed(text.map_or(cause.to_string(), |it| crate::codec::diagnostic(&it)))
            }
            Report::Snoozed(_) | Report::Suspended(_) => {
                Self::Failed("only a handler can snooze".into())
            }
        }
    }

    /// The ending of an operation, from its last attempt.
    pub(crate) fn of_attempt(end: &Attempt) -> Self {
        let detail = end.detail.clone();
        match (end.state, end.cause()) {
            (State::Completed, _) => Self::Ok(detail.unwrap_or_default()),
            (State::Cancelled, _) => Self::Cancelled,
            (State::Rejected, _) => Self::Rejected {
                category: end.category.clone().unwrap_or_default(),
                code: end.code.clone().unwrap_or_default(),
            },
            (_, cause) => Self::of_report(Report::Failed(cause.unwrap_or(Cause::Error), detail)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    /// A sleep or a wait for a signal has begun.
    Waiting {
        until: Option<DateTime<Utc>>,
    },
    Started {
        child: OperationId,
    },
    /// A call has been made, or asked about. `order` is a hash of what the code asked for.
    Called {
        call: CallId,
        order: Uuid,
        #[serde(skip_serializing_if = "Option::is_none")]
        until: Option<DateTime<Utc>>,
    },
    /// An attempt of a step has failed, and another follows.
    Retrying {
        attempt: u32,
        at: DateTime<Utc>,
        error: String,
    },
    /// Something that the code got without waiting.
    Value(String),
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    /// `None` for what no command stands for: versions, a cancellation and a new generation.
    pub position: Option<u32>,
    pub label: Label,
    pub fact: Fact,
}

impl Record {
    /// Each generation numbers its records from a multiple of this.
    pub(crate) const GENERATION: i64 = 1 << 32;

    /// The last that `history` says of each command that it does not have the end of.
    pub(crate) fn unfinished(history: impl Iterator<Item = Self>) -> impl Iterator<Item = Fact> {
        let mut open = BTreeMap::new();
        for record in history {
            match record.fact {
                Fact::Ended(_) => open.remove(&record.position),
                fact => open.insert(record.position, fact),
            };
        }
        open.into_values()
    }

    pub(crate) fn size(&self) -> usize {
        match &self.fact {
            Fact::Value(text)
            | Fact::Retrying { error: text, .. }
            | Fact::Ended(Ending::Ok(text) | Ending::Application(text) | Ending::Failed(text)) => {
                text.len()
            }
            Fact::Ended(Ending::Answered(answer)) => answer.data().map_or(0, str::len),
            _ => 0,
        }
    }
}
