//! Awaited calls between two processes, against another engine's workflow that awaits a child.

use crate::database::Store::Postgres;
use crate::suite::{Case, Entry, Figure, Suite};
use crate::trial::Trial;

const PEER: &str = "dbos_child";

const CALLS: Figure = Figure { unit: "calls/s", ..Figure::RATE };

const PEER_AT_256: Entry = Entry {
    name: "dbos_child_256",
    trial: Trial { contestant: PEER, case: "callers_256", store: Postgres },
    key: CALLS.key,
};

pub const SUITE: Suite = Suite {
    name: "service",
    cases: &[
        Case {
            ours: "callers_1000",
            retuned_peer: Some(PEER_AT_256),
            ..case("pg_service_call", "callers_64", CALLS)
        },
        case("pg_service_call_64", "callers_64", CALLS),
        case("pg_service_call_latency", "latency", Figure::LATENCY),
    ],
};

const fn case(name: &'static str, runs: &'static str, figure: Figure) -> Case {
    Case { peers: &[PEER], ..Case::alone(name, Postgres, "service", runs, figure) }
}
