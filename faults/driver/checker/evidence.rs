//! The ledger, and one snapshot of the database once its work has ended.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use application::Program;
use application::entry::{Entry, Promise, Run, Start};
use blackops::{JournalEntry, OperationId};
use chrono::{DateTime, NaiveDateTime, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::Fallible;
use crate::fleet::Death;
use crate::patience::{PATIENCE, insist};
use crate::round::Round;
use crate::store::{Kind, Session};

/// Of the operations that completed at their first claim, whose journals can only differ in time.
const SAMPLED_JOURNALS: usize = 500;

#[derive(Clone, Default)]
pub struct Evidence {
    pub ledger: Vec<Entry>,
    pub operations: HashMap<OperationId, Operation>,
    pub effects: Vec<Effect>,
    /// Each with its outcome, which is empty if it has not ended.
    pub calls: Vec<(OperationId, String)>,
    pub occurrences: Vec<Occurrence>,
    /// Every slot after the first minute and up to the last must be on record.
    pub minutes: (i64, i64),
    pub journals: Vec<(OperationId, Vec<JournalEntry>)>,
    /// What had not gone when the wait for it ended.
    pub leftovers: Vec<String>,
    pub deaths: Vec<Death>,
}

#[derive(Clone)]
pub struct Operation {
    pub type_name: String,
    pub in_billing: bool,
    /// In order.
    pub claims: Vec<Claim>,
}

#[derive(Clone)]
pub struct Claim {
    pub number: u32,
    pub attempt: u32,
    pub state: String,
    pub lost: bool,
    /// The outcome, if it is a run.
    pub run: Option<Run>,
}

#[derive(Clone)]
pub struct Effect {
    /// `None` if the producer wrote it.
    pub writer: Option<OperationId>,
    pub label: String,
    pub subject: String,
    pub run: Option<Run>,
}

#[derive(Clone)]
pub struct Occurrence {
    pub schedule: String,
    pub minute: i64,
    pub state: String,
    pub id: Option<OperationId>,
    pub backfilled: bool,
}

pub fn is_ending(state: &str) -> bool {
    ["completed", "rejected", "failed", "dead_lettered", "cancelled"].contains(&state)
}

impl Operation {
    pub fn state(&self) -> &str {
        self.claims.last().map_or("accepted", |claim| &claim.state)
    }

    pub fn outcome(&self) -> Option<Run> {
        self.claims.last()?.run
    }

    /// A workflow's body is not in the ledger, and counts its attempts afresh at each wait.
    pub fn is_workflow(&self) -> bool {
        self.type_name.starts_with("flow.")
    }
}

impl Evidence {
    pub async fn gather(round: &Round, first_cursor: DateTime<Utc>) -> Fallible<Self> {
        let mut session = round.store.session().await?;
        let leftovers = open_quiet_snapshot(&mut session, round.store.kind()).await?;
        let minutes = (first_cursor.timestamp() / 60, i64::MAX);
        let mut evidence = Self { leftovers, minutes, ..Self::default() };
        evidence.read_operations(&mut session).await?;
        evidence.read_schedules(&mut session).await?;
        evidence.read_effects(&mut session).await?;
        evidence.read_calls(&mut session).await?;
        session.execute("COMMIT").await?;

        // The schedulers have run on since the snapshot.
        evidence.ledger = round.ledger.close().await?;
        let is_later =
            |start: &Start| start.slot.as_ref().is_some_and(|it| it.1 > evidence.minutes.1);
        evidence.ledger.retain(|entry| !matches!(entry, Entry::Started(start) if is_later(start)));
        evidence.read_journals(round).await.map(|()| evidence)
    }

    async fn read_operations(&mut self, session: &mut Session) -> Fallible {
        let operations = "SELECT o.id, l.type, l.namespace
             FROM blackops.operations o JOIN blackops.lanes l ON l.id = o.lane";
        let read = |[id, type_name, namespace]: [&str; 3]| {
            let in_billing = namespace == Program::Billing.namespace();
            let operation =
                Operation { type_name: type_name.into(), in_billing, claims: Vec::new() };
            self.operations.insert(id.parse()?, operation);
            Ok(())
        };
        session.each(operations, read).await?;

        let claims = "SELECT operation_id, claim, attempt, state, category, detail
                      FROM blackops.attempts ORDER BY operation_id, claim";
        let read = |[id, number, attempt, state, category, detail]: [&str; 6]| {
            let operation = self.operations.get_mut(&id.parse()?);
            operation.ok_or_else(|| format!("{id} has attempts, but no row"))?.claims.push(Claim {
                number: number.parse()?,
                attempt: attempt.parse()?,
                state: state.into(),
                lost: category == "lost",
                run: detail.parse().ok().filter(|_| state == "completed"),
            });
            Ok(())
        };
        session.each(claims, read).await
    }

    async fn read_schedules(&mut self, session: &mut Session) -> Fallible {
        let read = |[cursor]: [&str; 1]| minute(cursor).map(|it| self.minutes.1 = it);
        session.each("SELECT min(cursor_at) FROM blackops.schedule_states", read).await?;
        let occurrences = "SELECT schedule_name, scheduled_at, state, operation_id, source
                           FROM blackops.schedule_occurrences";
        let read = |[schedule, at, state, id, source]: [&str; 5]| {
            let (schedule, state, id) = (schedule.into(), state.into(), id.parse().ok());
            let (minute, backfilled) = (minute(at)?, source == "backfill");
            self.occurrences.push(Occurrence { schedule, minute, state, id, backfilled });
            Ok(())
        };
        session.each(occurrences, read).await
    }

    async fn read_effects(&mut self, session: &mut Session) -> Fallible {
        let read = |[writer, label, subject, run]: [&str; 4]| {
            let (writer, run) = (writer.parse().ok(), run.parse().ok());
            self.effects.push(Effect { writer, label: label.into(), subject: subject.into(), run });
            Ok(())
        };
        session.each("SELECT writer, label, subject, run FROM effects", read).await
    }

    async fn read_calls(&mut self, session: &mut Session) -> Fallible {
        let calls =
            "SELECT id, outcome FROM blackops.calls LEFT JOIN blackops.call_ends USING (id)";
        let read = |[id, outcome]: [&str; 2]| {
            self.calls.push((id.parse()?, outcome.into()));
            Ok(())
        };
        session.each(calls, read).await
    }

    /// Through the public interface, which derives a journal from the claims.
    async fn read_journals(&mut self, round: &Round) -> Fallible {
        let (plain, eventful): (Vec<_>, Vec<_>) = (self.operations.iter())
            .partition(|(_, it)| it.claims.len() == 1 && it.state() == "completed");
        let chosen = eventful.into_iter().chain(plain.into_iter().take(SAMPLED_JOURNALS));
        let read = async |(&id, operation): (_, &Operation)| {
            let client =
                round.client(if operation.in_billing { Program::Billing } else { Program::New });
            insist("inspecting", || client.inspect(id)).await.map(|it| (id, it.timeline))
        };
        self.journals = stream::iter(chosen).map(read).buffer_unordered(4).try_collect().await?;
        Ok(())
    }

    pub fn promises(&self) -> impl Iterator<Item = (&OperationId, &Promise)> {
        self.ledger.iter().filter_map(|entry| match entry {
            Entry::Acknowledged(id, promise) => Some((id, promise)),
            _ => None,
        })
    }

    pub fn starts(&self) -> impl Iterator<Item = &Start> {
        self.ledger.iter().filter_map(|entry| match entry {
            Entry::Started(start) => Some(start),
            _ => None,
        })
    }

    pub fn tally(&self) -> Tally {
        let claims = || self.operations.values().flat_map(|it| &it.claims);
        Tally {
            acknowledged: self.promises().map(|(id, _)| id).collect::<HashSet<_>>().len(),
            stored: self.operations.len(),
            workflows: self.operations.values().filter(|it| it.is_workflow()).count(),
            calls: self.calls.len(),
            slots: self.occurrences.len(),
            slots_run: self.occurrences.iter().filter(|it| it.id.is_some()).count(),
            effects: self.effects.len(),
            lost_attempts: claims().filter(|claim| claim.lost).count(),
            parkings: claims().filter(|claim| claim.state == "parked").count(),
        }
    }
}

/// Begins transactions until one sees nothing left to do, or nothing has moved for a long time.
async fn open_quiet_snapshot(session: &mut Session, store: Kind) -> Fallible<Vec<String>> {
    let begin = match store {
        Kind::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ",
        Kind::Sqlite => "BEGIN",
    };
    let this_minute = Utc::now().format("%FT%H:%M:00.000000Z");
    let sources = [
        "blackops.ready".into(),
        "blackops.leases".into(),
        "blackops.tickets".into(),
        "blackops.open_calls".into(),
        "blackops.chores".into(),
        "blackops.schedule_occurrences WHERE pending_id IS NOT NULL".into(),
        format!("blackops.schedule_states WHERE cursor_at < '{this_minute}'"),
    ];
    let (mut least, mut since) = (u64::MAX, Instant::now());
    loop {
        session.execute(begin).await?;
        let (mut left, mut leftovers) = (0, Vec::new());
        for source in &sources {
            let count = session.count(source).await?;
            left += count;
            leftovers.extend((count > 0).then(|| format!("{count} rows of {source}")));
        }
        if left < least {
            (least, since) = (left, Instant::now());
        }
        if left == 0 || since.elapsed() > PATIENCE {
            return Ok(leftovers);
        }
        session.execute("COMMIT").await?;
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

/// Reads a time as either store prints it.
fn minute(text: &str) -> Fallible<i64> {
    let time = NaiveDateTime::parse_and_remainder(&text.replace('T', " "), "%F %H:%M")?.0;
    Ok(time.and_utc().timestamp() / 60)
}

/// How much there was to check.
#[derive(Debug, serde::Serialize)]
pub struct Tally {
    pub acknowledged: usize,
    /// Also children, slots, and enqueues whose reply was lost.
    stored: usize,
    workflows: usize,
    calls: usize,
    slots: usize,
    slots_run: usize,
    effects: usize,
    lost_attempts: usize,
    parkings: usize,
}
