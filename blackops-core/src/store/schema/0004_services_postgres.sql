-- An operation of a service, or a restriction on an endpoint or a service, which has no target.
CREATE TABLE blackops.catalog (
    address      text COLLATE "C" PRIMARY KEY,
    built_at     timestamptz NOT NULL,
    published_at timestamptz NOT NULL,
    removed      boolean NOT NULL,
    policy       text NOT NULL,
    target       text
);

-- A call that was dispatched has the id of its handler's operation.
CREATE TABLE blackops.calls (
    id               uuid PRIMARY KEY,
    caller_id        uuid NOT NULL,
    correlation_id   uuid NOT NULL,
    fingerprint      uuid NOT NULL,
    key              uuid,
    requested_at     timestamptz NOT NULL,
    deadline_at      timestamptz,
    dispatched       boolean NOT NULL,
    caller_namespace text NOT NULL,
    namespace        text NOT NULL,
    address          text NOT NULL,
    mode             text NOT NULL,
    policy           text
);
CREATE UNIQUE INDEX calls_key ON blackops.calls (key) WHERE key IS NOT NULL;

CREATE TABLE blackops.callers (
    call_id        uuid NOT NULL,
    operation_id   uuid NOT NULL,
    correlation_id uuid NOT NULL,
    attached       boolean NOT NULL,
    waits          boolean NOT NULL,
    PRIMARY KEY (call_id, operation_id)
);
CREATE INDEX callers_correlation ON blackops.callers (correlation_id);

CREATE TABLE blackops.open_calls (
    id                 uuid PRIMARY KEY,
    gate               bigint NOT NULL,
    lane               bigint NOT NULL,
    requested_at       timestamptz NOT NULL,
    deadline_at        timestamptz,
    watched            boolean NOT NULL,
    cancel_with_caller boolean NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
CREATE INDEX open_calls_gate ON blackops.open_calls (gate);
CREATE INDEX open_calls_deadline ON blackops.open_calls (deadline_at) WHERE deadline_at IS NOT NULL;

-- `gate` is set where a circuit breaker counts the ending.
CREATE TABLE blackops.call_ends (
    id       uuid PRIMARY KEY,
    ended_at timestamptz NOT NULL,
    gate     bigint,
    broke    boolean NOT NULL,
    outcome  text NOT NULL,
    result   text
);
CREATE INDEX call_ends_circuit ON blackops.call_ends (gate, ended_at, id) WHERE gate IS NOT NULL;

CREATE TABLE blackops.chores (
    id           uuid NOT NULL,
    operation_id uuid NOT NULL,
    lane         bigint NOT NULL,
    kind         text NOT NULL,
    PRIMARY KEY (kind, id)
) WITH (vacuum_truncate = false);
