//! BlackOps against another workflow engine, then against itself at a larger size. `bench-harness`
//! and `bench-workflow-load` define what each case does.

use crate::database::Store::Postgres;
use crate::suite::{Case, Entry, Figure, Suite};
use crate::trial::Trial;

const PEER: &str = "dbos";
const LOAD: &str = "workflow-load";

const WORKFLOWS: Figure = Figure { unit: "workflows/s", ..Figure::RATE };
const STEPS: Figure = Figure { unit: "steps/s", ..Figure::RATE };
const CHILDREN: Figure = Figure { unit: "children/s", ..Figure::RATE };

const PEER_AT_256: Entry = Entry {
    name: "dbos_256",
    trial: Trial { contestant: PEER, case: "callers_256", store: Postgres },
    key: WORKFLOWS.key,
};

pub const SUITE: Suite = Suite {
    name: "workflow",
    cases: &[
        Case {
            ours: "callers_1000",
            retuned_peer: Some(PEER_AT_256),
            ..case("pg_workflow", "callers_64", WORKFLOWS)
        },
        case("pg_workflow_64", "callers_64", WORKFLOWS),
        case("pg_workflow_latency", "latency", Figure::LATENCY),
        load("pg_steps_10000", "steps_10000", "steps_1000", STEPS),
        load("pg_children_10000", "children_10000", "children_1000", CHILDREN),
        load("pg_drain_beside_asleep", "many_asleep", "none_asleep", Figure::RATE),
        load("pg_memory_beside_asleep", "many_asleep", "none_asleep", Figure::MEMORY),
    ],
};

const fn case(name: &'static str, runs: &'static str, figure: Figure) -> Case {
    Case { peers: &[PEER], ..Case::alone(name, Postgres, "workflow", runs, figure) }
}

/// A case whose ratio is against our own smaller or plainer one.
const fn load(name: &'static str, runs: &'static str, base: &'static str, figure: Figure) -> Case {
    let trial = Trial { contestant: LOAD, case: base, store: Postgres };
    let baseline = Some(Entry { name: base, trial, key: figure.key });
    Case { baseline, ..Case::alone(name, Postgres, LOAD, runs, figure) }
}
