//! What one scheduler run costs. `bench-schedule` defines what each case does.

use crate::database::Store::{self, Postgres, Sqlite};
use crate::suite::{Case, Entry, Figure, Suite};
use crate::trial::Trial;

const PROGRAM: &str = "schedule";

const P99: Figure = Figure { key: "p99_ms", decimals: 1, ..Figure::LATENCY };

/// The idle trial alternates with `psql` itself, and reports both.
const PSQL: Entry = Entry {
    name: "psql",
    trial: Trial { contestant: PROGRAM, case: "idle", store: Postgres },
    key: "psql_p50_ms",
};

pub const SUITE: Suite = Suite {
    name: "schedule",
    cases: &[
        case("pg_deferred_100", Postgres, "deferred_100", Figure::TIME),
        case("pg_deferred_1000", Postgres, "deferred_1000", Figure::TIME),
        case("pg_inline_100", Postgres, "inline_100", Figure::TIME),
        case("pg_inline_1000", Postgres, "inline_1000", Figure::TIME),
        case("pg_deferred_100_statements", Postgres, "deferred_100", Figure::STATEMENTS),
        case("pg_deferred_1000_statements", Postgres, "deferred_1000", Figure::STATEMENTS),
        case("pg_inline_100_statements", Postgres, "inline_100", Figure::STATEMENTS),
        case("pg_inline_1000_statements", Postgres, "inline_1000", Figure::STATEMENTS),
        case("pg_outage", Postgres, "outage", Figure::TIME),
        case("pg_outage_memory", Postgres, "outage", Figure::MEMORY),
        Case { baseline: Some(PSQL), ..case("pg_idle", Postgres, "idle", Figure::LATENCY) },
        case("pg_daemon_inline", Postgres, "daemon_inline", P99),
        case("pg_daemon_deferred", Postgres, "daemon_deferred", P99),
        case("pg_run_time_alone", Postgres, "run_time_alone", Figure::TIME),
        case("pg_run_time_few", Postgres, "run_time_few", Figure::TIME),
        case("pg_run_time_many", Postgres, "run_time_many", Figure::TIME),
        case("sqlite_deferred_100", Sqlite, "deferred_100", Figure::TIME),
        case("sqlite_deferred_1000", Sqlite, "deferred_1000", Figure::TIME),
        case("sqlite_inline_100", Sqlite, "inline_100", Figure::TIME),
        case("sqlite_inline_1000", Sqlite, "inline_1000", Figure::TIME),
        case("sqlite_outage", Sqlite, "outage", Figure::TIME),
        case("sqlite_outage_memory", Sqlite, "outage", Figure::MEMORY),
        case("sqlite_idle", Sqlite, "idle", Figure::LATENCY),
        case("sqlite_daemon_inline", Sqlite, "daemon_inline", P99),
        case("sqlite_daemon_deferred", Sqlite, "daemon_deferred", P99),
        case("sqlite_run_time_alone", Sqlite, "run_time_alone", Figure::TIME),
        case("sqlite_run_time_few", Sqlite, "run_time_few", Figure::TIME),
        case("sqlite_run_time_many", Sqlite, "run_time_many", Figure::TIME),
    ],
};

const fn case(name: &'static str, store: Store, runs: &'static str, figure: Figure) -> Case {
    Case::alone(name, store, PROGRAM, runs, figure)
}
