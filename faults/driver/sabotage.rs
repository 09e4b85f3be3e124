//! Breaks the fence from outside, with triggers in the throwaway database.
//!
//! The fence has two parts: a stale worker finds its lease gone, and its `attempts` row clashes with
//! the one that recovery wrote. One trigger keeps the lease, and the other makes way for the row.

use crate::Fallible;
use crate::store::{Kind, Store};

/// SQLite keeps the text as it is, so it must be a whole time for the product to read it.
const KEEP: &str =
    "UPDATE blackops.leases SET expires_at = '9000-01-01T00:00:00.000000Z' WHERE id = OLD.id";
const MAKE_WAY: &str =
    "DELETE FROM blackops.attempts WHERE operation_id = NEW.operation_id AND claim = NEW.claim";

pub async fn break_fence(store: &Store) -> Fallible {
    let triggers = match store.kind() {
        Kind::Postgres => format!(
            "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql
                 AS $$ BEGIN {KEEP}; RETURN NULL; END $$;
             CREATE FUNCTION make_way() RETURNS trigger LANGUAGE plpgsql
                 AS $$ BEGIN {MAKE_WAY}; RETURN NEW; END $$;
             CREATE TRIGGER keep BEFORE DELETE ON blackops.leases
                 FOR EACH ROW WHEN (OLD.expires_at < now()) EXECUTE FUNCTION keep();
             CREATE TRIGGER make_way BEFORE INSERT ON blackops.attempts
                 FOR EACH ROW EXECUTE FUNCTION make_way()"
        ),
        Kind::Sqlite => format!(
            "CREATE TRIGGER keep BEFORE DELETE ON blackops.leases
                 WHEN OLD.expires_at < strftime('%Y-%m-%dT%H:%M:%f999Z', 'now')
                 BEGIN {KEEP}; SELECT RAISE(IGNORE); END;
             CREATE TRIGGER make_way BEFORE INSERT ON blackops.attempts BEGIN {MAKE_WAY}; END"
        ),
    };
    store.execute(&triggers).await
}

/// Lets the kept leases go, so that the round can end.
pub async fn mend_fence(store: &Store) -> Fallible {
    let drop = match store.kind() {
        Kind::Postgres => "DROP FUNCTION keep CASCADE",
        Kind::Sqlite => "DROP TRIGGER keep",
    };
    let expire =
        "UPDATE blackops.leases SET expires_at = claimed_at WHERE expires_at > '8000-01-01'";
    crate::patience::insist("mending the fence", || store.execute(drop)).await?;
    store.execute(expire).await
}
