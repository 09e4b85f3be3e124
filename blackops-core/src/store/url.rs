//! Database addresses as people write them. No error here quotes one.

use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use crate::error::{Fallible, RuntimeError};

/// The options whose value may hold an `@`.
pub(crate) const TEXT_OPTIONS: &[&str] =
    &["user", "password", "dbname", "host", "application_name", "options", "ssl"];

pub(super) enum Url {
    Postgres(Box<PgConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

pub(super) fn read(url: &str) -> Fallible<Url> {
    let url = url.trim_start_matches('\u{feff}').trim();
    let (scheme, rest) = url.split_once(':').unwrap_or_default();
    match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
        ("postgres" | "postgresql", Some(after_scheme)) => {
            check_reserved_characters(after_scheme)?;
            // The parser's own message may quote the address.
            url.parse()
                .map(|it| Url::Postgres(Box::new(it)))
                .map_err(|_| malformed("its host, port or options"))
        }
        ("sqlite", after_slashes) => sqlite(after_slashes.unwrap_or(rest)),
        _ if url.starts_with(['"', '\'']) => Err(refusal(
            "the database address is in quotes, as `docker run --env-file` leaves them; remove them",
        )),
        _ => Err(refusal(
            "the database address must start with `postgres://` or `sqlite:`, as in \
             `postgres://user:password@host/app` or `sqlite:data/app.db`",
        )),
    }
}

/// Options have no effect, so those that other drivers take need not be known.
fn sqlite(rest: &str) -> Fallible<Url> {
    let (path, options) = rest.split_once('?').unwrap_or((rest, ""));
    if options.contains("mode=memory") {
        return Err(in_memory());
    }
    if path.starts_with("~/") {
        return Err(refusal(
            "nothing expands the `~` in a SQLite address; write the whole path, or `$HOME`",
        ));
    }
    if path.starts_with("file:") {
        return Err(refusal("a SQLite address is `sqlite:PATH`; leave out the `file:`"));
    }
    let options: SqliteConnectOptions = format!("sqlite://{path}").parse().map_err(|_| {
        refusal("the path of the SQLite database could not be read; write a `%` in it as `%25`")
    })?;
    if options.get_filename().is_dir() {
        return Err(refusal(
            "the SQLite address names a folder; add the name of a file, such as `app.db`",
        ));
    }
    Ok(Url::Sqlite(Box::new(options)))
}

/// An unescaped `/`, `?` or `#` in a password would turn the rest of it into a host or database
/// name, and those are printed. The `@` that was meant to end it then comes too late.
fn check_reserved_characters(after_scheme: &str) -> Fallible<()> {
    let Some(end) = after_scheme.find(['/', '?', '#']) else { return Ok(()) };
    let (authority, rest) = after_scheme.split_at(end);
    let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let options = query.split('&').map(|pair| match pair.split_once('=') {
        Some((key, _)) if TEXT_OPTIONS.iter().any(|known| key.starts_with(known)) => key,
        _ => pair,
    });
    let misplaced = [path, fragment].into_iter().chain(options).any(|part| part.contains('@'));
    if misplaced && authority.contains(':') { Err(malformed("its password")) } else { Ok(()) }
}

fn refusal(message: &str) -> RuntimeError {
    RuntimeError::Configuration(message.into())
}

pub(super) fn in_memory() -> RuntimeError {
    refusal("a SQLite database must be a file, or a crash would lose it")
}

fn malformed(part: &str) -> RuntimeError {
    RuntimeError::Configuration(format!(
        "the database address could not be read; check {part}. In a password, write `/` as `%2F`, \
         `?` as `%3F`, `#` as `%23` and `%` as `%25`"
    ))
}
