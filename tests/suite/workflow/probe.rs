//! What the workflows of these tests tell the test, and wait for it to allow.

use std::collections::HashSet;

use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::workflow::{Step, WorkflowHandle};
use blackops::{Client, Operation, OperationId, Runtime};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::support::Store;

/// Declares workflows as functions of a [`Probe`], a flow and a value. Their error is [`Refusal`].
macro_rules! workflows {
    ($(
        $(#[$($attribute:tt)*])+
        fn $name:ident($probe:pat, $flow:ident, $value:tt: $input:ty) -> $outcome:ty $body:block
    )+) => {$(
        $(#[$($attribute)*])+
        struct $name(crate::workflow::probe::Probe);

        #[blackops::workflow]
        impl blackops::workflow::Workflow for $name {
            type Value = $input;
            type Outcome = $outcome;
            type Error = crate::workflow::probe::Refusal;

            async fn run<'a>(
                &'a self,
                $value: $input,
                $flow: blackops::workflow::Flow<'a, Self>,
            ) -> Result<$outcome, blackops::workflow::WorkflowError<Self::Error>> {
                let $probe = &self.0;
                $body
            }
        }
    )+};
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal(pub String);

#[signal("flow.ping")]
#[derive(Serialize, Deserialize)]
pub struct Ping(pub u32);

#[signal("flow.go")]
#[derive(Serialize, Deserialize)]
pub struct Go;

#[derive(Clone, Default)]
pub struct Probe {
    notes: watch::Sender<Vec<String>>,
    open: watch::Sender<HashSet<String>>,
    release: watch::Sender<u32>,
}

impl Probe {
    pub async fn start(store: Store, app: App) -> (TestApp, Self) {
        let probe = Self::default();
        (store.start(app.provide(probe.clone())).await, probe)
    }

    /// Another process on the same database.
    pub async fn join(&self, first: &TestApp, app: App) -> Runtime {
        app.provide(self.clone()).connect(first.database()).await.unwrap()
    }

    pub fn note(&self, note: impl ToString) {
        self.notes.send_modify(|notes| notes.push(note.to_string()));
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.borrow().clone()
    }

    pub fn count(&self, note: &str) -> usize {
        self.notes.borrow().iter().filter(|it| *it == note).count()
    }

    pub async fn noted(&self, note: &str) {
        self.notes.subscribe().wait_for(|notes| notes.iter().any(|it| it == note)).await.unwrap();
    }

    pub fn open(&self, gate: &str) {
        self.open.send_if_modified(|open| open.insert(gate.into()));
    }

    /// Notes the gate's name, and waits until the test opens it.
    pub async fn pass(&self, gate: &str) {
        self.note(gate);
        self.open.subscribe().wait_for(|open| open.contains(gate)).await.unwrap();
    }

    /// Stands for new code: a body branches on [`release`](Self::release).
    pub fn deploy(&self, release: u32) {
        self.release.send_replace(release);
    }

    pub fn release(&self) -> u32 {
        *self.release.borrow()
    }

    /// A step that notes its name and returns it.
    pub fn step<'a, W: Workflow>(
        &'a self,
        flow: &Flow<'a, W>,
        name: &'static str,
    ) -> Step<'a, String, W::Error> {
        flow.step(name, move |_| async move {
            self.note(name);
            Ok(name.into())
        })
    }

    /// The same, but it returns only once the gate of its name is open.
    pub fn held<'a, W: Workflow>(
        &'a self,
        flow: &Flow<'a, W>,
        name: &'static str,
    ) -> Step<'a, String, W::Error> {
        flow.step(name, move |_| async move {
            self.pass(name).await;
            Ok(name.into())
        })
    }
}

/// Runs a worker until it is idle, by when the run must have ended.
pub async fn finish<W: Operation + Workflow>(
    app: &Runtime,
    run: &WorkflowHandle<W>,
) -> Result<W::Outcome, WorkflowError<W::Error>> {
    app.worker().until_idle().start().await.unwrap();
    let inspection = app.inspect(run.id()).await.unwrap();
    assert!(inspection.state.has_ended(), "{inspection:?} {:?}", inspection.reveal().errors);
    run.outcome().await.unwrap()
}

/// Each record as its name, or else its kind, and its event.
pub async fn records(client: &Client, id: OperationId) -> Vec<String> {
    let history = client.workflow_history(id).await.unwrap();
    let records = history.iter().map(|it| match &*it.name {
        "" => format!("{} {}", it.kind, it.event),
        name => format!("{name} {}", it.event),
    });
    records.collect()
}

pub async fn children(client: &Client, id: OperationId) -> Vec<OperationId> {
    client.workflow_history(id).await.unwrap().iter().filter_map(|it| it.child).collect()
}

pub async fn waiting_for(client: &Client, id: OperationId) -> String {
    let inspection = client.inspect(id).await.unwrap();
    inspection.waiting_for().unwrap_or_else(|| panic!("{inspection:?}")).into()
}
