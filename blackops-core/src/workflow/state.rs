//! What a workflow's code and its history have said so far. Nothing here touches the database.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;

use super::errand::Order;
use super::record::{Ending, Fact, Kind, Label, Record};
use super::step::StepContext;
use crate::app::definition::{AnyValue, Options};
use crate::app::entry::Entry;
use crate::id::OperationId;
use crate::rules::lifecycle::Report;
use crate::rules::retry::RetryPolicy;
use crate::service::CallId;

/// Makes one attempt of a step.
pub(super) type StepWork<'a> = Box<dyn FnMut(StepContext) -> BoxFuture<'a, Report> + Send + 'a>;

pub(super) struct ChildRequest {
    pub entry: Arc<Entry>,
    pub value: AnyValue,
    pub options: Options,
    pub detached: bool,
}

/// What a command needs done, if history does not have its end.
pub(super) enum Action<'a> {
    Step(StepWork<'a>, RetryPolicy),
    Sleep(Deadline),
    Signal(Option<Deadline>, fn(&str) -> bool),
    /// Empty once it is being started.
    Child(Option<Box<ChildRequest>>),
    Call(Box<Order>),
}

#[derive(Clone, Copy)]
pub(super) enum Deadline {
    In(Duration),
    At(DateTime<Utc>),
}

/// A command that the code holds a future for.
pub(super) struct Command<'a> {
    pub label: Label,
    /// It goes on after the workflow has been cancelled.
    pub shielded: bool,
    /// `None` until it is first awaited.
    pub action: Option<Action<'a>>,
    pub waker: Option<Waker>,
    pub ending: Option<Ending>,
    /// Its work is under way, or its end is on the way to the record.
    pub busy: bool,
}

/// What history says of a position, short of its end.
pub(super) struct Known {
    pub label: Label,
    pub fact: Option<Fact>,
}

#[derive(Default)]
pub(crate) struct RunState<'a> {
    next_position: u32,
    /// What the code asked for at that position.
    last_label: Option<Label>,
    pub commands: HashMap<u32, Command<'a>>,
    pub known: BTreeMap<u32, Known>,
    versions: HashMap<String, u32>,
    /// Ends, and the cancellation, that the code has not been given yet.
    pub undelivered: VecDeque<Record>,
    /// How many of those were on record before this claim.
    pub to_replay: usize,
    /// Commands that have been awaited, and that nothing has been done about.
    pub fresh: VecDeque<u32>,
    /// Commands that are awaited and have not ended.
    pub awaited: BTreeSet<u32>,
    /// Children that have not ended, and that end with this workflow.
    pub children: HashMap<OperationId, u32>,
    /// The positions that wait for each call.
    calls: BTreeSet<(CallId, u32)>,
    /// Records that are yet to be written.
    pub outbox: Vec<Record>,
    /// The code has been given the cancellation.
    pub cancelled: bool,
    /// The cancellation is in history, which the code may not have come to.
    pub cancel_on_record: bool,
    /// The body is being polled.
    pub in_body: bool,
    pub mismatch: Option<String>,
    pub continue_with: Option<Result<String, String>>,
    pub records: usize,
    pub bytes: usize,
}

impl<'a> RunState<'a> {
    /// Takes in a record, from the database or on its way there. Ends wait for [`Self::stored`].
    pub(super) fn learn(&mut self, record: &Record) {
        (self.records, self.bytes) = (self.records + 1, self.bytes + record.size());
        self.cancel_on_record |= record.label.kind == Kind::Cancel;
        if let (Kind::Version, Fact::Value(version)) = (record.label.kind, &record.fact) {
            self.versions
                .entry(record.label.name.to_string())
                .or_insert(version.parse().unwrap_or(0));
        }
        let Some(position) = record.position else { return };
        let known =
            self.known.entry(position).or_insert(Known { label: record.label.clone(), fact: None });
        match (&record.fact, &known.fact) {
            (Fact::Ended(_), Some(Fact::Started { child })) => drop(self.children.remove(child)),
            (Fact::Ended(_), Some(Fact::Called { call, .. })) => {
                self.calls.remove(&(*call, position));
            }
            (Fact::Ended(_), _) => {}
            (fact, _) => {
                if let Fact::Started { child } = fact {
                    self.children.insert(*child, position);
                } else if let Fact::Called { call, .. } = fact {
                    self.calls.insert((*call, position));
                }
                known.fact = Some(fact.clone());
            }
        }
    }

    /// A record is in the database, so the code may act on it.
    pub(super) fn stored(&mut self, record: Record) {
        if matches!(record.fact, Fact::Ended(_)) {
            self.undelivered.push_back(record);
        }
    }

    /// Takes in a record that the database has filled in and stored.
    pub(super) fn answered(&mut self, record: Record) {
        self.learn(&record);
        if let Some((position, command)) =
            record.position.and_then(|at| Some((at, self.commands.get_mut(&at)?)))
        {
            command.busy = matches!(record.fact, Fact::Ended(_));
            self.fresh.push_back(position);
        }
        self.stored(record);
    }

    pub(super) fn record(&mut self, position: Option<u32>, label: Label, fact: Fact) {
        let record = Record { position, label, fact };
        self.learn(&record);
        self.outbox.push(record);
    }

