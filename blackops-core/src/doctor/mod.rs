//! `doctor`: what would break if this binary ran on this database. Nothing here writes.

mod code;
mod report;
mod schedules;
mod services;
mod staffing;
mod upkeep;
mod walk;

use std::time::Duration;

pub(crate) use self::code::RUNS_PER_PAGE;
pub use self::report::{Check, Diagnosis, Finding, Severity};
pub use self::schedules::{schedule_trouble, unattended_since};
pub use self::staffing::unstaffed;
pub(crate) use self::walk::Walk;
use crate::app::App;
use crate::app::registry::Registry;
use crate::error::{Fallible, RuntimeError};
use crate::runtime::Runtime;
use crate::store::{Database, LATEST, Store};
use crate::word::Word;

impl App {
    /// Like [`Runtime::doctor`], and also on a database that [`connect`](Self::connect) would
    /// refuse for its version.
    ///
    /// # Errors
    ///
    /// If the application is misconfigured, or the database cannot be reached or fails.
    pub async fn doctor(
        self,
        database: Database,
        budget: Duration,
    ) -> Result<Diagnosis, RuntimeError> {
        examine(Registry::new(self)?, database, budget).await
    }
}

pub async fn examine(
    registry: Registry,
    database: Database,
    budget: Duration,
) -> Fallible<Diagnosis> {
    let store = Store::unchecked(database.with_default_namespace(registry.namespace.as_deref())?);
    let runtime = Runtime::on(registry, store)?;
    let diagnosis = runtime.doctor(budget).await;
    runtime.close().await;
    diagnosis
}

impl Runtime {
    /// Checks this binary against the database, and changes nothing.
    ///
    /// Going through queued values, open workflows and run-time schedules each stop after `budget`,
    /// and then say so.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached or fails.
    pub async fn doctor(&self, budget: Duration) -> Result<Diagnosis, RuntimeError> {
        let (schema, mut migrations) = schema(self.store()).await?;
        let mut diagnosis = Diagnosis::default();
        for &check in Check::ALL {
            let findings = match check {
                Check::Migrations => Ok(migrations.take().into_iter().collect()),
                Check::ZoneData => Ok(upkeep::zone_data(self).into_iter().collect()),
                _ if schema == Schema::Unreadable => {
                    diagnosis.skipped.push(check);
                    continue;
                }
                Check::Values => code::values(self, budget).await,
                Check::Workflows => code::workflows(self, budget).await,
                Check::Workers => {
                    let found = unstaffed(self).await;
                    found.map(|found| found.into_iter().map(|(_, finding)| finding).collect())
                }
                Check::Schedules => schedules::schedules(self, budget).await,
                Check::Services => services::services(self).await,
                Check::Vacuum => upkeep::vacuum(self).await,
                Check::Retention => upkeep::retention(self).await,
            };
            match findings {
                Ok(findings) => diagnosis.add(check, findings),
                // It needs what a pending migration adds, unless the database has gone away.
                Err(RuntimeError::Storage(_)) if schema == Schema::Behind => {
                    self.store().database().status().await?;
                    diagnosis.skipped.push(check);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(diagnosis)
    }
}

async fn schema(store: &Store) -> Fallible<(Schema, Option<Finding>)> {
    const MIGRATE: &str = "run `blackops database migrate` with this binary before it starts";
    let database = store.database();
    let (schema, message, remedy) = match store.run(async |it| it.stored_version().await).await? {
        LATEST => return Ok((Schema::Current, None)),
        0 => {
            (Schema::Unreadable, format!("the database ({database}) has not been created"), MIGRATE)
        }
        version @ ..LATEST => (
            Schema::Behind,
            format!("migrations are pending: the database is at version {version} of {LATEST}"),
            MIGRATE,
        ),
        version => (
            Schema::Unreadable,
            format!(
                "the database ({database}) has schema version {version}, but this binary knows only {LATEST}"
            ),
            "build this application with the BlackOps that migrated the database",
        ),
    };
    Ok((schema, Some(Finding::problem(Check::Migrations, message, remedy))))
}

#[derive(Clone, Copy, PartialEq)]
enum Schema {
    Current,
    Behind,
    /// Missing, or newer than this binary.
    Unreadable,
}
