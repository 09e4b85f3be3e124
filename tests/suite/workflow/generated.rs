//! Generated workflows, with a crash before and after every result is recorded.
//!
//! A wait or a child's start needs no crash of its own: the run suspends, and is replayed.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use blackops::prelude::*;
use blackops::testing::{TestApp, crash};
use blackops::workflow::{Either, HistoryEntry, StepContext, join, race};
use blackops::{Filter, OperationId, State};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use super::probe::Ping;
use crate::queue::desk::state;
use crate::support::{Store, seconds};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Plan {
    Leaf(u32, Leaf),
    Then(Box<[Plan; 2]>),
    Join(Box<[Plan; 2]>),
    Race(Box<[Plan; 2]>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Leaf {
    Step,
    Sleep(u64),
    Signal,
    Child(Box<Plan>),
}

fn generate(random: &mut fastrand::Rng, depth: u32, leaves: &mut u32) -> Plan {
    if depth > 0 && random.u8(..4) > 0 {
        let pair = Box::new([(); 2].map(|()| generate(random, depth - 1, leaves)));
        return [Plan::Then, Plan::Join, Plan::Race][random.usize(..3)](pair);
    }
    let leaf = match random.u8(..7) {
        0 => Leaf::Child(generate(random, 1, leaves).into()),
        1 => Leaf::Sleep(random.u64(..200)),
        2 => Leaf::Signal,
        _ => Leaf::Step,
    };
    *leaves += 1;
    Plan::Leaf(*leaves, leaf)
}

/// The results in the shape of the plan, and the leaves in the order that they were begun.
type Outcome = (String, Vec<u32>);

/// Stops a run at each point that it has not been to before, until the worker has been crashed.
#[derive(Clone, Default)]
struct Tripwire {
    visited: Arc<Mutex<HashSet<(u32, &'static str)>>>,
    tripped: Arc<Notify>,
    crashes: watch::Sender<u32>,
    /// The JSON of each leaf's result, as the body first saw it.
    seen: Arc<Mutex<BTreeMap<u32, String>>>,
    faults: Arc<Mutex<Vec<String>>>,
}

impl Tripwire {
    fn trip(&self, leaf: u32, point: &'static str) -> Option<impl Future<Output = ()>> {
        self.visited.lock().unwrap().insert((leaf, point)).then(|| {
            let mut crashes = self.crashes.subscribe();
            self.tripped.notify_one();
            async move { drop(tokio::time::timeout(seconds(30), crashes.changed()).await) }
        })
    }

    /// A body cannot await, so it blocks, and then unwinds as if it had died with its process.
    fn delivered(&self, leaf: u32, result: &impl Serialize) -> String {
        let json = serde_json::to_string(result).unwrap();
        let first = self.seen.lock().unwrap().entry(leaf).or_insert(json.clone()).clone();
        if first != json {
            self.faults.lock().unwrap().push(format!("leaf {leaf} gave {first}, and then {json}"));
        }
        if let Some(crashed) = self.trip(leaf, "after") {
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(crashed));
            std::panic::resume_unwind(Box::new(()));
        }
        json
    }
}

#[workflow(max_attempts = 100, backoff = "0s")]
#[operation("flow.generated")]
struct Generated(Tripwire);

#[workflow]
impl Workflow for Generated {
    type Value = Plan;
    type Outcome = Outcome;
    type Error = ();

    async fn run<'a>(
        &'a self,
        plan: Plan,
        flow: Flow<'a, Self>,
    ) -> Result<Outcome, WorkflowError<()>> {
        let begun = Mutex::default();
        let text = self.follow(&plan, &flow, &begun).await?;
        Ok((text, begun.into_inner().unwrap()))
    }
}

impl Generated {
    fn follow<'a: 'b, 'b>(
        &'a self,
        plan: &'b Plan,
        flow: &'b Flow<'a, Self>,
        begun: &'b Mutex<Vec<u32>>,
    ) -> BoxFuture<'b, Result<String, WorkflowError<()>>> {
        let follow = move |plan| self.follow(plan, flow, begun);
        Box::pin(async move {
            let (id, leaf) = match plan {
                Plan::Then(pair) => {
                    return Ok(format!(
                        "({} {})",
                        follow(&pair[0]).await?,
                        follow(&pair[1]).await?
                    ));
                }
                Plan::Join(pair) => {
                    let (first, second) = join(follow(&pair[0]), follow(&pair[1])).await;
                    return Ok(format!("({} {})", first?, second?));
                }
                Plan::Race(pair) => {
                    let (Either::First(winner) | Either::Second(winner)) =
                        race(follow(&pair[0]), follow(&pair[1])).await;
                    return winner;
                }
                Plan::Leaf(id, leaf) => (*id, leaf),
            };
            begun.lock().unwrap().push(id);
            let wire = &self.0;
            let json = match leaf {
                Leaf::Step => {
                    wire.delivered(id, &flow.step("step", move |step| self.work(id, step)).await?)
                }
                Leaf::Sleep(time) => wire.delivered(id, &flow.sleep(seconds(*time)).await?),
                Leaf::Signal => wire.delivered(id, &flow.signal::<Ping>().await?),
                Leaf::Child(plan) => wire.delivered(id, &flow.child::<Self>(*plan.clone()).await?),
            };
            Ok(format!("{id}={json}"))
        })
    }

    /// Its result differs each time, so that a second run would show.
    async fn work(&self, id: u32, step: StepContext) -> Result<(u32, u32), StepError<()>> {
        let history = step.client().workflow_history(step.operation_id()).await?;
        let mut results =
            history.iter().filter(|it| it.kind == "step").filter_map(|it| it.reveal());
        if results.any(|json| json.starts_with(&format!("[{id},"))) {
            self.0.faults.lock().unwrap().push(format!("step {id} ran after its record"));
        }
        if let Some(crashed) = self.0.trip(id, "before") {
            crashed.await;
            std::future::pending::<()>().await;
        }
        Ok((id, fastrand::u32(..)))
    }
}

