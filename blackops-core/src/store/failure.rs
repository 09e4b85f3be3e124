//! Database errors in words that are safe to print.

use crate::error::RuntimeError;

const SQLITE_TOOBIG: &str = "18";

/// The SQLSTATE, or SQLite's extended result code.
pub(super) fn code(error: &sqlx::Error) -> String {
    error.as_database_error().and_then(|error| error.code()).unwrap_or_default().into_owned()
}

impl From<sqlx::Error> for RuntimeError {
    fn from(error: sqlx::Error) -> Self {
        let code = code(&error);
        let cause = match &error {
            // These classes quote the role or the data that they refuse.
            sqlx::Error::Database(_) if code.len() == 5 && code.starts_with("28") => {
                "the server refused the user or password; in an address, a password's `%` is `%25`"
                    .into()
            }
            sqlx::Error::Database(_)
                if code == SQLITE_TOOBIG
                    || code.len() == 5 && ["22", "54", "P0"].contains(&&code[..2]) =>
            {
                return Self::Input(format!("the database refused the data (code {code})"));
            }
            sqlx::Error::Database(_) if ["42P05", "26000"].contains(&code.as_str()) => format!(
                "a prepared statement is missing or in the way (code {code}); behind a pooler in \
                 transaction mode, add `statement-cache-capacity=0` to the address"
            ),
            sqlx::Error::Database(error) => format!("{} (code {code})", error.message()),
            sqlx::Error::Io(error) => {
                return Self::Storage(format!("the database could not be reached: {error}"));
            }
            sqlx::Error::Tls(error) => format!("TLS: {error}"),
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => error.to_string(),
            _ => "the driver could not make sense of the server or of its settings".into(),
        };
        Self::Storage(format!("the database failed: {cause}"))
    }
}
