//! The console's pages with 5,000,000 operations stored. `bench-console` defines the cases.

use crate::database::Store::{self, Postgres, Sqlite};
use crate::suite::{Case, Figure, Suite};

const PAGE: Figure = Figure { key: "slowest_ms", decimals: 0, ..Figure::LATENCY };
const COUNT: Figure = Figure { key: "count_seconds", ..Figure::TIME };
const SEARCH: Figure = Figure { key: "search_seconds", ..Figure::TIME };

pub const SUITE: Suite = Suite {
    name: "console",
    cases: &[
        case("pg_page", Postgres, "history", PAGE),
        case("pg_search", Postgres, "history", SEARCH),
        case("pg_backlog_page", Postgres, "backlog", PAGE),
        case("pg_backlog_count", Postgres, "backlog", COUNT),
        case("sqlite_page", Sqlite, "history", PAGE),
        case("sqlite_search", Sqlite, "history", SEARCH),
        case("sqlite_backlog_page", Sqlite, "backlog", PAGE),
        case("sqlite_backlog_count", Sqlite, "backlog", COUNT),
    ],
};

/// One run, because filling the database takes far longer than what is measured.
const fn case(name: &'static str, store: Store, runs: &'static str, figure: Figure) -> Case {
    Case { runs: 1, ..Case::alone(name, store, "console", runs, figure) }
}
