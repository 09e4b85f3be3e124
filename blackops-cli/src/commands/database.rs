//! `database migrate` and `database status`.

use blackops_core::program::program;
use blackops_core::store::{Database, SchemaVersion};
use serde_json::json;

use crate::arguments::{self, Global};
use crate::failure::Exit;
use crate::output::Output;

pub(crate) async fn run(global: &Global, command: arguments::Database) -> Exit {
    let (database, output) = (global.database()?, Output { json: global.json });
    let apply = matches!(command, arguments::Database::Migrate { dry_run: false });
    let found = if apply { database.migrate().await? } else { database.status().await? };
    let behind: Vec<_> = (found.current + 1..=found.latest).collect();
    let (applied, pending) = if apply { (&behind[..], &[][..]) } else { (&[][..], &behind[..]) };
    let body = json!({
        "database": database.to_string(),
        "version": if apply { found.latest } else { found.current },
        "latest": found.latest,
        "applied": applied,
        "pending": pending,
    });
    output.ok(body, || match command {
        _ if apply || behind.is_empty() => migrated(&database, found),
        arguments::Database::Migrate { .. } => {
            format!("Would migrate {database} from version {} to {}.", found.current, found.latest)
        }
        arguments::Database::Status => format!(
            "{database} is at version {} of {}. Run `{} database migrate`.",
            found.current,
            found.latest,
            program()
        ),
    })
}

pub(super) fn migrated(database: &Database, found: SchemaVersion) -> String {
    match found.current {
        current if current == found.latest => {
            format!("{database} is up to date, at version {current}.")
        }
        0 => format!("Created {database}, at version {}.", found.latest),
        current => format!("Migrated {database} from version {current} to {}.", found.latest),
    }
}
