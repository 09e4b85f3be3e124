//! Whether this binary's code can take over the operations that have not ended.

use std::collections::BTreeMap;
use std::time::Duration;

use super::report::{Check, Finding, MAX_EXAMPLES, counted};
use super::walk::Walk;
use crate::codec;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::panics::{guard, guarded};
use crate::runtime::Runtime;
use crate::store::lanes::Lane;
use crate::store::operations::Values;
use crate::workflow::{Kind, ReplayReport, SignalRegistration};

const VALUES_PER_PAGE: usize = 2000;
pub(crate) const RUNS_PER_PAGE: usize = 200;

/// The operations of one type that the code is unfit for.
#[derive(Default)]
struct Unfit {
    count: u64,
    examples: Vec<OperationId>,
    /// Of the first one.
    reason: String,
}

#[derive(Default)]
struct Tally {
    checked: u64,
    unfit: BTreeMap<String, Unfit>,
}

impl Tally {
    fn note(&mut self, operation_type: String, id: OperationId, reason: impl FnOnce() -> String) {
        let unfit = self.unfit.entry(operation_type).or_default();
        if unfit.count == 0 {
            unfit.reason = reason();
        }
        unfit.count += 1;
        unfit.examples.extend((unfit.examples.len() < MAX_EXAMPLES).then_some(id));
    }

    fn problems(self, check: Check, [verb, noun, remedy]: [&str; 3]) -> Vec<Finding> {
        let problems = self.unfit.into_iter().map(|(operation_type, unfit)| {
            let message = format!(
                "this binary cannot {verb} {} of `{operation_type}`; {}",
                counted(unfit.count, noun),
                unfit.reason
            );
            let finding = Finding::problem(check, message, remedy).about(operation_type);
            Finding { operations: unfit.examples, ..finding }
        });
        problems.collect()
    }

    fn findings(self, check: Check, walk: &Walk, words @ [_, noun, _]: [&str; 3]) -> Vec<Finding> {
        let partial = (!walk.is_complete()).then(|| Finding::cut_short(check, self.checked, noun));
        self.problems(check, words).into_iter().chain(partial).collect()
    }
}

/// The lanes of workflows, or of other operations, whose types this binary has.
fn known(runtime: &Runtime, workflow: bool) -> impl Fn(&Lane) -> bool + use<> {
    let runtime = runtime.clone();
    move |lane| lane.workflow == workflow && runtime.registry().get(&lane.operation_type).is_some()
}

pub(super) async fn values(runtime: &Runtime, budget: Duration) -> Fallible<Vec<Finding>> {
    let (store, registry) = (runtime.store(), runtime.registry());
    let mut walk = Walk::new(store, known(runtime, false), VALUES_PER_PAGE, Some(budget)).await?;
    let mut tally = Tally::default();
    while let Some(batch) = walk.batch().await? {
        let ids: Vec<_> = batch.iter().map(|(id, _)| *id).collect();
        let load = store.run(|store| async move {
            let mut tx = store.read().await?;
            let stored = tx.operations(ids.into_iter(), Values::With).await?;
            tx.commit().await.map(|()| stored)
        });
        let stored = load.await?;
        for (id, operation_type) in batch {
            let Some((entry, stored)) = registry.get(&operation_type).zip(stored.get(&id)) else {
                continue;
            };
            tally.checked += 1;
            match guard(|| (entry.definition.decode)(&stored.value).map(drop)) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tally.note(operation_type, id, || {
                    codec::refusal("first", "does not fit its type", &error).to_string()
                }),
                Err(_) => tally.note(operation_type, id, || "its `Deserialize` panics".into()),
            }
        }
    }
    let remedy = "a worker would dead-letter them: make the type read the old form, as with \
                  `#[serde(default)]` or `#[serde(alias)]`, or let the old binary finish them first";
    Ok(tally.findings(Check::Values, &walk, ["decode", "queued value", remedy]))
}

pub(super) async fn workflows(runtime: &Runtime, budget: Duration) -> Fallible<Vec<Finding>> {
    let mut walk =
        Walk::new(runtime.store(), known(runtime, true), RUNS_PER_PAGE, Some(budget)).await?;
    let (mut tally, mut signals, mut unbuilt) =
        (Tally::default(), Tally::default(), BTreeMap::new());
    while let Some(mut runs) = walk.batch().await? {
        runs.sort_by(|a, b| (&a.1, a.0).cmp(&(&b.1, b.0)));
        for runs in runs.chunk_by(|a, b| a.1 == b.1) {
            let (operation_type, mut report) = (&runs[0].1, ReplayReport::default());
            for (id, name) in unreadable_signals(runtime, runs).await? {
                signals.note(operation_type.clone(), id, || format!("the first is a `{name}`"));
            }
            if unbuilt.contains_key(operation_type) {
                continue;
            }
            if let Some(finding) = build(runtime, operation_type, walk.time_left()).await {
                unbuilt.insert(operation_type.clone(), finding);
                continue;
            }
            runtime.replay(runs, &mut report).await?;
            tally.checked += report.checked;
            for problem in report.problems {
                tally.note(problem.operation_type, problem.id, || {
                    format!("in the first, {}", problem.message)
                });
            }
        }
    }
    let remedy = "they would be parked: put the change behind `flow.version`, or let the old \
                  binary finish them first; `blackops workflow replay` lists every run";
    let mut findings = tally.findings(Check::Workflows, &walk, ["replay", "open run", remedy]);
    let remedy = "the runs would never get them: make the signal's type read the old form, or \
                  send them again in the new one";
    findings.extend(signals.problems(Check::Workflows, ["decode", "unread signal", remedy]));
    findings.extend(unbuilt.into_values());
    Ok(findings)
}

/// Builds a workflow's services, or says why not.
async fn build(runtime: &Runtime, operation_type: &str, patience: Duration) -> Option<Finding> {
    let entry = runtime.registry().get(operation_type)?;
    let message = |how| {
        format!("the services of `{operation_type}` {how}, so its open runs were not replayed")
    };
    let finding = match tokio::time::timeout(patience, guarded(entry.workflow())).await {
        Ok(Ok(_)) => return None,
        Ok(Err(_)) => Finding::problem(
            Check::Workflows,
            message("could not be built"),
            "run `doctor` with the settings and the access that a worker has",
        ),
        Err(_) => Finding::warning(
            Check::Workflows,
            message("were not built in time"),
            "raise `--budget`, or see what their provider is waiting for",
        ),
    };
    Some(finding.about(operation_type))
}

/// The run and the name of each signal that waits to be read, and no longer fits its type.
async fn unreadable_signals(
    runtime: &Runtime,
    runs: &[(OperationId, String)],
) -> Fallible<Vec<(OperationId, String)>> {
    let ids: Vec<_> = runs.iter().map(|(id, _)| *id).collect();
    let letters = runtime.store().run(|store| async move {
        let mut tx = store.read().await?;
        let letters = tx.letters(ids).await?;
        tx.commit().await.map(|()| letters)
    });
    let mut letters = letters.await?;
    letters.retain(|it| {
        it.kind == Kind::Signal
            && guard(|| SignalRegistration::cannot_read(&it.name, &it.data)).unwrap_or(true)
    });
    Ok(letters.into_iter().map(|it| (it.operation_id, it.name)).collect())
}
