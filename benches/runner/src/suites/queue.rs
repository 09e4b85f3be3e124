//! BlackOps against other job queues. `bench-harness` defines what each case does.

use crate::database::Store::{self, Postgres, Sqlite};
use crate::suite::{Case, Figure, Suite};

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
    ],
};

const fn case(name: &'static str, store: Store, runs: &'static str, figure: Figure) -> Case {
    let peers: &[&str] = match store {
        Postgres => &["graphile_worker", "apalis-postgres", "riverqueue", "awa"],
        Sqlite => &["apalis-sqlite"],
    };
    Case { name, store, ours: runs, theirs: runs, figure, peers }
}
