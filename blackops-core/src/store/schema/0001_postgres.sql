-- docs/architecture.md explains the layout. Wide columns come first, to avoid padding.

CREATE TABLE blackops.lanes (
    id        bigint PRIMARY KEY,
    namespace text NOT NULL,
    queue     text NOT NULL,
    type      text NOT NULL,
    priority  smallint NOT NULL
);

CREATE TABLE blackops.operations (
    id             uuid PRIMARY KEY,
    lane           bigint NOT NULL,
    received_at    timestamptz NOT NULL,
    due_at         timestamptz NOT NULL,
    backoff_ms     bigint NOT NULL,
    max_backoff_ms bigint NOT NULL,
    timeout_ms     bigint NOT NULL,
    max_attempts   integer NOT NULL,
    value          text NOT NULL,
    origin         text
);

CREATE TABLE blackops.ready (
    lane     bigint NOT NULL,
    due_at   timestamptz NOT NULL,
    id       uuid NOT NULL,
    claims   integer NOT NULL,
    attempts integer NOT NULL,
    PRIMARY KEY (lane, due_at, id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE TABLE blackops.leases (
    id         uuid PRIMARY KEY,
    owner      uuid NOT NULL,
    claimed_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    crowded    boolean NOT NULL,
    namespace  text NOT NULL,
    members    bytea NOT NULL
) WITH (vacuum_truncate = false);
-- Ids do not compress, and trying costs more than the rest of a claim.
ALTER TABLE blackops.leases ALTER members SET STORAGE EXTERNAL;

CREATE TABLE blackops.attempts (
    operation_id uuid NOT NULL,
    claim        integer NOT NULL,
    attempt      integer NOT NULL,
    started_at   timestamptz,
    finished_at  timestamptz NOT NULL,
    retry_at     timestamptz,
    state        text NOT NULL,
    category     text,
    code         text,
    detail       text,
    PRIMARY KEY (operation_id, claim)
);
CREATE INDEX attempts_unhappy ON blackops.attempts (state, operation_id)
    WHERE state <> 'completed' AND retry_at IS NULL;

CREATE TABLE blackops.schedule_states (
    schedule_name      text COLLATE "C" NOT NULL,
    namespace          text NOT NULL DEFAULT 'default',
    cursor_at          timestamptz NOT NULL,
    first_evaluated_at timestamptz,
    PRIMARY KEY (schedule_name, namespace)
);

CREATE TABLE blackops.schedule_occurrences (
    scheduled_at   timestamptz NOT NULL,
    evaluated_at   timestamptz NOT NULL,
    schedule_name  text COLLATE "C" NOT NULL,
    namespace      text NOT NULL DEFAULT 'default',
    state          text NOT NULL,
    category       text,
    operation_id   uuid,
    accepted_at    timestamptz,
    blocked_by     uuid,
    pending_id     uuid,
    operation_type text,
    timezone       text,
    held_at        timestamptz,
    failures       integer,
    deaths         integer,
    detail         text,
    PRIMARY KEY (schedule_name, scheduled_at, namespace)
);
CREATE INDEX schedule_occurrences_pending ON blackops.schedule_occurrences (namespace, pending_id)
    WHERE pending_id IS NOT NULL;
