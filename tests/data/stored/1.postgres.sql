CREATE SCHEMA stored_schema;
CREATE TABLE stored_schema.operations (
    id uuid NOT NULL,
    lane bigint NOT NULL,
    received_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    backoff_ms bigint NOT NULL,
    max_backoff_ms bigint NOT NULL,
    timeout_ms bigint NOT NULL,
    max_attempts integer NOT NULL,
    value text NOT NULL,
    origin text
);
CREATE TABLE stored_schema.ready (
    lane bigint NOT NULL,
    due_at timestamp with time zone NOT NULL,
    id uuid NOT NULL,
    claims integer NOT NULL,
    attempts integer NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE FUNCTION stored_schema.claim(tracks bigint[], start_times timestamp with time zone[], start_ids uuid[], wanted bigint, now timestamp with time zone, lease uuid, holder uuid, lease_ms bigint, is_crowded boolean, in_namespace text) RETURNS TABLE(queued stored_schema.ready, operation stored_schema.operations)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    -- A statement of its own: `take` may see rows whose operations an earlier snapshot does not.
    taken "stored_schema".ready[] := ARRAY(
        SELECT t FROM "stored_schema".take(tracks, start_times, start_ids, wanted, now, false) t);
BEGIN
    RETURN QUERY WITH leased AS (
        INSERT INTO "stored_schema".leases (id, owner, claimed_at, expires_at, crowded, namespace, members)
        SELECT lease, holder, now, now + lease_ms * interval '1ms', is_crowded, in_namespace,
               string_agg(uuid_send(id) || int4send(claims + 1) || int4send(attempts + 1)
                          || boolsend(lane < 0), '')
        FROM unnest(taken) HAVING count(*) > 0
    )
    SELECT t, (SELECT o FROM "stored_schema".operations o WHERE o.id = t.id) FROM unnest(taken) t;
END $$;
CREATE FUNCTION stored_schema.take(tracks bigint[], start_times timestamp with time zone[], start_ids uuid[], wanted bigint, now timestamp with time zone, controls_checked boolean) RETURNS SETOF stored_schema.ready
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    RETURN QUERY DELETE FROM "stored_schema".ready WHERE ctid = ANY (ARRAY(
        SELECT due.ctid
        FROM (SELECT unnest(tracks) AS track, unnest(start_times) AS at, unnest(start_ids) AS id) s
        CROSS JOIN LATERAL (
            SELECT ctid FROM "stored_schema".ready
            WHERE lane = s.track AND (due_at, id) >= (s.at, s.id) AND due_at <= now
              AND (controls_checked OR NOT EXISTS (
                  SELECT FROM "stored_schema".queues WHERE (namespace, name) =
                      (SELECT namespace, queue FROM "stored_schema".lanes WHERE id = abs(s.track))))
            ORDER BY due_at, id LIMIT wanted FOR UPDATE SKIP LOCKED) due
        LIMIT wanted))
    RETURNING *;
END $$;
CREATE TABLE stored_schema.attempts (
    operation_id uuid NOT NULL,
    claim integer NOT NULL,
    attempt integer NOT NULL,
    started_at timestamp with time zone,
    finished_at timestamp with time zone NOT NULL,
    retry_at timestamp with time zone,
    state text NOT NULL,
    category text,
    code text,
    detail text
);
CREATE TABLE stored_schema.events (
    operation_id uuid NOT NULL,
    occurred_at timestamp with time zone NOT NULL,
    related_id uuid,
    event text NOT NULL
);
CREATE TABLE stored_schema.gates (
    id bigint NOT NULL,
    needed_until timestamp with time zone,
    starts text NOT NULL
);
CREATE TABLE stored_schema.history (
    operation_id uuid NOT NULL,
    number bigint NOT NULL,
    recorded_at timestamp with time zone NOT NULL,
    "position" integer,
    kind text NOT NULL,
    name text NOT NULL,
    fact text NOT NULL
);
CREATE TABLE stored_schema.keys (
    id uuid NOT NULL,
    fingerprint uuid NOT NULL,
    operation_id uuid NOT NULL
);
CREATE TABLE stored_schema.lanes (
    id bigint NOT NULL,
    namespace text NOT NULL,
    queue text NOT NULL,
    type text NOT NULL,
    priority smallint NOT NULL,
    gated boolean NOT NULL,
    workflow boolean NOT NULL
);
CREATE TABLE stored_schema.leases (
    id uuid NOT NULL,
    owner uuid NOT NULL,
    claimed_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    crowded boolean NOT NULL,
    cancelling boolean DEFAULT false NOT NULL,
    namespace text NOT NULL,
    members bytea NOT NULL
)
WITH (vacuum_truncate='false');
ALTER TABLE ONLY stored_schema.leases ALTER COLUMN members SET STORAGE EXTERNAL;
CREATE TABLE stored_schema.letters (
    id uuid NOT NULL,
    operation_id uuid NOT NULL,
    sent_at timestamp with time zone NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    data text NOT NULL
);
CREATE TABLE stored_schema.links (
    ancestor_id uuid NOT NULL,
    operation_id uuid NOT NULL
);
CREATE TABLE stored_schema.migrations (
    version integer NOT NULL
);
CREATE TABLE stored_schema.queue_events (
    id uuid NOT NULL,
    occurred_at timestamp with time zone NOT NULL,
    namespace text NOT NULL,
    queue text NOT NULL,
    event text NOT NULL,
    limits text
);
CREATE TABLE stored_schema.queues (
    namespace text NOT NULL,
    name text NOT NULL,
    paused_at timestamp with time zone,
    limits text,
    starts text NOT NULL,
    started bytea NOT NULL
);
CREATE TABLE stored_schema.schedule_occurrences (
    scheduled_at timestamp with time zone NOT NULL,
    evaluated_at timestamp with time zone NOT NULL,
    schedule_name text NOT NULL COLLATE pg_catalog."C",
    namespace text DEFAULT 'default'::text NOT NULL,
    state text NOT NULL,
    category text,
    operation_id uuid,
    accepted_at timestamp with time zone,
    blocked_by uuid,
    pending_id uuid,
    operation_type text,
    timezone text,
    held_at timestamp with time zone,
    failures integer,
    deaths integer,
    detail text
);
CREATE TABLE stored_schema.schedule_states (
    schedule_name text NOT NULL COLLATE pg_catalog."C",
    namespace text DEFAULT 'default'::text NOT NULL,
    cursor_at timestamp with time zone NOT NULL,
    first_evaluated_at timestamp with time zone
);
CREATE TABLE stored_schema.tickets (
    id uuid NOT NULL,
    gate bigint NOT NULL,
    "position" timestamp with time zone NOT NULL,
    lane bigint NOT NULL,
    due_at timestamp with time zone NOT NULL,
    claims integer NOT NULL,
    attempts integer NOT NULL,
    holds boolean NOT NULL,
    state text NOT NULL
);
CREATE TABLE stored_schema.workers (
    id uuid NOT NULL,
    owner uuid NOT NULL,
    started_at timestamp with time zone NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    pid bigint NOT NULL,
    concurrency integer NOT NULL,
    namespace text NOT NULL,
    host text NOT NULL,
    queues text NOT NULL,
    types text NOT NULL
);
INSERT INTO stored_schema.attempts VALUES ('01a2d6f6-b820-734b-9113-1d5a88377e02', 1, 1, '2027-01-02 15:13:43.026377+00', '2027-01-02 15:13:43.027206+00', NULL, 'completed', NULL, NULL, '""');
INSERT INTO stored_schema.attempts VALUES ('01a2d6f6-b6fe-752f-8adf-7e7c62f3dd6f', 1, 1, '2027-01-02 15:13:43.026377+00', '2027-01-02 15:13:43.027369+00', NULL, 'completed', NULL, NULL, '"finished é"');
INSERT INTO stored_schema.attempts VALUES ('01a2d6f6-b72e-71ef-88ed-3fa0eceddead', 1, 1, '2027-01-02 15:13:43.026377+00', '2027-01-02 15:13:43.027468+00', NULL, 'dead_lettered', 'error', NULL, 'dead');
INSERT INTO stored_schema.attempts VALUES ('01a2d6f6-b75a-72fe-a598-ccb8a484b186', 1, 1, '2027-01-02 15:13:43.026377+00', '2027-01-02 15:13:43.058379+00', '2262-04-11 23:47:16.854775+00', 'waiting', NULL, 'signal `flow.answer`', NULL);
INSERT INTO stored_schema.attempts VALUES ('01a2d6f6-b8e9-761e-a3ca-d3a6431b0408', 1, 1, '2027-01-02 15:13:43.345563+00', '2027-01-02 15:13:43.386791+00', '2027-01-02 15:13:43.386791+00', 'retry_scheduled', 'released', NULL, NULL);
INSERT INTO stored_schema.attempts VALUES ('01a2d6f6-b92f-7059-b027-a64f93f083a9', 1, 1, '2027-01-02 15:13:43.345563+00', '2027-01-02 15:13:43.386803+00', '2027-01-02 15:13:43.386803+00', 'retry_scheduled', 'released', NULL, NULL);
INSERT INTO stored_schema.attempts VALUES ('01a2d6f6-b7aa-7240-907c-acae37d7275f', 1, 1, '2027-01-02 15:13:43.026377+00', '2027-01-02 15:13:43.061488+00', '2027-01-02 15:13:43.528715+00', 'waiting', NULL, 'signal `flow.answer`', NULL);
INSERT INTO stored_schema.history VALUES ('01a2d6f6-b75a-72fe-a598-ccb8a484b186', 0, '2027-01-02 15:13:43.063813+00', 1, 'step', 'pass', '{"ended":{"ok":"\"open\""}}');
INSERT INTO stored_schema.history VALUES ('01a2d6f6-b7aa-7240-907c-acae37d7275f', 0, '2027-01-02 15:13:43.063813+00', 1, 'step', 'pass', '{"ended":{"ok":"\"open\""}}');
INSERT INTO stored_schema.history VALUES ('01a2d6f6-b75a-72fe-a598-ccb8a484b186', 1, '2027-01-02 15:13:43.070992+00', 2, 'signal', 'flow.answer', '{"waiting":{"until":null}}');
INSERT INTO stored_schema.history VALUES ('01a2d6f6-b7aa-7240-907c-acae37d7275f', 1, '2027-01-02 15:13:43.070992+00', 2, 'step', 'pass', '{"ended":{"ok":"\"open\""}}');
INSERT INTO stored_schema.history VALUES ('01a2d6f6-b7aa-7240-907c-acae37d7275f', 2, '2027-01-02 15:13:43.078029+00', 3, 'signal', 'flow.answer', '{"waiting":{"until":null}}');
INSERT INTO stored_schema.history VALUES ('01a2d6f6-b92f-7059-b027-a64f93f083a9', 0, '2027-01-02 15:13:43.372548+00', 1, 'step', 'pass', '{"ended":{"ok":"\"open\""}}');
INSERT INTO stored_schema.keys VALUES ('4fca1395-1060-5a17-4474-a382074cc443', '21f00b5e-63aa-5b12-4a4e-5b6b5c3559d9', '01a2d6f6-b75a-72fe-a598-ccb8a484b186');
INSERT INTO stored_schema.lanes VALUES (1002365364993502916, 'default', 'default', 'job.deferred', 0, false, false);
INSERT INTO stored_schema.lanes VALUES (4071190934753812159, 'default', 'default', 'job.once', 0, false, false);
INSERT INTO stored_schema.lanes VALUES (896894397248947987, 'default', 'default', 'flow.gates', 0, false, true);
INSERT INTO stored_schema.lanes VALUES (719067567866902408, 'default', 'default', 'minutely.deferred', 0, false, false);
INSERT INTO stored_schema.letters VALUES ('01a2d6f6-ba6d-77be-8378-9c93aa86fe19', '01a2d6f6-b7aa-7240-907c-acae37d7275f', '2027-01-02 15:13:43.528715+00', 'signal', 'flow.answer', '{"text":"early"}');
INSERT INTO stored_schema.migrations VALUES (1);
INSERT INTO stored_schema.operations VALUES ('01a2d6f6-b6fe-752f-8adf-7e7c62f3dd6f', 1002365364993502916, '2027-01-02 15:13:42.654651+00', '2027-01-02 15:13:42.654651+00', 0, 300000, 3600000, 3, '[{"return":"finished é"}]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2d6f6-b72e-71ef-88ed-3fa0eceddead', 4071190934753812159, '2027-01-02 15:13:42.702691+00', '2027-01-02 15:13:42.702691+00', 1000, 300000, 3600000, 1, '[{"fail":"dead"}]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2d6f6-b75a-72fe-a598-ccb8a484b186', 896894397248947987, '2027-01-02 15:13:42.759005+00', '2027-01-02 15:13:42.759005+00', 1000, 300000, 3600000, 10, '["open"]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2d6f6-b7aa-7240-907c-acae37d7275f', 896894397248947987, '2027-01-02 15:13:42.853139+00', '2027-01-02 15:13:42.853139+00', 1000, 300000, 3600000, 10, '["open","open"]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2d6f6-b820-734b-9113-1d5a88377e02', 719067567866902408, '2027-01-02 15:13:42.953126+00', '2027-01-02 15:13:42.953126+00', 1000, 300000, 3600000, 10, '[]', '{"schedule":{"name":"minutely.deferred","scheduled_at":"2027-01-02T15:13:00Z","timezone":"UTC","utc_offset":0}}');
INSERT INTO stored_schema.operations VALUES ('01a2d6f6-b8e9-761e-a3ca-d3a6431b0408', 1002365364993502916, '2027-01-02 15:13:43.148596+00', '2027-01-02 15:13:43.148596+00', 0, 300000, 3600000, 3, '[{"wait":"later"},{"return":"retried"}]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2d6f6-b92f-7059-b027-a64f93f083a9', 896894397248947987, '2027-01-02 15:13:43.237166+00', '2027-01-02 15:13:43.237166+00', 1000, 300000, 3600000, 10, '["open","later"]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2d6f6-baac-757d-b408-539b9fd9aabd', 1002365364993502916, '2027-01-02 15:13:43.600189+00', '2027-01-02 15:13:43.600189+00', 0, 300000, 3600000, 3, '[{"return":"queued"}]', NULL);
INSERT INTO stored_schema.queue_events VALUES ('01a2d6f6-ba3a-72e6-ae7f-ac78fe6fbc29', '2027-01-02 15:13:43.474267+00', 'default', 'default', 'queue.paused', 'null');
INSERT INTO stored_schema.queues VALUES ('default', 'default', '2027-01-02 15:13:43.474267+00', NULL, '[]', '\x');
INSERT INTO stored_schema.ready VALUES (896894397248947987, '2262-04-11 23:47:16.854775+00', '01a2d6f6-b75a-72fe-a598-ccb8a484b186', 1, 0);
INSERT INTO stored_schema.ready VALUES (1002365364993502916, '2027-01-02 15:13:43.386791+00', '01a2d6f6-b8e9-761e-a3ca-d3a6431b0408', 1, 0);
INSERT INTO stored_schema.ready VALUES (896894397248947987, '2027-01-02 15:13:43.386803+00', '01a2d6f6-b92f-7059-b027-a64f93f083a9', 1, 0);
INSERT INTO stored_schema.ready VALUES (896894397248947987, '2027-01-02 15:13:43.528715+00', '01a2d6f6-b7aa-7240-907c-acae37d7275f', 1, 0);
INSERT INTO stored_schema.ready VALUES (1002365364993502916, '2027-01-02 15:13:43.600189+00', '01a2d6f6-baac-757d-b408-539b9fd9aabd', 0, 0);
INSERT INTO stored_schema.schedule_occurrences VALUES ('2027-01-02 15:13:00+00', '2027-01-02 15:13:42.934559+00', 'minutely.deferred', 'default', 'completed', NULL, '01a2d6f6-b820-734b-9113-1d5a88377e02', '2027-01-02 15:13:42.953126+00', NULL, NULL, 'minutely.deferred', 'UTC', '2027-01-02 15:13:42.934559+00', 0, 0, NULL);
INSERT INTO stored_schema.schedule_states VALUES ('minutely.deferred', 'default', '2027-01-02 15:13:00+00', '2027-01-02 15:13:42.934559+00');
ALTER TABLE ONLY stored_schema.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (operation_id, claim);
ALTER TABLE ONLY stored_schema.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (operation_id, event);
ALTER TABLE ONLY stored_schema.gates
    ADD CONSTRAINT gates_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (operation_id, number);
ALTER TABLE ONLY stored_schema.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.lanes
    ADD CONSTRAINT lanes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.letters
    ADD CONSTRAINT letters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (ancestor_id, operation_id);
ALTER TABLE ONLY stored_schema.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY stored_schema.operations
    ADD CONSTRAINT operations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.queue_events
    ADD CONSTRAINT queue_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (namespace, name);
ALTER TABLE ONLY stored_schema.ready
    ADD CONSTRAINT ready_pkey PRIMARY KEY (lane, due_at, id);
ALTER TABLE ONLY stored_schema.schedule_occurrences
    ADD CONSTRAINT schedule_occurrences_pkey PRIMARY KEY (schedule_name, scheduled_at, namespace);
ALTER TABLE ONLY stored_schema.schedule_states
    ADD CONSTRAINT schedule_states_pkey PRIMARY KEY (schedule_name, namespace);
ALTER TABLE ONLY stored_schema.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX attempts_parked ON stored_schema.attempts USING btree (retry_at) WHERE (state = 'parked'::text);
CREATE INDEX attempts_unhappy ON stored_schema.attempts USING btree (state, operation_id) WHERE ((state <> 'completed'::text) AND (retry_at IS NULL));
CREATE INDEX keys_operation ON stored_schema.keys USING btree (operation_id);
CREATE INDEX letters_operation ON stored_schema.letters USING btree (operation_id);
CREATE INDEX schedule_occurrences_pending ON stored_schema.schedule_occurrences USING btree (namespace, pending_id) WHERE (pending_id IS NOT NULL);
CREATE INDEX tickets_line ON stored_schema.tickets USING btree (gate, holds, "position", id);
