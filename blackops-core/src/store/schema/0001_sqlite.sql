-- The twin of the PostgreSQL schema. Ids and times are text in one fixed form, which sorts.

CREATE TABLE blackops.lanes (
    id        INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    queue     TEXT NOT NULL,
    type      TEXT NOT NULL,
    priority  INTEGER NOT NULL
) STRICT;

CREATE TABLE blackops.operations (
    id             TEXT PRIMARY KEY,
    lane           INTEGER NOT NULL,
    received_at    TEXT NOT NULL,
    due_at         TEXT NOT NULL,
    backoff_ms     INTEGER NOT NULL,
    max_backoff_ms INTEGER NOT NULL,
    timeout_ms     INTEGER NOT NULL,
    max_attempts   INTEGER NOT NULL,
    origin         TEXT,
    value          TEXT NOT NULL
) STRICT;

CREATE TABLE blackops.ready (
    lane     INTEGER NOT NULL,
    due_at   TEXT NOT NULL,
    id       TEXT NOT NULL,
    claims   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    PRIMARY KEY (lane, due_at, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE blackops.leases (
    id         TEXT PRIMARY KEY,
    owner      TEXT NOT NULL,
    claimed_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    crowded    INTEGER NOT NULL,
    namespace  TEXT NOT NULL,
    members    BLOB NOT NULL
) STRICT;

CREATE TABLE blackops.attempts (
    operation_id TEXT NOT NULL,
    claim        INTEGER NOT NULL,
    attempt      INTEGER NOT NULL,
    started_at   TEXT,
    finished_at  TEXT NOT NULL,
    retry_at     TEXT,
    state        TEXT NOT NULL,
    category     TEXT,
    code         TEXT,
    detail       TEXT,
    PRIMARY KEY (operation_id, claim)
) STRICT, WITHOUT ROWID;
CREATE INDEX blackops_attempts_unhappy ON blackops.attempts (state, operation_id)
    WHERE state <> 'completed' AND retry_at IS NULL;

CREATE TABLE blackops.schedule_states (
    schedule_name      TEXT NOT NULL,
    namespace          TEXT NOT NULL DEFAULT 'default',
    cursor_at          TEXT NOT NULL,
    first_evaluated_at TEXT,
    PRIMARY KEY (schedule_name, namespace)
) STRICT, WITHOUT ROWID;

CREATE TABLE blackops.schedule_occurrences (
    schedule_name  TEXT NOT NULL,
    scheduled_at   TEXT NOT NULL,
    namespace      TEXT NOT NULL DEFAULT 'default',
    evaluated_at   TEXT NOT NULL,
    state          TEXT NOT NULL,
    category       TEXT,
    operation_id   TEXT,
    accepted_at    TEXT,
    blocked_by     TEXT,
    pending_id     TEXT,
    operation_type TEXT,
    timezone       TEXT,
    held_at        TEXT,
    failures       INTEGER,
    deaths         INTEGER,
    detail         TEXT,
    PRIMARY KEY (schedule_name, scheduled_at, namespace)
) STRICT, WITHOUT ROWID;
CREATE INDEX blackops_occurrences_pending ON blackops.schedule_occurrences (namespace, pending_id)
    WHERE pending_id IS NOT NULL;
