//! All that happens on one store: bursts of faults under load, a calm, and the checks.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use application::entry::Promise;
use application::jobs::{Act, Transfer};
use application::{Program, effects, limited, schedules};
use blackops::{Client, Database, Limit};
use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use futures_util::future::try_join_all;

use crate::checker::{self, Check, Evidence, Findings};
use crate::faults::Fault;
use crate::fleet::{Fleet, Process};
use crate::ledger::{self, Ledger};
use crate::load::Load;
use crate::options::Plan;
use crate::patience::{insist, lock};
use crate::report::Outcome;
use crate::store::{Route, Store};
use crate::{Fallible, sabotage};

/// How many faults overlap.
const BURST: usize = 3;

pub struct Round {
    pub fleet: Fleet,
    pub store: Store,
    pub ledger: Ledger,
    /// The driver's own, which no network fault touches: the shop's, and billing's.
    clients: [Client; 2],
    /// The load's way to the database.
    pub producer: Route,
    pub folder: PathBuf,
    /// The schedules' cursors begin here, so the first evaluations race for missed slots.
    first_cursor: DateTime<Utc>,
}

/// Keeps the round's folder if anything was found that nobody asked for.
pub async fn play(mut plan: Plan) -> Fallible<Outcome> {
    // Short, for the path of a socket, and open to the user that PostgreSQL runs as.
    let folder = tempfile::Builder::new().prefix("blackops-faults.").tempdir_in("/tmp")?;
    std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o711))?;
    let round = Round::set_up(&plan, folder.path()).await?;

    let (mut findings, mut injected) = (Findings::default(), BTreeMap::new());
    let course = async {
        let storm = round.storm(&mut plan, &mut injected).await;
        // A broken fence is found without the wait for the next minute.
        let ticks = async { if plan.break_fence { Ok(()) } else { round.fleet.ticks().await } };
        let (ticks, evidence) = tokio::join!(ticks, round.calm(&plan));
        for error in [storm, ticks].into_iter().filter_map(Result::err) {
            findings.add(Check::Recovery, error.to_string());
        }
        evidence
    };
    let evidence = tokio::select! {
        evidence = course => evidence,
        Err(error) = round.fleet.supervise() => return Err(error),
    };
    let deaths = std::mem::take(&mut *lock(&round.fleet.deaths));
    drop(round);
    let evidence = match evidence {
        Ok(evidence) => Evidence { deaths, ..evidence },
        Err(error) => {
            findings.examples().for_each(|(check, text)| eprintln!("{check:?}: {text}"));
            return Err(format!("{error}; the database and logs are in {:?}", folder.keep()).into());
        }
    };

    checker::check(&evidence, &mut findings);
    if findings.is_empty() && plan.forge {
        checker::forge(&evidence)?;
    }
    if !findings.is_empty() && !plan.break_fence {
        ledger::save(&evidence.ledger, &folder.path().join("ledger.jsonl"))?;
        eprintln!("{:?}: the database, ledger and logs are in {:?}", plan.store, folder.keep());
    }
    Ok(Outcome::new(plan.store, &evidence, injected, findings))
}

async fn connect(url: &str, program: Program) -> Fallible<Client> {
    Ok(Client::connect(Database::from_url(url)?.namespace(program.namespace())?).await?)
}

impl Round {
    /// A client in the namespace of `program`.
    pub fn client(&self, program: Program) -> &Client {
        &self.clients[usize::from(program == Program::Billing)]
    }

    async fn set_up(plan: &Plan, folder: &Path) -> Fallible<Self> {
        let store = Store::create(plan.store, folder).await?;
        Database::from_url(&store.url)?.migrate().await?;
        let clients = [
            connect(&store.url, Program::New).await?,
            connect(&store.url, Program::Billing).await?,
        ];
        clients[0].limit_queue("narrow", Limit::none().concurrency(limited::NARROW as u32)).await?;
        store.execute(effects::CREATE).await?;

        let first_cursor = Utc::now().duration_trunc(TimeDelta::minutes(1))?
            - TimeDelta::minutes(schedules::MISSED);
        for name in schedules::NAMES {
            let insert =
                "INSERT INTO blackops.schedule_states (namespace, schedule_name, cursor_at)";
            let cursor = first_cursor.format("%FT%T%.6fZ");
            store.execute(&format!("{insert} VALUES ('shop', '{name}', '{cursor}')")).await?;
        }
        Ok(Self {
            fleet: Fleet::new(&store, folder, first_cursor).await?,
            producer: store.route().await?,
            ledger: Ledger::open(folder)?,
            folder: folder.into(),
            store,
            clients,
            first_cursor,
        })
    }

    /// An error means that something did not come back.
    async fn storm(&self, plan: &mut Plan, injected: &mut BTreeMap<Fault, usize>) -> Fallible {
        let client = connect(&self.producer.url, Program::New).await?;
        let load = Load { client: &client, url: &self.producer.url, ledger: &self.ledger };
        if plan.break_fence {
            sabotage::break_fence(&self.store).await?;
        }
        self.fleet.greetings().await?;
        self.roll_call().await?;

        // The last is left to recover the leases of the other in its namespace.
        let mut workers: Vec<_> = self.fleet.workers.iter().rev().skip(1).collect();
        for burst in plan.faults.chunks(BURST) {
            let (started, random) = (Instant::now(), &mut plan.random);
            random.shuffle(&mut workers);
            let share = (plan.operations * burst.len()).div_ceil(plan.faults.len());
            let load = load.send(share, random.fork());
            let faults = burst.iter().zip(&workers);
            let faults = faults.map(|(fault, victim)| fault.inject(self, victim, random.fork()));
            // Not `try_join`: a fault must be undone even if the load has given up.
            let (sent, faults) = tokio::join!(load, try_join_all(faults));
            sent.and(faults)?;
            burst.iter().for_each(|fault| *injected.entry(*fault).or_default() += 1);
            self.roll_call().await?;

            let (done, all): (usize, _) = (injected.values().sum(), plan.faults.len());
            eprintln!("{:?} {done}/{all}: {burst:?} in {:.1?}", plan.store, started.elapsed());
        }
        Ok(())
    }

    /// Every worker must claim, run and commit again, before a later fault can restart it.
    async fn roll_call(&self) -> Fallible {
        let answers = async |worker: &Process| {
            let what = format!("{} does not work", worker.name);
            let client = self.client(worker.program());
            let enqueue = || client.enqueue::<Transfer>(Act::Pass).queue(&worker.name);
            let probe = insist(&what, || enqueue().priority(100)).await?;
            self.ledger.acknowledge(probe.id(), Promise::Completed);
            insist(&what, || probe.outcome()).await
        };
        try_join_all(self.fleet.workers.iter().map(answers)).await.map(drop)
    }

    /// Finishes the deploy, and waits for the work to end.
    async fn calm(&self, plan: &Plan) -> Fallible<Evidence> {
        if plan.break_fence {
            sabotage::mend_fence(&self.store).await?;
        }
        self.fleet.retire_one_shots().await?;
        for worker in self.fleet.workers.iter().filter(|it| it.program() == Program::Old) {
            worker.deploy(Program::New).await?;
        }
        Evidence::gather(self, self.first_cursor).await
    }
}