    /// Records something about a command, which the code may have dropped meanwhile.
    pub(super) fn record_at(&mut self, position: u32, label: Label, fact: Fact) {
        if let Some(command) = self.commands.get_mut(&position) {
            command.busy = matches!(fact, Fact::Ended(_));
        }
        self.record(Some(position), label, fact);
    }

    /// The positions that wait for a call.
    pub(super) fn waits_for(&self, call: CallId) -> impl Iterator<Item = u32> {
        self.calls.range((call, 0)..=(call, u32::MAX)).map(|(_, position)| *position)
    }

    pub(super) fn disagree(&mut self, message: String) {
        self.mismatch.get_or_insert(message);
    }

    /// A replay does not run steps, so it would not ask for what a step asked for.
    fn is_asked_by_body(&mut self, label: &Label) -> bool {
        if !self.in_body {
            self.disagree(format!(
                "{}, the code asked for {label} inside a step; use `flow` only in the body",
                self.whereabouts()
            ));
        }
        self.in_body
    }

    /// Gives the next position to a command, and checks it against history.
    fn place(&mut self, label: &Label) -> u32 {
        self.next_position += 1;
        self.last_label = Some(label.clone());
        let position = self.next_position;
        if let Some(known) = self.known.get(&position).filter(|known| known.label != *label) {
            self.disagree(format!(
                "at position {position}, history has {}, but the code asked for {label}",
                known.label
            ));
        }
        position
    }

    pub(super) fn create(&mut self, label: Label, shielded: bool) -> u32 {
        if !self.is_asked_by_body(&label) {
            // No command has this position, so its future stays pending.
            return 0;
        }
        let position = self.place(&label);
        self.commands.insert(
            position,
            Command { label, shielded, action: None, waker: None, ending: None, busy: false },
        );
        position
    }

    /// The recorded text at the next position, or else what `make` gives, which is then recorded.
    pub(super) fn value(&mut self, kind: Kind, make: impl FnOnce() -> String) -> String {
        let label = Label::new(kind, "");
        if !self.is_asked_by_body(&label) {
            return make();
        }
        let position = self.place(&label);
        match self.known.get(&position).map(|known| &known.fact) {
            Some(Some(Fact::Value(text))) => text.clone(),
            Some(_) => make(),
            None => {
                let text = make();
                self.record(Some(position), label, Fact::Value(text.clone()));
                text
            }
        }
    }

    /// A run whose history goes on past this point without the change is on the version before it.
    pub(super) fn version(&mut self, change: &'static str, newest: u32) -> u32 {
        let passed_without = self.to_replay > 0 || self.history_ahead().is_some();
        let version = self.versions.get(change).copied().unwrap_or_else(|| {
            if passed_without {
                self.versions.insert(change.into(), 0);
                return 0;
            }
            self.record(None, Label::new(Kind::Version, change), Fact::Value(newest.to_string()));
            newest
        });
        if version > newest {
            self.disagree(format!("history has version {version} of `{change}`, but the code knows only up to {newest}"));
        }
        version
    }

    /// The first position that history has and the code has not reached.
    pub(super) fn history_ahead(&self) -> Option<(u32, &Label)> {
        self.known
            .range(self.next_position + 1..)
            .next()
            .map(|(position, known)| (*position, &known.label))
    }

    /// Hands the code one record, and gives whom to wake.
    pub(super) fn deliver(&mut self, record: Record) -> Option<Waker> {
        self.to_replay = self.to_replay.saturating_sub(1);
        let (Some(position), Fact::Ended(ending)) = (record.position, record.fact) else {
            self.cancelled = true;
            return None;
        };
        if position > self.next_position {
            let found = self.waits().unwrap_or("nothing".into());
            self.disagree(format!(
                "at position {position}, history has {}, but the code is waiting for {found}",
                record.label
            ));
        }
        self.awaited.remove(&position);
        let command = self.commands.get_mut(&position)?;
        (command.ending, command.action) = (Some(ending), None);
        command.waker.take()
    }

    /// What is awaited, for people.
    pub(super) fn waits(&self) -> Option<String> {
        const SHOWN: usize = 3;
        let describe = |position: &u32| {
            let label = &self.commands.get(position)?.label;
            let time = crate::clock::timestamp;
            Some(match self.known.get(position).and_then(|known| known.fact.as_ref()) {
                Some(Fact::Waiting { until: Some(until) }) => {
                    format!("{label} until {}", time(*until))
                }
                Some(Fact::Retrying { attempt, at, .. }) => {
                    format!("attempt {} of {label} at {}", attempt + 1, time(*at))
                }
                Some(Fact::Started { child }) => format!("{label} ({child})"),
                Some(Fact::Called { call, .. }) => format!("{label} ({call})"),
                _ => label.to_string(),
            })
        };
        let mut parts: Vec<_> = self.awaited.iter().take(SHOWN).filter_map(describe).collect();
        parts.extend(
            self.awaited.len().checked_sub(SHOWN + 1).map(|more| format!("{} more", more + 1)),
        );
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// Where in its code the run is, for people.
    pub(super) fn whereabouts(&self) -> String {
        let position = self.next_position;
        match &self.last_label {
            Some(label) => format!("after position {position}, {label}"),
            None => "before its first step".into(),
        }
    }
}
