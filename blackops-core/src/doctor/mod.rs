//! `doctor`: what would break if this binary ran on this database. Nothing here writes.

mod code;
mod report;
mod schedules;
mod services;
mod staffing;
mod upkeep;
mod walk;

use std::time::Duration;

pub use self::report::{Check, Diagnosis, Finding, Severity};
pub use self::schedules::unattended_since;
use crate::app::App;
use crate::app::registry::Registry;
use crate::error::{Fallible, RuntimeError};
use crate::runtime::Runtime;
use crate::store::{Database, Store};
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
        let (schema, mut migrations) = self.schema().await?;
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
                    let found = self.check_workers().await;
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

    /// The findings of [`Check::Workers`] alone, each with its queue. They take no longer with more
    /// work waiting.
    #[doc(hidden)]
    pub async fn check_workers(&self) -> Fallible<Vec<(String, Finding)>> {
        staffing::workers(self).await
    }

    async fn schema(&self) -> Fallible<(Schema, Option<Finding>)> {
        const MIGRATE: &str = "run `blackops database migrate` with this binary before it starts";
        let problem = |message, remedy| Some(Finding::problem(Check::Migrations, message, remedy));
        let database = self.store().database();
        Ok(match database.status().await {
            Ok(version) if version.current == version.latest => (Schema::Current, None),
            Ok(version) if version.current == 0 => {
                let message = format!("the database ({database}) has not been created");
                (Schema::Unreadable, problem(message, MIGRATE))
            }
            Ok(version) => {
                let message = format!(
                    "migrations are pending: the database is at version {} of {}",
                    version.current, version.latest
                );
                (Schema::Behind, problem(message, MIGRATE))
            }
            Err(RuntimeError::Configuration(too_new)) => {
                let remedy = "build this application with the BlackOps that migrated the database";
                let message = too_new.split("; ").next().unwrap_or_default().into();
                (Schema::Unreadable, problem(message, remedy))
            }
            Err(error) => return Err(error),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Schema {
    Current,
    Behind,
    /// Missing, or newer than this binary.
    Unreadable,
}
