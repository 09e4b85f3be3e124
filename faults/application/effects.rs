//! The application's own table. It has no unique key, so an effect that happens twice shows.

pub const CREATE: &str =
    "CREATE TABLE effects (writer text, label text NOT NULL, subject text NOT NULL, run bigint)";

pub const INSERT: &str = "INSERT INTO effects VALUES ($1, $2, $3, $4)";

/// Every debit must get one credit with the same subject.
pub const DEBIT: &str = "debit";
pub const CREDIT: &str = "credit";
/// An effect that stands alone, and whose subject must not come twice.
pub const GRANT: &str = "grant";

/// Writes an effect in the transaction of a handler or a step, on either store.
#[macro_export]
macro_rules! effect {
    ($witness:expr, $holder:expr, $label:expr, $subject:expr, $run:expr) => {
        match $witness.on_postgres() {
            true => effect!(sqlx::Postgres: $holder, $label, $subject, $run),
            false => effect!(sqlx::Sqlite: $holder, $label, $subject, $run),
        }
    };
    (sqlx::$store:ident: $holder:expr, $label:expr, $subject:expr, $run:expr) => {{
        let mut tx = $holder.transaction::<sqlx::$store>().await?;
        let insert = sqlx::query($crate::effects::INSERT).bind($holder.operation_id().to_string());
        insert.bind($label).bind($subject).bind($run).execute(&mut *tx).await?;
    }};
}
