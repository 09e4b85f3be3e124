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
CREATE TABLE stored_schema.call_ends (
    id uuid NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    gate bigint,
    broke boolean NOT NULL,
    outcome text NOT NULL,
    result text
);
CREATE TABLE stored_schema.callers (
    call_id uuid NOT NULL,
    operation_id uuid NOT NULL,
    correlation_id uuid NOT NULL,
    attached boolean NOT NULL,
    waits boolean NOT NULL
);
CREATE TABLE stored_schema.calls (
    id uuid NOT NULL,
    caller_id uuid NOT NULL,
    correlation_id uuid NOT NULL,
    fingerprint uuid NOT NULL,
    key uuid,
    requested_at timestamp with time zone NOT NULL,
    deadline_at timestamp with time zone,
    dispatched boolean NOT NULL,
    caller_namespace text NOT NULL,
    namespace text NOT NULL,
    address text NOT NULL,
    mode text NOT NULL,
    policy text
);
CREATE TABLE stored_schema.catalog (
    address text NOT NULL COLLATE pg_catalog."C",
    built_at timestamp with time zone NOT NULL,
    published_at timestamp with time zone NOT NULL,
    removed boolean NOT NULL,
    policy text NOT NULL,
    target text
);
CREATE TABLE stored_schema.chores (
    id uuid NOT NULL,
    operation_id uuid NOT NULL,
    lane bigint NOT NULL,
    kind text NOT NULL
)
WITH (vacuum_truncate='false');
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
CREATE TABLE stored_schema.open_calls (
    id uuid NOT NULL,
    gate bigint NOT NULL,
    lane bigint NOT NULL,
    requested_at timestamp with time zone NOT NULL,
    deadline_at timestamp with time zone,
    watched boolean NOT NULL,
    cancel_with_caller boolean NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE stored_schema.purged_slots (
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL,
    schedule_name text NOT NULL COLLATE pg_catalog."C",
    namespace text NOT NULL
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
    detail text,
    source text DEFAULT 'slot'::text NOT NULL,
    took_over text,
    turn text,
    pending_in text COLLATE pg_catalog."C"
);
CREATE TABLE stored_schema.schedule_states (
    schedule_name text NOT NULL COLLATE pg_catalog."C",
    namespace text DEFAULT 'default'::text NOT NULL,
    cursor_at timestamp with time zone NOT NULL,
    first_evaluated_at timestamp with time zone,
    paused_at timestamp with time zone,
    next_at timestamp with time zone,
    operation_type text,
    cron text,
    timezone text,
    value text
);
CREATE TABLE stored_schema.tallies (
    at timestamp with time zone NOT NULL,
    completed bigint NOT NULL,
    retried bigint NOT NULL,
    failed bigint NOT NULL,
    started bigint NOT NULL,
    fell_due bigint NOT NULL,
    waited_ms bigint NOT NULL,
    longest_wait_ms bigint NOT NULL,
    namespace text NOT NULL,
    period text NOT NULL,
    queue text NOT NULL
)
WITH (fillfactor='70');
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
INSERT INTO stored_schema.attempts VALUES ('01a2e767-188e-720b-b055-4e54d723fc06', 1, 1, '2027-01-05 19:50:23.225729+00', '2027-01-05 19:50:23.231186+00', NULL, 'completed', NULL, NULL, '""');
INSERT INTO stored_schema.attempts VALUES ('01a2e767-1765-7056-ba55-a2dba459a3e3', 1, 1, '2027-01-05 19:50:23.225729+00', '2027-01-05 19:50:23.231443+00', NULL, 'completed', NULL, NULL, '"finished é"');
INSERT INTO stored_schema.attempts VALUES ('01a2e767-17a8-71ff-bbb3-fdee5208fe1b', 1, 1, '2027-01-05 19:50:23.225729+00', '2027-01-05 19:50:23.231504+00', NULL, 'dead_lettered', 'error', NULL, 'dead');
INSERT INTO stored_schema.attempts VALUES ('01a2e767-17f1-722d-9ac6-eef71904b771', 1, 1, '2027-01-05 19:50:23.225729+00', '2027-01-05 19:50:23.245943+00', '2262-04-11 23:47:16.854775+00', 'waiting', NULL, 'signal `flow.answer`', NULL);
INSERT INTO stored_schema.attempts VALUES ('01a2e767-198c-71b9-9b37-6eed62130d22', 1, 1, '2027-01-05 19:50:23.540139+00', '2027-01-05 19:50:23.586812+00', '2027-01-05 19:50:23.586812+00', 'retry_scheduled', 'released', NULL, NULL);
INSERT INTO stored_schema.attempts VALUES ('01a2e767-19c4-70ab-97ff-8bf9cc6ff5de', 1, 1, '2027-01-05 19:50:23.540139+00', '2027-01-05 19:50:23.586831+00', '2027-01-05 19:50:23.586831+00', 'retry_scheduled', 'released', NULL, NULL);
INSERT INTO stored_schema.attempts VALUES ('01a2e767-1844-710e-bcaf-8438943b27fa', 1, 1, '2027-01-05 19:50:23.225729+00', '2027-01-05 19:50:23.261012+00', '2027-01-05 19:50:23.746159+00', 'waiting', NULL, 'signal `flow.answer`', NULL);
INSERT INTO stored_schema.attempts VALUES ('01a2e767-1c57-73b0-8b5d-b75d6d0dbfce', 1, 1, '2027-01-05 19:50:24.290112+00', '2027-01-05 19:50:24.291052+00', NULL, 'failed', 'application', NULL, '{"BooksClosed":{"last":5}}');
INSERT INTO stored_schema.attempts VALUES ('01a2e767-1bf8-7536-93df-207feab7b6df', 1, 1, '2027-01-05 19:50:24.064642+00', '2027-01-05 19:50:24.099279+00', '2027-01-05 19:50:24.299984+00', 'waiting', NULL, 'call `billing/billing/invoices/create` (01a2e767-1c57-73b0-8b5d-b75d6d0dbfce)', NULL);
INSERT INTO stored_schema.attempts VALUES ('01a2e767-1bf8-7536-93df-207feab7b6df', 2, 1, '2027-01-05 19:50:24.540746+00', '2027-01-05 19:50:24.56977+00', NULL, 'failed', 'application', NULL, '{"BooksClosed":{"last":5}}');
INSERT INTO stored_schema.attempts VALUES ('01a2e767-1dbd-719b-a678-8d80027f0278', 1, 1, '2027-01-05 19:50:24.540746+00', '2027-01-05 19:50:24.570064+00', NULL, 'completed', NULL, NULL, '"01a2e767-1e3b-70a9-965a-3a976ccfe64a"');
INSERT INTO stored_schema.attempts VALUES ('01a2e767-1d7c-77a2-bf50-02c84c4db4aa', 1, 1, '2027-01-05 19:50:24.540746+00', '2027-01-05 19:50:24.6035+00', '2262-04-11 23:47:16.854775+00', 'waiting', NULL, 'call `billing/billing/invoices/create` (01a2e767-1e40-775d-b669-3da8ce207035)', NULL);
INSERT INTO stored_schema.call_ends VALUES ('01a2e767-1c57-73b0-8b5d-b75d6d0dbfce', '2027-01-05 19:50:24.299984+00', NULL, false, 'handler_failed', '{"application":"{\"BooksClosed\":{\"last\":5}}"}');
INSERT INTO stored_schema.callers VALUES ('01a2e767-1c57-73b0-8b5d-b75d6d0dbfce', '01a2e767-1bf8-7536-93df-207feab7b6df', '01a2e767-1bf8-7536-93df-207feab7b6df', true, true);
INSERT INTO stored_schema.callers VALUES ('01a2e767-1e3b-70a9-965a-3a976ccfe64a', '01a2e767-1dbd-719b-a678-8d80027f0278', '01a2e767-1dbd-719b-a678-8d80027f0278', true, false);
INSERT INTO stored_schema.callers VALUES ('01a2e767-1e40-775d-b669-3da8ce207035', '01a2e767-1d7c-77a2-bf50-02c84c4db4aa', '01a2e767-1d7c-77a2-bf50-02c84c4db4aa', true, true);
INSERT INTO stored_schema.calls VALUES ('01a2e767-1c57-73b0-8b5d-b75d6d0dbfce', '01a2e767-1bf8-7536-93df-207feab7b6df', '01a2e767-1bf8-7536-93df-207feab7b6df', 'f3e725eb-bbcc-6a96-dd83-3de2748df792', '5a5556b7-c5e4-1461-db2f-4899719c3dbd', '2027-01-05 19:50:24.087818+00', NULL, true, 'shop', 'billing', 'billing/billing/invoices/create', 'sync', '{"allow":["shop"],"mode":"sync","limit":{"rate":{"count":100,"period_ms":1000}},"cancel_with_caller":true}');
INSERT INTO stored_schema.calls VALUES ('01a2e767-1e3b-70a9-965a-3a976ccfe64a', '01a2e767-1dbd-719b-a678-8d80027f0278', '01a2e767-1dbd-719b-a678-8d80027f0278', '8ad40040-097a-c84f-5df7-33b06e0394ce', NULL, '2027-01-05 19:50:24.576172+00', NULL, true, 'shop', 'billing', 'billing/billing/invoices/remind', 'async', '{"allow":["shop"],"mode":"async","limit":{},"cancel_with_caller":true}');
INSERT INTO stored_schema.calls VALUES ('01a2e767-1e40-775d-b669-3da8ce207035', '01a2e767-1d7c-77a2-bf50-02c84c4db4aa', '01a2e767-1d7c-77a2-bf50-02c84c4db4aa', '524a3488-3d42-33c4-8bb8-a636d11fb6ba', '0ec3d89c-9601-a1c8-3056-53e2c9bb02ec', '2027-01-05 19:50:24.592171+00', NULL, true, 'shop', 'billing', 'billing/billing/invoices/create', 'sync', '{"allow":["shop"],"mode":"sync","limit":{"rate":{"count":100,"period_ms":1000}},"cancel_with_caller":true}');
INSERT INTO stored_schema.catalog VALUES ('default/fixture/stage/perform', '2027-01-05 19:34:54.717921+00', '2027-01-05 19:50:23.187837+00', false, '{"allow":["default"],"mode":"sync","limit":{},"cancel_with_caller":true}', '{"operation_type":"call.perform","queue":"default","priority":0,"workflow":false,"gate":null,"retry":{"max_attempts":1,"backoff":{"secs":1,"nanos":0},"max_backoff":{"secs":300,"nanos":0},"timeout":{"secs":3600,"nanos":0}}}');
INSERT INTO stored_schema.catalog VALUES ('billing/billing/credit/check', '2027-01-05 19:34:45.01345+00', '2027-01-05 19:50:23.940505+00', false, '{"allow":["shop"],"mode":"sync","timeout_ms":3000,"limit":{},"cancel_with_caller":true}', '{"operation_type":"credit.check","queue":"default","priority":0,"workflow":false,"gate":null,"retry":{"max_attempts":10,"backoff":{"secs":1,"nanos":0},"max_backoff":{"secs":300,"nanos":0},"timeout":{"secs":3600,"nanos":0}}}');
INSERT INTO stored_schema.catalog VALUES ('billing/billing/invoices/create', '2027-01-05 19:34:45.005944+00', '2027-01-05 19:50:23.940505+00', false, '{"allow":["shop"],"mode":"sync","limit":{"rate":{"count":100,"period_ms":1000}},"cancel_with_caller":true}', '{"operation_type":"invoice.create","queue":"default","priority":0,"workflow":false,"gate":null,"retry":{"max_attempts":10,"backoff":{"secs":1,"nanos":0},"max_backoff":{"secs":300,"nanos":0},"timeout":{"secs":3600,"nanos":0}}}');
INSERT INTO stored_schema.catalog VALUES ('billing/billing/invoices/remind', '2027-01-05 19:34:45.012687+00', '2027-01-05 19:50:23.940505+00', false, '{"allow":["shop"],"mode":"async","limit":{},"cancel_with_caller":true}', '{"operation_type":"invoice.remind","queue":"mail","priority":0,"workflow":false,"gate":null,"retry":{"max_attempts":10,"backoff":{"secs":1,"nanos":0},"max_backoff":{"secs":300,"nanos":0},"timeout":{"secs":3600,"nanos":0}}}');
INSERT INTO stored_schema.gates VALUES (4875238120996992752, NULL, '[[1799178624093055,1],[1799178624601378,1]]');
INSERT INTO stored_schema.history VALUES ('01a2e767-17f1-722d-9ac6-eef71904b771', 0, '2027-01-05 19:50:23.245604+00', 1, 'step', 'pass', '{"ended":{"ok":"\"open\""}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1844-710e-bcaf-8438943b27fa', 0, '2027-01-05 19:50:23.245604+00', 1, 'step', 'pass', '{"ended":{"ok":"\"open\""}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-17f1-722d-9ac6-eef71904b771', 1, '2027-01-05 19:50:23.252036+00', 2, 'signal', 'flow.answer', '{"waiting":{"until":null}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1844-710e-bcaf-8438943b27fa', 1, '2027-01-05 19:50:23.254981+00', 2, 'step', 'pass', '{"ended":{"ok":"\"open\""}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1844-710e-bcaf-8438943b27fa', 2, '2027-01-05 19:50:23.263435+00', 3, 'signal', 'flow.answer', '{"waiting":{"until":null}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-19c4-70ab-97ff-8bf9cc6ff5de', 0, '2027-01-05 19:50:23.560667+00', 1, 'step', 'pass', '{"ended":{"ok":"\"open\""}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1bf8-7536-93df-207feab7b6df', 0, '2027-01-05 19:50:24.085124+00', 1, 'step', 'reserve', '{"ended":{"ok":"null"}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1bf8-7536-93df-207feab7b6df', 1, '2027-01-05 19:50:24.087818+00', 2, 'call', 'billing/billing/invoices/create', '{"called":{"call":"01a2e767-1c57-73b0-8b5d-b75d6d0dbfce","order":"3c2c8e3a-a959-88cd-abb6-43e5ece1f906"}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1d7c-77a2-bf50-02c84c4db4aa', 0, '2027-01-05 19:50:24.574509+00', 1, 'step', 'reserve', '{"ended":{"ok":"null"}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1bf8-7536-93df-207feab7b6df', 2, '2027-01-05 19:50:24.576172+00', 2, 'call', 'billing/billing/invoices/create', '{"ended":{"answered":{"id":"01a2e767-1c57-73b0-8b5d-b75d6d0dbfce","status":"failed","outcome":"handler_failed","result":{"application":"{\"BooksClosed\":{\"last\":5}}"}}}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1dbd-719b-a678-8d80027f0278', 0, '2027-01-05 19:50:24.576172+00', 1, 'call', 'billing/billing/invoices/remind', '{"called":{"call":"01a2e767-1e3b-70a9-965a-3a976ccfe64a","order":"29862bae-45db-fc7a-a3e0-97f131974845"}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1dbd-719b-a678-8d80027f0278', 1, '2027-01-05 19:50:24.576172+00', 1, 'call', 'billing/billing/invoices/remind', '{"ended":{"answered":{"id":"01a2e767-1e3b-70a9-965a-3a976ccfe64a","status":"accepted","outcome":"accepted"}}}');
INSERT INTO stored_schema.history VALUES ('01a2e767-1d7c-77a2-bf50-02c84c4db4aa', 1, '2027-01-05 19:50:24.592171+00', 2, 'call', 'billing/billing/invoices/create', '{"called":{"call":"01a2e767-1e40-775d-b669-3da8ce207035","order":"de4be2f7-7884-fa30-1459-4ac88cbcc401"}}');
INSERT INTO stored_schema.keys VALUES ('4fca1395-1060-5a17-4474-a382074cc443', '21f00b5e-63aa-5b12-4a4e-5b6b5c3559d9', '01a2e767-17f1-722d-9ac6-eef71904b771');
INSERT INTO stored_schema.lanes VALUES (1002365364993502916, 'default', 'default', 'job.deferred', 0, false, false);
INSERT INTO stored_schema.lanes VALUES (4071190934753812159, 'default', 'default', 'job.once', 0, false, false);
INSERT INTO stored_schema.lanes VALUES (896894397248947987, 'default', 'default', 'flow.gates', 0, false, true);
INSERT INTO stored_schema.lanes VALUES (719067567866902408, 'default', 'default', 'minutely.deferred', 0, false, false);
INSERT INTO stored_schema.lanes VALUES (2614139957630234054, 'shop', 'default', 'invoice.checkout', 0, false, true);
INSERT INTO stored_schema.lanes VALUES (4351053264071074268, 'billing', 'default', 'invoice.create', 0, false, false);
INSERT INTO stored_schema.lanes VALUES (6185686902551415694, 'shop', 'default', 'invoice.chase', 0, false, true);
INSERT INTO stored_schema.lanes VALUES (8558202359040734096, 'billing', 'mail', 'invoice.remind', 0, false, false);
INSERT INTO stored_schema.letters VALUES ('01a2e767-1b09-72be-860a-c3b09f872910', '01a2e767-1844-710e-bcaf-8438943b27fa', '2027-01-05 19:50:23.746159+00', 'signal', 'flow.answer', '{"text":"early"}');
INSERT INTO stored_schema.links VALUES ('01a2e767-1bf8-7536-93df-207feab7b6df', '01a2e767-1c57-73b0-8b5d-b75d6d0dbfce');
INSERT INTO stored_schema.links VALUES ('01a2e767-1dbd-719b-a678-8d80027f0278', '01a2e767-1e3b-70a9-965a-3a976ccfe64a');
INSERT INTO stored_schema.links VALUES ('01a2e767-1d7c-77a2-bf50-02c84c4db4aa', '01a2e767-1e40-775d-b669-3da8ce207035');
INSERT INTO stored_schema.migrations VALUES (1);
INSERT INTO stored_schema.migrations VALUES (2);
INSERT INTO stored_schema.migrations VALUES (3);
INSERT INTO stored_schema.migrations VALUES (4);
INSERT INTO stored_schema.migrations VALUES (5);
INSERT INTO stored_schema.open_calls VALUES ('01a2e767-1e3b-70a9-965a-3a976ccfe64a', 2993229084745707122, 8558202359040734096, '2027-01-05 19:50:24.576172+00', NULL, false, true);
INSERT INTO stored_schema.open_calls VALUES ('01a2e767-1e40-775d-b669-3da8ce207035', 4875238120996992752, 4351053264071074268, '2027-01-05 19:50:24.592171+00', NULL, false, true);
INSERT INTO stored_schema.operations VALUES ('01a2e767-1765-7056-ba55-a2dba459a3e3', 1002365364993502916, '2027-01-05 19:50:22.821595+00', '2027-01-05 19:50:22.821595+00', 0, 300000, 3600000, 3, '[{"return":"finished é"}]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-17a8-71ff-bbb3-fdee5208fe1b', 4071190934753812159, '2027-01-05 19:50:22.891946+00', '2027-01-05 19:50:22.891946+00', 1000, 300000, 3600000, 1, '[{"fail":"dead"}]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-17f1-722d-9ac6-eef71904b771', 896894397248947987, '2027-01-05 19:50:22.97113+00', '2027-01-05 19:50:22.97113+00', 1000, 300000, 3600000, 10, '["open"]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-1844-710e-bcaf-8438943b27fa', 896894397248947987, '2027-01-05 19:50:23.060567+00', '2027-01-05 19:50:23.060567+00', 1000, 300000, 3600000, 10, '["open","open"]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-188e-720b-b055-4e54d723fc06', 719067567866902408, '2027-01-05 19:50:23.128091+00', '2027-01-05 19:50:23.128091+00', 1000, 300000, 3600000, 10, '[]', '{"schedule":{"name":"minutely.deferred","scheduled_at":"2027-01-05T19:50:00Z","timezone":"UTC","utc_offset":0}}');
INSERT INTO stored_schema.operations VALUES ('01a2e767-198c-71b9-9b37-6eed62130d22', 1002365364993502916, '2027-01-05 19:50:23.372842+00', '2027-01-05 19:50:23.372842+00', 0, 300000, 3600000, 3, '[{"wait":"later"},{"return":"retried"}]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-19c4-70ab-97ff-8bf9cc6ff5de', 896894397248947987, '2027-01-05 19:50:23.445738+00', '2027-01-05 19:50:23.445738+00', 1000, 300000, 3600000, 10, '["open","later"]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-1b54-73fe-aabb-5a9aa019b7a0', 1002365364993502916, '2027-01-05 19:50:23.828458+00', '2027-01-05 19:50:23.828458+00', 0, 300000, 3600000, 3, '[{"return":"queued"}]', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-1bf8-7536-93df-207feab7b6df', 2614139957630234054, '2027-01-05 19:50:24.005719+00', '2027-01-05 19:50:24.005719+00', 1000, 300000, 3600000, 10, '{"invoice_id":3}', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-1c57-73b0-8b5d-b75d6d0dbfce', 4351053264071074268, '2027-01-05 19:50:24.087818+00', '2027-01-05 19:50:24.087818+00', 1000, 300000, 3600000, 10, '{"invoice_id":3}', '{"correlation_id":"01a2e767-1bf8-7536-93df-207feab7b6df","causation_id":"01a2e767-1bf8-7536-93df-207feab7b6df","actor":{"id":"shop","type":"namespace"},"caller":{"namespace":"shop","service_call_id":"01a2e767-1c57-73b0-8b5d-b75d6d0dbfce"}}');
INSERT INTO stored_schema.operations VALUES ('01a2e767-1d7c-77a2-bf50-02c84c4db4aa', 2614139957630234054, '2027-01-05 19:50:24.396494+00', '2027-01-05 19:50:24.396494+00', 1000, 300000, 3600000, 10, '{"invoice_id":4}', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-1dbd-719b-a678-8d80027f0278', 6185686902551415694, '2027-01-05 19:50:24.460672+00', '2027-01-05 19:50:24.460672+00', 1000, 300000, 3600000, 10, '{"invoice_id":4}', NULL);
INSERT INTO stored_schema.operations VALUES ('01a2e767-1e3b-70a9-965a-3a976ccfe64a', 8558202359040734096, '2027-01-05 19:50:24.576172+00', '2027-01-05 19:50:24.576172+00', 1000, 300000, 3600000, 10, '4', '{"correlation_id":"01a2e767-1dbd-719b-a678-8d80027f0278","causation_id":"01a2e767-1dbd-719b-a678-8d80027f0278","actor":{"id":"shop","type":"namespace"},"caller":{"namespace":"shop","service_call_id":"01a2e767-1e3b-70a9-965a-3a976ccfe64a"}}');
INSERT INTO stored_schema.operations VALUES ('01a2e767-1e40-775d-b669-3da8ce207035', 4351053264071074268, '2027-01-05 19:50:24.592171+00', '2027-01-05 19:50:24.592171+00', 1000, 300000, 3600000, 10, '{"invoice_id":4}', '{"correlation_id":"01a2e767-1d7c-77a2-bf50-02c84c4db4aa","causation_id":"01a2e767-1d7c-77a2-bf50-02c84c4db4aa","actor":{"id":"shop","type":"namespace"},"caller":{"namespace":"shop","service_call_id":"01a2e767-1e40-775d-b669-3da8ce207035"}}');
INSERT INTO stored_schema.queue_events VALUES ('01a2e767-1ac1-74bc-8d5b-6cd0e9a011de', '2027-01-05 19:50:23.67605+00', 'default', 'default', 'queue.paused', 'null');
INSERT INTO stored_schema.queues VALUES ('default', 'default', '2027-01-05 19:50:23.67605+00', NULL, '[]', '\x');
INSERT INTO stored_schema.ready VALUES (896894397248947987, '2262-04-11 23:47:16.854775+00', '01a2e767-17f1-722d-9ac6-eef71904b771', 1, 0);
INSERT INTO stored_schema.ready VALUES (1002365364993502916, '2027-01-05 19:50:23.586812+00', '01a2e767-198c-71b9-9b37-6eed62130d22', 1, 0);
INSERT INTO stored_schema.ready VALUES (896894397248947987, '2027-01-05 19:50:23.586831+00', '01a2e767-19c4-70ab-97ff-8bf9cc6ff5de', 1, 0);
INSERT INTO stored_schema.ready VALUES (896894397248947987, '2027-01-05 19:50:23.746159+00', '01a2e767-1844-710e-bcaf-8438943b27fa', 1, 0);
INSERT INTO stored_schema.ready VALUES (1002365364993502916, '2027-01-05 19:50:23.828458+00', '01a2e767-1b54-73fe-aabb-5a9aa019b7a0', 0, 0);
INSERT INTO stored_schema.ready VALUES (8558202359040734096, '2027-01-05 19:50:24.576172+00', '01a2e767-1e3b-70a9-965a-3a976ccfe64a', 0, 0);
INSERT INTO stored_schema.ready VALUES (4351053264071074268, '2027-01-05 19:50:24.592171+00', '01a2e767-1e40-775d-b669-3da8ce207035', 0, 0);
INSERT INTO stored_schema.ready VALUES (2614139957630234054, '2262-04-11 23:47:16.854775+00', '01a2e767-1d7c-77a2-bf50-02c84c4db4aa', 1, 0);
INSERT INTO stored_schema.schedule_occurrences VALUES ('2027-01-05 19:50:00+00', '2027-01-05 19:50:23.116673+00', 'minutely.deferred', 'default', 'completed', NULL, '01a2e767-188e-720b-b055-4e54d723fc06', '2027-01-05 19:50:23.128091+00', NULL, NULL, 'minutely.deferred', 'UTC', '2027-01-05 19:50:23.116673+00', 0, 0, NULL, 'slot', NULL, 'now', NULL);
INSERT INTO stored_schema.schedule_states VALUES ('minutely.deferred', 'default', '2027-01-05 19:50:00+00', '2027-01-05 19:50:23.116673+00', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO stored_schema.schedule_states VALUES ('job.deferred:daily', 'default', '2027-01-05 19:50:00+00', '2027-01-05 19:50:24.708523+00', NULL, '2027-01-06 09:00:00+00', 'job.deferred', '0 9 * * *', 'UTC', '[]');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 19:50:00+00', 2, 0, 1, 7, 7, 1516, 404, 'default', 'hour', 'default');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 19:45:00+00', 2, 0, 1, 7, 7, 1516, 404, 'default', 'day', 'default');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 18:00:00+00', 2, 0, 1, 7, 7, 1516, 404, 'default', 'week', 'default');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 19:50:00+00', 0, 0, 1, 1, 1, 202, 202, 'billing', 'hour', 'default');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 19:45:00+00', 0, 0, 1, 1, 1, 202, 202, 'billing', 'day', 'default');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 18:00:00+00', 0, 0, 1, 1, 1, 202, 202, 'billing', 'week', 'default');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 19:50:00+00', 1, 0, 1, 4, 4, 523, 240, 'shop', 'hour', 'default');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 19:45:00+00', 1, 0, 1, 4, 4, 523, 240, 'shop', 'day', 'default');
INSERT INTO stored_schema.tallies VALUES ('2027-01-05 18:00:00+00', 1, 0, 1, 4, 4, 523, 240, 'shop', 'week', 'default');
ALTER TABLE ONLY stored_schema.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (operation_id, claim);
ALTER TABLE ONLY stored_schema.call_ends
    ADD CONSTRAINT call_ends_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.callers
    ADD CONSTRAINT callers_pkey PRIMARY KEY (call_id, operation_id);