/// When, by the order of `history`, the plan ended, and with what.
fn expected(plan: &Plan, begun: &[u32], history: &[HistoryEntry]) -> Option<(usize, String)> {
    let ends = |pair: &[Plan; 2]| pair.each_ref().map(|plan| expected(plan, begun, history));
    match plan {
        Plan::Leaf(id, _) => {
            let position = begun.iter().position(|it| it == id)? as u32 + 1;
            let is_end =
                |it: &HistoryEntry| (it.position, it.event) == (Some(position), "completed");
            let index = history.iter().position(is_end)?;
            Some((index, format!("{id}={}", history[index].reveal()?)))
        }
        Plan::Then(pair) | Plan::Join(pair) => {
            let [Some(first), Some(second)] = ends(pair) else { return None };
            Some((first.0.max(second.0), format!("({} {})", first.1, second.1)))
        }
        Plan::Race(pair) => ends(pair).into_iter().flatten().min(),
    }
}

async fn drive(app: &TestApp, wire: &Tripwire, id: OperationId, random: &mut fastrand::Rng) {
    while !state(app, id).await.has_ended() {
        let mut worker = app.worker().until_idle().start();
        tokio::select! {
            idle = &mut worker => drop(idle.unwrap()),
            () = wire.tripped.notified() => {
                crash(worker).await;
                wire.crashes.send_modify(|count| *count += 1);
            }
        }
        app.advance(seconds(31));
        for run in app.search(Filter::new().state(State::Waiting), 100).await.unwrap().operations {
            if random.bool() {
                app.signal(run.id, Ping(random.u32(..))).await.unwrap();
            }
        }
    }
}

on_both_stores!(every_outcome_agrees_with_the_recorded_order);

/// `BLACKOPS_TEST_SEEDS` sets how many workflows are tried.
async fn every_outcome_agrees_with_the_recorded_order(store: Store) {
    let seeds = std::env::var("BLACKOPS_TEST_SEEDS").map_or(12, |it| it.parse().unwrap());
    let (wire, mut leaves) = (Tripwire::default(), 0);
    let app = store.start(only!(Generated).provide(wire.clone())).await;
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let root = app.start::<Generated>(generate(&mut random, 3, &mut leaves)).await.unwrap();
        drive(&app, &wire, root.id(), &mut random).await;
        assert_eq!(root.outcome().await.unwrap().map(drop), Ok(()), "seed {seed}");
        assert_eq!(*wire.faults.lock().unwrap(), [""; 0], "seed {seed}");

        let mut runs = vec![root.id()];
        while let Some(id) = runs.pop() {
            let (run, history) =
                (app.inspect(id).await.unwrap(), app.workflow_history(id).await.unwrap());
            runs.extend(history.iter().filter_map(|it| it.child));
            // A child that lost a race has no outcome.
            let Some(outcome) = &run.reveal().outcome else { continue };
            let (text, begun): Outcome = serde_json::from_str(outcome).unwrap();
            let plan = serde_json::from_str(run.reveal().value.as_ref().unwrap()).unwrap();
            let expected = expected(&plan, &begun, &history).map(|(_, text)| text);
            assert_eq!(Some(text), expected, "seed {seed}: {plan:?} {history:#?}");
        }
    }
    assert!(u64::from(*wire.crashes.borrow()) > 2 * seeds, "the wire was seldom tripped");
    wire.crashes.send_modify(|_| {});
}
