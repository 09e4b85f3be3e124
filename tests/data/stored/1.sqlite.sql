PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE blackops_migrations (version integer PRIMARY KEY);
INSERT INTO blackops_migrations VALUES(1);
CREATE TABLE blackops_lanes (
    id        INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    queue     TEXT NOT NULL,
    type      TEXT NOT NULL,
    priority  INTEGER NOT NULL,
    gated     INTEGER NOT NULL,
    workflow  INTEGER NOT NULL
) STRICT;
INSERT INTO blackops_lanes VALUES(719067567866902408,'default','default','minutely.deferred',0,0,0);
INSERT INTO blackops_lanes VALUES(896894397248947987,'default','default','flow.gates',0,0,1);
INSERT INTO blackops_lanes VALUES(1002365364993502916,'default','default','job.deferred',0,0,0);
INSERT INTO blackops_lanes VALUES(4071190934753812159,'default','default','job.once',0,0,0);
CREATE TABLE blackops_operations (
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
INSERT INTO blackops_operations VALUES('01a2d6f6-b29e-7337-92dd-6fb76cd3e62a',1002365364993502916,'2027-01-02T15:13:41.536542Z','2027-01-02T15:13:41.536542Z',0,300000,3600000,3,NULL,'[{"return":"finished é"}]');
INSERT INTO blackops_operations VALUES('01a2d6f6-b2d0-759d-9f9c-71f82fac127a',4071190934753812159,'2027-01-02T15:13:41.585116Z','2027-01-02T15:13:41.585116Z',1000,300000,3600000,1,NULL,'[{"fail":"dead"}]');
INSERT INTO blackops_operations VALUES('01a2d6f6-b2f9-720f-a111-7ad5a56305c0',896894397248947987,'2027-01-02T15:13:41.629379Z','2027-01-02T15:13:41.629379Z',1000,300000,3600000,10,NULL,'["open"]');
INSERT INTO blackops_operations VALUES('01a2d6f6-b33c-769d-aa73-0d7bb55054a5',896894397248947987,'2027-01-02T15:13:41.696717Z','2027-01-02T15:13:41.696717Z',1000,300000,3600000,10,NULL,'["open","open"]');
INSERT INTO blackops_operations VALUES('01a2d6f6-b37f-74fd-a5b1-1a3cbb808c38',719067567866902408,'2027-01-02T15:13:41.772957Z','2027-01-02T15:13:41.772957Z',1000,300000,3600000,10,'{"schedule":{"name":"minutely.deferred","scheduled_at":"2027-01-02T15:13:00Z","timezone":"UTC","utc_offset":0}}','[]');
INSERT INTO blackops_operations VALUES('01a2d6f6-b446-728a-82ae-56770b47542b',1002365364993502916,'2027-01-02T15:13:41.958577Z','2027-01-02T15:13:41.958577Z',0,300000,3600000,3,NULL,'[{"wait":"later"},{"return":"retried"}]');
INSERT INTO blackops_operations VALUES('01a2d6f6-b476-7353-9092-253e8c1def98',896894397248947987,'2027-01-02T15:13:42.013246Z','2027-01-02T15:13:42.013246Z',1000,300000,3600000,10,NULL,'["open","later"]');
INSERT INTO blackops_operations VALUES('01a2d6f6-b586-7720-9ab2-2319cc357829',1002365364993502916,'2027-01-02T15:13:42.280596Z','2027-01-02T15:13:42.280596Z',0,300000,3600000,3,NULL,'[{"return":"queued"}]');
CREATE TABLE blackops_ready (
    lane     INTEGER NOT NULL,
    due_at   TEXT NOT NULL,
    id       TEXT NOT NULL,
    claims   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    PRIMARY KEY (lane, due_at, id)
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_ready VALUES(896894397248947987,'2027-01-02T15:13:42.108630Z','01a2d6f6-b476-7353-9092-253e8c1def98',1,0);
INSERT INTO blackops_ready VALUES(896894397248947987,'2027-01-02T15:13:42.219664Z','01a2d6f6-b33c-769d-aa73-0d7bb55054a5',1,0);
INSERT INTO blackops_ready VALUES(896894397248947987,'2262-04-11T23:47:16.854775Z','01a2d6f6-b2f9-720f-a111-7ad5a56305c0',1,0);
INSERT INTO blackops_ready VALUES(1002365364993502916,'2027-01-02T15:13:42.108615Z','01a2d6f6-b446-728a-82ae-56770b47542b',1,0);
INSERT INTO blackops_ready VALUES(1002365364993502916,'2027-01-02T15:13:42.280596Z','01a2d6f6-b586-7720-9ab2-2319cc357829',0,0);
CREATE TABLE blackops_leases (
    id         TEXT PRIMARY KEY,
    owner      TEXT NOT NULL,
    claimed_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    crowded    INTEGER NOT NULL,
    cancelling INTEGER NOT NULL DEFAULT false,
    namespace  TEXT NOT NULL,
    members    BLOB NOT NULL
) STRICT;
CREATE TABLE blackops_attempts (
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
INSERT INTO blackops_attempts VALUES('01a2d6f6-b29e-7337-92dd-6fb76cd3e62a',1,1,'2027-01-02T15:13:41.844219Z','2027-01-02T15:13:41.854630Z',NULL,'completed',NULL,NULL,'"finished é"');
INSERT INTO blackops_attempts VALUES('01a2d6f6-b2d0-759d-9f9c-71f82fac127a',1,1,'2027-01-02T15:13:41.844219Z','2027-01-02T15:13:41.854863Z',NULL,'dead_lettered','error',NULL,'dead');
INSERT INTO blackops_attempts VALUES('01a2d6f6-b2f9-720f-a111-7ad5a56305c0',1,1,'2027-01-02T15:13:41.844219Z','2027-01-02T15:13:41.884569Z','2262-04-11T23:47:16.854775Z','waiting',NULL,'signal `flow.answer`',NULL);
INSERT INTO blackops_attempts VALUES('01a2d6f6-b33c-769d-aa73-0d7bb55054a5',1,1,'2027-01-02T15:13:41.844219Z','2027-01-02T15:13:41.900632Z','2027-01-02T15:13:42.219664Z','waiting',NULL,'signal `flow.answer`',NULL);
INSERT INTO blackops_attempts VALUES('01a2d6f6-b37f-74fd-a5b1-1a3cbb808c38',1,1,'2027-01-02T15:13:41.844219Z','2027-01-02T15:13:41.854630Z',NULL,'completed',NULL,NULL,'""');
INSERT INTO blackops_attempts VALUES('01a2d6f6-b446-728a-82ae-56770b47542b',1,1,'2027-01-02T15:13:42.087905Z','2027-01-02T15:13:42.108615Z','2027-01-02T15:13:42.108615Z','retry_scheduled','released',NULL,NULL);
INSERT INTO blackops_attempts VALUES('01a2d6f6-b476-7353-9092-253e8c1def98',1,1,'2027-01-02T15:13:42.087905Z','2027-01-02T15:13:42.108630Z','2027-01-02T15:13:42.108630Z','retry_scheduled','released',NULL,NULL);
CREATE TABLE schedule_states (
    schedule_name      TEXT NOT NULL,
    namespace          TEXT NOT NULL DEFAULT 'default',
    cursor_at          TEXT NOT NULL,
    first_evaluated_at TEXT,
    PRIMARY KEY (schedule_name, namespace)
) STRICT, WITHOUT ROWID;
INSERT INTO schedule_states VALUES('minutely.deferred','default','2027-01-02T15:13:00.000000Z','2027-01-02T15:13:41.757812Z');
CREATE TABLE schedule_occurrences (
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
INSERT INTO schedule_occurrences VALUES('minutely.deferred','2027-01-02T15:13:00.000000Z','default','2027-01-02T15:13:41.757812Z','completed',NULL,'01a2d6f6-b37f-74fd-a5b1-1a3cbb808c38','2027-01-02T15:13:41.772957Z',NULL,NULL,'minutely.deferred','UTC','2027-01-02T15:13:41.757812Z',0,0,NULL);
CREATE TABLE blackops_events (
    operation_id TEXT NOT NULL,
    occurred_at  TEXT NOT NULL,
    related_id   TEXT,
    event        TEXT NOT NULL,
    PRIMARY KEY (operation_id, event)
) STRICT, WITHOUT ROWID;
CREATE TABLE blackops_links (
    ancestor_id  TEXT NOT NULL,
    operation_id TEXT NOT NULL,
    PRIMARY KEY (ancestor_id, operation_id)
) STRICT, WITHOUT ROWID;
CREATE TABLE blackops_keys (
    id           TEXT PRIMARY KEY,
    fingerprint  TEXT NOT NULL,
    operation_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_keys VALUES('4fca1395-1060-5a17-4474-a382074cc443','21f00b5e-63aa-5b12-4a4e-5b6b5c3559d9','01a2d6f6-b2f9-720f-a111-7ad5a56305c0');
CREATE TABLE blackops_gates (
    id           INTEGER PRIMARY KEY,
    needed_until TEXT,
    starts       TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE blackops_tickets (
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
CREATE TABLE blackops_queues (
    namespace TEXT NOT NULL,
    name      TEXT NOT NULL,
    paused_at TEXT,
    limits    TEXT,
    starts    TEXT NOT NULL,
    started   BLOB NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT;
INSERT INTO blackops_queues VALUES('default','default','2027-01-02T15:13:42.168597Z',NULL,'[]',X'');
CREATE TABLE blackops_queue_events (
    id          TEXT PRIMARY KEY,
    occurred_at TEXT NOT NULL,
    namespace   TEXT NOT NULL,
    queue       TEXT NOT NULL,
    event       TEXT NOT NULL,
    limits      TEXT
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_queue_events VALUES('01a2d6f6-b519-7084-bd7d-bb3b340858a4','2027-01-02T15:13:42.168597Z','default','default','queue.paused','null');
CREATE TABLE blackops_history (
    operation_id TEXT NOT NULL,
    number       INTEGER NOT NULL,
    recorded_at  TEXT NOT NULL,
    position     INTEGER,
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,
    fact         TEXT NOT NULL,
    PRIMARY KEY (operation_id, number)
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_history VALUES('01a2d6f6-b2f9-720f-a111-7ad5a56305c0',0,'2027-01-02T15:13:41.868673Z',1,'step','pass','{"ended":{"ok":"\"open\""}}');
INSERT INTO blackops_history VALUES('01a2d6f6-b2f9-720f-a111-7ad5a56305c0',1,'2027-01-02T15:13:41.880767Z',2,'signal','flow.answer','{"waiting":{"until":null}}');
INSERT INTO blackops_history VALUES('01a2d6f6-b33c-769d-aa73-0d7bb55054a5',0,'2027-01-02T15:13:41.876200Z',1,'step','pass','{"ended":{"ok":"\"open\""}}');
INSERT INTO blackops_history VALUES('01a2d6f6-b33c-769d-aa73-0d7bb55054a5',1,'2027-01-02T15:13:41.884431Z',2,'step','pass','{"ended":{"ok":"\"open\""}}');
INSERT INTO blackops_history VALUES('01a2d6f6-b33c-769d-aa73-0d7bb55054a5',2,'2027-01-02T15:13:41.896471Z',3,'signal','flow.answer','{"waiting":{"until":null}}');
INSERT INTO blackops_history VALUES('01a2d6f6-b476-7353-9092-253e8c1def98',0,'2027-01-02T15:13:42.097436Z',1,'step','pass','{"ended":{"ok":"\"open\""}}');
CREATE TABLE blackops_letters (
    id           TEXT PRIMARY KEY,
    operation_id TEXT NOT NULL,
    sent_at      TEXT NOT NULL,
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,
    data         TEXT NOT NULL
) STRICT;
INSERT INTO blackops_letters VALUES('01a2d6f6-b552-71be-afa9-4d1f9e95b7db','01a2d6f6-b33c-769d-aa73-0d7bb55054a5','2027-01-02T15:13:42.219664Z','signal','flow.answer','{"text":"early"}');
CREATE TABLE blackops_workers (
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
CREATE INDEX blackops_attempts_unhappy ON blackops_attempts (state, operation_id)
    WHERE state <> 'completed' AND retry_at IS NULL;
CREATE INDEX blackops_attempts_parked ON blackops_attempts (retry_at) WHERE state = 'parked';
CREATE INDEX blackops_occurrences_pending ON schedule_occurrences (namespace, pending_id)
    WHERE pending_id IS NOT NULL;
CREATE INDEX blackops_keys_operation ON blackops_keys (operation_id);
CREATE INDEX blackops_tickets_line ON blackops_tickets (gate, holds, position, id);
CREATE INDEX blackops_letters_operation ON blackops_letters (operation_id);
COMMIT;
