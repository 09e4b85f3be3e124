-- The twin of the PostgreSQL schema. Ids and times are text in one fixed form, which sorts.

CREATE TABLE blackops.lanes (
    id        INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    queue     TEXT NOT NULL,
    type      TEXT NOT NULL,
    priority  INTEGER NOT NULL,
    gated     INTEGER NOT NULL,
    workflow  INTEGER NOT NULL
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
    cancelling INTEGER NOT NULL DEFAULT false,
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
CREATE INDEX blackops_attempts_parked ON blackops.attempts (retry_at) WHERE state = 'parked';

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

CREATE TABLE blackops.events (
    operation_id TEXT NOT NULL,
    occurred_at  TEXT NOT NULL,
    related_id   TEXT,
    event        TEXT NOT NULL,
    PRIMARY KEY (operation_id, event)
) STRICT, WITHOUT ROWID;

CREATE TABLE blackops.links (
    ancestor_id  TEXT NOT NULL,
    operation_id TEXT NOT NULL,
    PRIMARY KEY (ancestor_id, operation_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE blackops.keys (
    id           TEXT PRIMARY KEY,
    fingerprint  TEXT NOT NULL,
    operation_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX blackops_keys_operation ON blackops.keys (operation_id);

CREATE TABLE blackops.gates (
    id           INTEGER PRIMARY KEY,
    needed_until TEXT,
    starts       TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE blackops.tickets (
    id       TEXT PRIMARY KEY,
    gate     INTEGER NOT NULL,
    position TEXT NOT NULL,
    lane     INTEGER NOT NULL,
    due_at   TEXT NOT NULL,
    claims   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    holds    INTEGER NOT NULL,
    state    TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX blackops_tickets_line ON blackops.tickets (gate, holds, position, id);

CREATE TABLE blackops.queues (
    namespace TEXT NOT NULL,
    name      TEXT NOT NULL,
    paused_at TEXT,
    limits    TEXT,
    starts    TEXT NOT NULL,
    started   BLOB NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT;

CREATE TABLE blackops.queue_events (
    id          TEXT PRIMARY KEY,
    occurred_at TEXT NOT NULL,
    namespace   TEXT NOT NULL,
    queue       TEXT NOT NULL,
    event       TEXT NOT NULL,
    limits      TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE blackops.history (
    operation_id TEXT NOT NULL,
    number       INTEGER NOT NULL,
    recorded_at  TEXT NOT NULL,
    position     INTEGER,
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,
    fact         TEXT NOT NULL,
    PRIMARY KEY (operation_id, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE blackops.letters (
    id           TEXT PRIMARY KEY,
    operation_id TEXT NOT NULL,
    sent_at      TEXT NOT NULL,
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,
    data         TEXT NOT NULL
) STRICT;
CREATE INDEX blackops_letters_operation ON blackops.letters (operation_id);

CREATE TABLE blackops.workers (
    id          TEXT PRIMARY KEY,
    owner       TEXT NOT NULL,
    started_at  TEXT NOT NULL,
    seen_at     TEXT NOT NULL,
    pid         INTEGER NOT NULL,
    concurrency INTEGER NOT NULL,
    namespace   TEXT NOT NULL,
    host        TEXT NOT NULL,
    queues      TEXT NOT NULL,
    types       TEXT NOT NULL
) STRICT;