ALTER TABLE ONLY stored_schema.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.catalog
    ADD CONSTRAINT catalog_pkey PRIMARY KEY (address);
ALTER TABLE ONLY stored_schema.chores
    ADD CONSTRAINT chores_pkey PRIMARY KEY (kind, id);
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
ALTER TABLE ONLY stored_schema.open_calls
    ADD CONSTRAINT open_calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.operations
    ADD CONSTRAINT operations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.purged_slots
    ADD CONSTRAINT purged_slots_pkey PRIMARY KEY (schedule_name, namespace);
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
ALTER TABLE ONLY stored_schema.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (namespace, period, at, queue);
ALTER TABLE ONLY stored_schema.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stored_schema.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX attempts_parked ON stored_schema.attempts USING btree (retry_at) WHERE (state = 'parked'::text);
CREATE INDEX attempts_unhappy ON stored_schema.attempts USING btree (state, operation_id) WHERE ((state <> 'completed'::text) AND (retry_at IS NULL));
CREATE INDEX call_ends_circuit ON stored_schema.call_ends USING btree (gate, ended_at, id) WHERE (gate IS NOT NULL);
CREATE INDEX call_ends_unhappy ON stored_schema.call_ends USING btree (id) WHERE (outcome <> 'completed'::text);
CREATE INDEX callers_correlation ON stored_schema.callers USING btree (correlation_id);
CREATE UNIQUE INDEX calls_key ON stored_schema.calls USING btree (key) WHERE (key IS NOT NULL);
CREATE INDEX keys_operation ON stored_schema.keys USING btree (operation_id);
CREATE INDEX letters_operation ON stored_schema.letters USING btree (operation_id);
CREATE INDEX open_calls_deadline ON stored_schema.open_calls USING btree (deadline_at) WHERE (deadline_at IS NOT NULL);
CREATE INDEX open_calls_gate ON stored_schema.open_calls USING btree (gate);
CREATE INDEX operations_lane ON stored_schema.operations USING btree (lane, id) WHERE (lane > 0);
CREATE INDEX schedule_occurrences_line ON stored_schema.schedule_occurrences USING btree (state, pending_in, scheduled_at) WHERE (pending_in IS NOT NULL);
CREATE INDEX schedule_occurrences_pending ON stored_schema.schedule_occurrences USING btree (namespace, pending_id) WHERE (pending_id IS NOT NULL);
CREATE INDEX schedule_states_ahead ON stored_schema.schedule_states USING btree (cursor_at) WHERE (cron IS NOT NULL);
CREATE INDEX schedule_states_due ON stored_schema.schedule_states USING btree (operation_type, next_at) WHERE (next_at IS NOT NULL);
CREATE INDEX tickets_line ON stored_schema.tickets USING btree (gate, holds, "position", id);
