//! Trying this binary's code on the histories of open runs.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use crate::context::{ExecutionContext, Origin};
use crate::doctor::{RUNS_PER_PAGE, Walk};
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::panics::{guard, guarded};
use crate::runtime::Runtime;
use crate::store::operations::Values;

/// What [`Runtime::replay_workflows`] found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ReplayReport {
    /// Open runs of this binary's workflows.
    pub checked: u64,
    /// Those that it could not carry on.
    pub problems: Vec<ReplayProblem>,
    /// Open runs of types that this binary does not have.
    pub unknown: u64,
}

/// A run that this binary would park.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReplayProblem {
    /// The run.
    pub id: OperationId,
    /// Its type.
    #[serde(rename = "type")]
    pub operation_type: String,
    /// Where code and history disagree.
    pub message: String,
}

impl Runtime {
    /// Replays every open run against this binary's code. No step runs, and nothing is written.
    ///
    /// # Errors
    ///
    /// If the database fails, or a workflow's services cannot be built.
    pub async fn replay_workflows(&self) -> Result<ReplayReport, RuntimeError> {
        let mut walk = Walk::new(self.store(), |lane| lane.workflow, RUNS_PER_PAGE, None).await?;
        let mut report = ReplayReport::default();
        while let Some(mut batch) = walk.batch().await? {
            let unknown = batch.extract_if(.., |(_, name)| self.registry().get(name).is_none());
            report.unknown += unknown.count() as u64;
            self.replay(&batch, &mut report).await?;
        }
        report.problems.sort_by_key(|problem| problem.id);
        Ok(report)
    }

    pub(crate) async fn replay(
        &self,
        runs: &[(OperationId, String)],
        report: &mut ReplayReport,
    ) -> Fallible<()> {
        let ids: Vec<_> = runs.iter().map(|(id, _)| *id).collect();
        let load = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let stored = tx.operations(ids.iter().copied(), Values::With).await?;
            let mut histories = HashMap::<_, Vec<_>>::new();
            for (id, number, _, record) in
                tx.history_from(ids.into_iter().map(|id| (id, 0)).collect()).await?
            {
                histories.entry(id).or_default().push((number, record));
            }
            let reading = tx.reading;
            tx.commit().await.map(|()| (stored, histories, reading))
        });
        let (stored, mut histories, reading) = load.await?;

        for (id, operation_type) in runs {
            let (Some(entry), Some(stored)) = (self.registry().get(operation_type), stored.get(id))
            else {
                continue;
            };
            let workflow = guarded(entry.workflow()).await.map_err(|_| {
                RuntimeError::Configuration(format!(
                    "the services of `{operation_type}` could not be built"
                ))
            })?;
            let origin = Origin::decode(stored.origin.as_deref())?;
            let context = Arc::new(ExecutionContext::at_acceptance(self, entry, *id, origin));
            let history = histories.remove(id).unwrap_or_default();
            // The body's own panics are caught further in.
            let check = guard(|| match (workflow, (entry.definition.decode)(&stored.value)) {
                (Some(workflow), Ok(value)) => workflow.check(value, context, reading, history),
                (None, _) => Some("its type is no longer a workflow".into()),
                (_, Err(_)) => Some("its value does not fit its type in the code".into()),
            });
            let message = check.unwrap_or_else(|_| Some("reading its value panics".into()));
            report.checked += 1;
            report.problems.extend(message.map(|message| ReplayProblem {
                id: *id,
                operation_type: operation_type.clone(),
                message,
            }));
        }
        Ok(())
    }
}
