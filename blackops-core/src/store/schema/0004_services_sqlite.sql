CREATE TABLE blackops.catalog (
    address      TEXT PRIMARY KEY,
    built_at     TEXT NOT NULL,
    published_at TEXT NOT NULL,
    removed      INTEGER NOT NULL,
    policy       TEXT NOT NULL,
    target       TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE blackops.calls (
    id               TEXT PRIMARY KEY,
    caller_id        TEXT NOT NULL,
    correlation_id   TEXT NOT NULL,
    fingerprint      TEXT NOT NULL,
    key              TEXT,
    requested_at     TEXT NOT NULL,
    deadline_at      TEXT,
    dispatched       INTEGER NOT NULL,
    caller_namespace TEXT NOT NULL,
    namespace        TEXT NOT NULL,
    address          TEXT NOT NULL,
    mode             TEXT NOT NULL,
    policy           TEXT
) STRICT;
CREATE UNIQUE INDEX blackops_calls_key ON blackops.calls (key) WHERE key IS NOT NULL;

CREATE TABLE blackops.callers (
    call_id        TEXT NOT NULL,
    operation_id   TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    attached       INTEGER NOT NULL,
    waits          INTEGER NOT NULL,
    PRIMARY KEY (call_id, operation_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX blackops_callers_correlation ON blackops.callers (correlation_id);

CREATE TABLE blackops.open_calls (
    id                 TEXT PRIMARY KEY,
    gate               INTEGER NOT NULL,
    lane               INTEGER NOT NULL,
    requested_at       TEXT NOT NULL,
    deadline_at        TEXT,
    watched            INTEGER NOT NULL,
    cancel_with_caller INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX blackops_open_calls_gate ON blackops.open_calls (gate);
CREATE INDEX blackops_open_calls_deadline ON blackops.open_calls (deadline_at)
    WHERE deadline_at IS NOT NULL;

CREATE TABLE blackops.call_ends (
    id       TEXT PRIMARY KEY,
    ended_at TEXT NOT NULL,
    gate     INTEGER,
    broke    INTEGER NOT NULL,
    outcome  TEXT NOT NULL,
    result   TEXT
) STRICT;
CREATE INDEX blackops_call_ends_circuit ON blackops.call_ends (gate, ended_at, id)
    WHERE gate IS NOT NULL;

CREATE TABLE blackops.chores (
    kind         TEXT NOT NULL,
    id           TEXT NOT NULL,
    operation_id TEXT NOT NULL,
    lane         INTEGER NOT NULL,
    PRIMARY KEY (kind, id)
) STRICT, WITHOUT ROWID;
