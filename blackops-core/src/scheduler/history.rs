//! What operators ask about schedules.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::app::registry::unknown;
use crate::calendar::floor_to_minute;
use crate::clock;
use crate::error::{Fallible, RuntimeError};
use crate::rules::lifecycle::Strategy;
use crate::runtime::Runtime;
use crate::store::occurrences::Occurrence;

/// A schedule, with its next and last slots.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScheduleSummary {
    /// The name of the schedule.
    pub name: String,
    /// The type of operation that it starts.
    #[serde(rename = "type")]
    pub operation_type: String,
    /// Who runs that operation.
    pub strategy: Strategy,
    /// The cron expression.
    pub cron: String,
    /// The IANA zone in which the expression is read.
    pub timezone: String,
    /// The first slot after both the present time and the cursor.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub next_at: Option<DateTime<Utc>>,
    /// The last minute that has been evaluated.
    #[serde(serialize_with = "clock::serialize_optional")]
    pub cursor_at: Option<DateTime<Utc>>,
    /// The newest slot on record.
    pub last: Option<Occurrence>,
}

/// What [`Runtime::repair_schedule`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// Whether the cursor was in the future.
    pub repaired: bool,
    /// How many skips it removed.
    pub skips_removed: usize,
}

impl Runtime {
    /// The application's schedules, in order of name.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn schedules(&self) -> Result<Vec<ScheduleSummary>, RuntimeError> {
        let runtime = self.clone();
        self.store()
            .run(|store| async move {
                let schedules = runtime.registry().schedules();
                let names: Vec<_> = schedules.iter().map(|(schedule, _)| schedule.name).collect();
                let mut tx = store.read().await?;
                let now = tx.now();
                let cursors = tx.cursors(&names).await?;
                let mut last = tx.last_occurrences(&names).await?;
                tx.commit().await?;

                let mut summaries = Vec::new();
                for (schedule, entry) in schedules {
                    let cursor_at = cursors.get(schedule.name).copied();
                    summaries.push(ScheduleSummary {
                        name: schedule.name.into(),
                        operation_type: entry.definition.name.into(),
                        strategy: entry.definition.strategy,
                        cron: schedule.cron.into(),
                        timezone: schedule.timezone.into(),
                        next_at: entry.calendar()?.after(now.max(cursor_at.unwrap_or(now))).next(),
                        cursor_at,
                        last: last.remove(schedule.name),
                    });
                }
                Ok(summaries)
            })
            .await
    }

    /// Up to `limit` occurrences of a schedule, newest first. The schedule may have been removed.
    ///
    /// # Errors
    ///
    /// If neither the application nor the database knows the name, or the database fails.
    pub async fn schedule_history(
        &self,
        name: &str,
        limit: usize,
    ) -> Result<Vec<Occurrence>, RuntimeError> {
        let known = self.require_schedule(name);
        if crate::name::Name::Schedule.check(name).is_err() {
            return known.map(|()| Vec::new());
        }
        let name = name.to_owned();
        self.store()
            .run(|store| async move {
                let mut tx = store.read().await?;
                let occurrences = tx.occurrences(&name, limit).await?;
                tx.commit().await?;
                if occurrences.is_empty() { known.map(|()| occurrences) } else { Ok(occurrences) }
            })
            .await
    }

    /// Brings back a cursor that a wrong clock left in the future, and removes the skips recorded
    /// with it. Slots that did run stay on record, and do not run again.
    ///
    /// # Errors
    ///
    /// If the application has no such schedule, or the database fails.
    pub async fn repair_schedule(&self, name: &str) -> Result<Repair, RuntimeError> {
        self.require_schedule(name)?;
        let name = name.to_owned();
        self.store()
            .run(|store| async move {
                let mut tx = store.write().await?;
                let minute = floor_to_minute(tx.now());
                let mut repair = Repair { repaired: false, skips_removed: 0 };
                if tx.cursors(&[&name]).await?.values().any(|cursor| *cursor > minute) {
                    tx.move_cursors(vec![&name], minute).await?;
                    let skips_removed = tx.forget_skips_after(&name, minute).await?;
                    repair = Repair { repaired: true, skips_removed };
                }
                tx.commit().await.map(|()| repair)
            })
            .await
    }

    fn require_schedule(&self, name: &str) -> Fallible<()> {
        let schedules = self.registry().schedules();
        let names = || schedules.iter().map(|(schedule, _)| schedule.name);
        if names().any(|known| known == name) {
            Ok(())
        } else {
            Err(unknown("schedule", name, names()))
        }
    }
}
