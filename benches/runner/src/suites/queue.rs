//! BlackOps against other job queues, then against itself under harder loads. `bench-harness` and
//! `bench-load` define what each case does.

use crate::database::Store::{self, Postgres, Sqlite};
use crate::suite::{BLACKOPS, Case, Entry, Figure, Suite};
use crate::trial::Trial;

pub const SUITE: Suite = Suite {
    name: "queue",
    cases: &[
        case("pg_drain", Postgres, "drain", Figure::RATE),
        Case { ours: "drain_default", ..case("pg_drain_default", Postgres, "drain", Figure::RATE) },
        case("pg_bulk", Postgres, "bulk", Figure::RATE),
        case("pg_single", Postgres, "single", Figure::RATE),
        case("pg_single_tx", Postgres, "single_tx", Figure::RATE),
        case("pg_pickup", Postgres, "pickup", Figure::LATENCY),
        case("pg_pickup_remote", Postgres, "pickup_remote", Figure::LATENCY),
        case("pg_memory", Postgres, "drain", Figure::MEMORY),
        case("sqlite_drain", Sqlite, "drain", Figure::RATE),
        case("sqlite_bulk", Sqlite, "bulk", Figure::RATE),
        case("sqlite_single", Sqlite, "single", Figure::RATE),
        heavy("pg_drain_1m", "million"),
        heavy("pg_drain_1m_snapshot", "million_snapshot"),
        heavy("pg_drain_beside_finished", "beside_finished"),
        heavy("pg_drain_beside_future", "beside_future"),
        heavy("pg_drain_beside_unknown", "beside_unknown"),
        heavy("pg_drain_10kb", "large_values"),
        load("pg_drain_mixed", "mixed"),
        load("pg_drain_failures", "failures"),
        load("pg_drain_5ms", "slow"),
        load("pg_drain_limited", "limited"),
        load("pg_drain_4_workers", "four_workers"),
    ],
};

const fn case(name: &'static str, store: Store, runs: &'static str, figure: Figure) -> Case {
    let peers: &[&str] = match store {
        Postgres => &["graphile_worker", "apalis-postgres", "riverqueue", "awa"],
        Sqlite => &["apalis-sqlite"],
    };
    Case { peers, ..Case::alone(name, store, BLACKOPS, runs, figure) }
}

/// A harder drain, whose ratio is the share of our own `pg_drain` rate that it keeps.
const fn load(name: &'static str, runs: &'static str) -> Case {
    let trial = Trial { contestant: BLACKOPS, case: "drain", store: Postgres };
    let baseline = Some(Entry { name: "pg_drain", trial, key: Figure::RATE.key });
    Case { baseline, ..Case::alone(name, Postgres, "load", runs, Figure::RATE) }
}

/// A load that takes too long to fill to be repeated by default.
const fn heavy(name: &'static str, runs: &'static str) -> Case {
    Case { runs: 1, ..load(name, runs) }
}
