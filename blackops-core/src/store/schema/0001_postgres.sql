-- docs/architecture.md explains the layout. Wide columns come first, to avoid padding.

CREATE TABLE blackops.lanes (
    id        bigint PRIMARY KEY,
    namespace text NOT NULL,
    queue     text NOT NULL,
    type      text NOT NULL,
    priority  smallint NOT NULL,
    gated     boolean NOT NULL,
    workflow  boolean NOT NULL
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
    cancelling boolean NOT NULL DEFAULT false,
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
CREATE INDEX attempts_parked ON blackops.attempts (retry_at) WHERE state = 'parked';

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

CREATE TABLE blackops.events (
    operation_id uuid NOT NULL,
    occurred_at  timestamptz NOT NULL,
    related_id   uuid,
    event        text NOT NULL,
    PRIMARY KEY (operation_id, event)
);

CREATE TABLE blackops.links (
    ancestor_id  uuid NOT NULL,
    operation_id uuid NOT NULL,
    PRIMARY KEY (ancestor_id, operation_id)
);

CREATE TABLE blackops.keys (
    id           uuid PRIMARY KEY,
    fingerprint  uuid NOT NULL,
    operation_id uuid NOT NULL
);
CREATE INDEX keys_operation ON blackops.keys (operation_id);

CREATE TABLE blackops.gates (
    id           bigint PRIMARY KEY,
    needed_until timestamptz,
    starts       text NOT NULL
);

CREATE TABLE blackops.tickets (
    id       uuid PRIMARY KEY,
    gate     bigint NOT NULL,
    position timestamptz NOT NULL,
    lane     bigint NOT NULL,
    due_at   timestamptz NOT NULL,
    claims   integer NOT NULL,
    attempts integer NOT NULL,
    holds    boolean NOT NULL,
    state    text NOT NULL
);
CREATE INDEX tickets_line ON blackops.tickets (gate, holds, position, id);

CREATE TABLE blackops.queues (
    namespace text NOT NULL,
    name      text NOT NULL,
    paused_at timestamptz,
    limits    text,
    starts    text NOT NULL,
    started   bytea NOT NULL,
    PRIMARY KEY (namespace, name)
);

CREATE TABLE blackops.queue_events (
    id          uuid PRIMARY KEY,
    occurred_at timestamptz NOT NULL,
    namespace   text NOT NULL,
    queue       text NOT NULL,
    event       text NOT NULL,
    limits      text
);

CREATE TABLE blackops.history (
    operation_id uuid NOT NULL,
    number       bigint NOT NULL,
    recorded_at  timestamptz NOT NULL,
    position     integer,
    kind         text NOT NULL,
    name         text NOT NULL,
    fact         text NOT NULL,
    PRIMARY KEY (operation_id, number)
);

CREATE TABLE blackops.letters (
    id           uuid PRIMARY KEY,
    operation_id uuid NOT NULL,
    sent_at      timestamptz NOT NULL,
    kind         text NOT NULL,
    name         text NOT NULL,
    data         text NOT NULL
);
CREATE INDEX letters_operation ON blackops.letters (operation_id);

CREATE TABLE blackops.workers (
    id          uuid PRIMARY KEY,
    owner       uuid NOT NULL,
    started_at  timestamptz NOT NULL,
    seen_at     timestamptz NOT NULL,
    pid         bigint NOT NULL,
    concurrency integer NOT NULL,
    namespace   text NOT NULL,
    host        text NOT NULL,
    queues      text NOT NULL,
    types       text NOT NULL
);

-- Claiming is in functions for their SET clauses, which pin the plans with no transaction around
-- the call and nothing left on the connection.

-- Takes due rows, emptying each track from its start before trying the next. ARRAY runs the
-- locking query exactly once, whatever the planner believes.
CREATE FUNCTION blackops.take(
    tracks bigint[], start_times timestamptz[], start_ids uuid[], wanted bigint, now timestamptz,
    controls_checked boolean
) RETURNS SETOF blackops.ready LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY DELETE FROM blackops.ready WHERE ctid = ANY (ARRAY(
        SELECT due.ctid
        FROM (SELECT unnest(tracks) AS track, unnest(start_times) AS at, unnest(start_ids) AS id) s
        CROSS JOIN LATERAL (
            SELECT ctid FROM blackops.ready
            WHERE lane = s.track AND (due_at, id) >= (s.at, s.id) AND due_at <= now
              AND (controls_checked OR NOT EXISTS (
                  SELECT FROM blackops.queues WHERE (namespace, name) =
                      (SELECT namespace, queue FROM blackops.lanes WHERE id = abs(s.track))))
            ORDER BY due_at, id LIMIT wanted FOR UPDATE SKIP LOCKED) due
        LIMIT wanted))
    RETURNING *;
END $$;

-- Takes rows that no limit applies to, leases them and gives their operations, in one round trip.
CREATE FUNCTION blackops.claim(
    tracks bigint[], start_times timestamptz[], start_ids uuid[], wanted bigint, now timestamptz,
    lease uuid, holder uuid, lease_ms bigint, is_crowded boolean, in_namespace text
) RETURNS TABLE (queued blackops.ready, operation blackops.operations) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    -- A statement of its own: `take` may see rows whose operations an earlier snapshot does not.
    taken blackops.ready[] := ARRAY(
        SELECT t FROM blackops.take(tracks, start_times, start_ids, wanted, now, false) t);
BEGIN
    RETURN QUERY WITH leased AS (
        INSERT INTO blackops.leases (id, owner, claimed_at, expires_at, crowded, namespace, members)
        SELECT lease, holder, now, now + lease_ms * interval '1ms', is_crowded, in_namespace,
               string_agg(uuid_send(id) || int4send(claims + 1) || int4send(attempts + 1)
                          || boolsend(lane < 0), '')
        FROM unnest(taken) HAVING count(*) > 0
    )
    SELECT t, (SELECT o FROM blackops.operations o WHERE o.id = t.id) FROM unnest(taken) t;
END $$;
