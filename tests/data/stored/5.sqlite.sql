PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE blackops_migrations (version integer PRIMARY KEY);
INSERT INTO blackops_migrations VALUES(1);
INSERT INTO blackops_migrations VALUES(2);
INSERT INTO blackops_migrations VALUES(3);
INSERT INTO blackops_migrations VALUES(4);
INSERT INTO blackops_migrations VALUES(5);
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
INSERT INTO blackops_lanes VALUES(2614139957630234054,'shop','default','invoice.checkout',0,0,1);
INSERT INTO blackops_lanes VALUES(4071190934753812159,'default','default','job.once',0,0,0);
INSERT INTO blackops_lanes VALUES(4351053264071074268,'billing','default','invoice.create',0,0,0);
INSERT INTO blackops_lanes VALUES(6185686902551415694,'shop','default','invoice.chase',0,0,1);
INSERT INTO blackops_lanes VALUES(8558202359040734096,'billing','mail','invoice.remind',0,0,0);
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
INSERT INTO blackops_operations VALUES('01a2e767-10be-7307-aa71-aa95b0db74de',1002365364993502916,'2027-01-05T19:50:21.118798Z','2027-01-05T19:50:21.118798Z',0,300000,3600000,3,NULL,'[{"return":"finished é"}]');
INSERT INTO blackops_operations VALUES('01a2e767-10ec-7390-a469-8ddb5aaac887',4071190934753812159,'2027-01-05T19:50:21.164670Z','2027-01-05T19:50:21.164670Z',1000,300000,3600000,1,NULL,'[{"fail":"dead"}]');
INSERT INTO blackops_operations VALUES('01a2e767-111c-73e4-bb33-213030828dc4',896894397248947987,'2027-01-05T19:50:21.217468Z','2027-01-05T19:50:21.217468Z',1000,300000,3600000,10,NULL,'["open"]');
INSERT INTO blackops_operations VALUES('01a2e767-1152-76d7-83d6-5631e870a4fb',896894397248947987,'2027-01-05T19:50:21.271936Z','2027-01-05T19:50:21.271936Z',1000,300000,3600000,10,NULL,'["open","open"]');
INSERT INTO blackops_operations VALUES('01a2e767-1195-7753-adea-b820483e9f10',719067567866902408,'2027-01-05T19:50:21.342810Z','2027-01-05T19:50:21.342810Z',1000,300000,3600000,10,'{"schedule":{"name":"minutely.deferred","scheduled_at":"2027-01-05T19:50:00Z","timezone":"UTC","utc_offset":0}}','[]');
INSERT INTO blackops_operations VALUES('01a2e767-123f-752c-8726-411ec28ed5be',1002365364993502916,'2027-01-05T19:50:21.504492Z','2027-01-05T19:50:21.504492Z',0,300000,3600000,3,NULL,'[{"wait":"later"},{"return":"retried"}]');
INSERT INTO blackops_operations VALUES('01a2e767-126a-7759-b60c-a2457643b47e',896894397248947987,'2027-01-05T19:50:21.553029Z','2027-01-05T19:50:21.553029Z',1000,300000,3600000,10,NULL,'["open","later"]');
INSERT INTO blackops_operations VALUES('01a2e767-134c-745a-a2e9-7f10384bc2d2',1002365364993502916,'2027-01-05T19:50:21.772840Z','2027-01-05T19:50:21.772840Z',0,300000,3600000,3,NULL,'[{"return":"queued"}]');
INSERT INTO blackops_operations VALUES('01a2e767-13d1-724a-9c0f-eb966974b60b',2614139957630234054,'2027-01-05T19:50:21.908879Z','2027-01-05T19:50:21.908879Z',1000,300000,3600000,10,NULL,'{"invoice_id":3}');
INSERT INTO blackops_operations VALUES('01a2e767-141d-7312-ae23-f6f0b25eb80c',4351053264071074268,'2027-01-05T19:50:21.982312Z','2027-01-05T19:50:21.982312Z',1000,300000,3600000,10,'{"correlation_id":"01a2e767-13d1-724a-9c0f-eb966974b60b","causation_id":"01a2e767-13d1-724a-9c0f-eb966974b60b","actor":{"id":"shop","type":"namespace"},"caller":{"namespace":"shop","service_call_id":"01a2e767-141d-7312-ae23-f6f0b25eb80c"}}','{"invoice_id":3}');
INSERT INTO blackops_operations VALUES('01a2e767-14fc-7147-933f-db19bc740d27',2614139957630234054,'2027-01-05T19:50:22.209017Z','2027-01-05T19:50:22.209017Z',1000,300000,3600000,10,NULL,'{"invoice_id":4}');
INSERT INTO blackops_operations VALUES('01a2e767-1524-739d-8926-4ab19f5327e2',6185686902551415694,'2027-01-05T19:50:22.249262Z','2027-01-05T19:50:22.249262Z',1000,300000,3600000,10,NULL,'{"invoice_id":4}');
INSERT INTO blackops_operations VALUES('01a2e767-156b-7592-8ad6-521d9ff8585d',8558202359040734096,'2027-01-05T19:50:22.320538Z','2027-01-05T19:50:22.320538Z',1000,300000,3600000,10,'{"correlation_id":"01a2e767-1524-739d-8926-4ab19f5327e2","causation_id":"01a2e767-1524-739d-8926-4ab19f5327e2","actor":{"id":"shop","type":"namespace"},"caller":{"namespace":"shop","service_call_id":"01a2e767-156b-7592-8ad6-521d9ff8585d"}}','4');
INSERT INTO blackops_operations VALUES('01a2e767-157a-76e6-a74e-e63419f9a38f',4351053264071074268,'2027-01-05T19:50:22.336471Z','2027-01-05T19:50:22.336471Z',1000,300000,3600000,10,'{"correlation_id":"01a2e767-14fc-7147-933f-db19bc740d27","causation_id":"01a2e767-14fc-7147-933f-db19bc740d27","actor":{"id":"shop","type":"namespace"},"caller":{"namespace":"shop","service_call_id":"01a2e767-157a-76e6-a74e-e63419f9a38f"}}','{"invoice_id":4}');
CREATE TABLE blackops_ready (
    lane     INTEGER NOT NULL,
    due_at   TEXT NOT NULL,
    id       TEXT NOT NULL,
    claims   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    PRIMARY KEY (lane, due_at, id)
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_ready VALUES(896894397248947987,'2027-01-05T19:50:21.630317Z','01a2e767-126a-7759-b60c-a2457643b47e',1,0);
INSERT INTO blackops_ready VALUES(896894397248947987,'2027-01-05T19:50:21.729289Z','01a2e767-1152-76d7-83d6-5631e870a4fb',1,0);
INSERT INTO blackops_ready VALUES(896894397248947987,'2262-04-11T23:47:16.854775Z','01a2e767-111c-73e4-bb33-213030828dc4',1,0);
INSERT INTO blackops_ready VALUES(1002365364993502916,'2027-01-05T19:50:21.630299Z','01a2e767-123f-752c-8726-411ec28ed5be',1,0);
INSERT INTO blackops_ready VALUES(1002365364993502916,'2027-01-05T19:50:21.772840Z','01a2e767-134c-745a-a2e9-7f10384bc2d2',0,0);
INSERT INTO blackops_ready VALUES(2614139957630234054,'2262-04-11T23:47:16.854775Z','01a2e767-14fc-7147-933f-db19bc740d27',1,0);
INSERT INTO blackops_ready VALUES(4351053264071074268,'2027-01-05T19:50:22.336471Z','01a2e767-157a-76e6-a74e-e63419f9a38f',0,0);
INSERT INTO blackops_ready VALUES(8558202359040734096,'2027-01-05T19:50:22.320538Z','01a2e767-156b-7592-8ad6-521d9ff8585d',0,0);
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
INSERT INTO blackops_attempts VALUES('01a2e767-10be-7307-aa71-aa95b0db74de',1,1,'2027-01-05T19:50:21.402792Z','2027-01-05T19:50:21.410974Z',NULL,'completed',NULL,NULL,'"finished é"');
INSERT INTO blackops_attempts VALUES('01a2e767-10ec-7390-a469-8ddb5aaac887',1,1,'2027-01-05T19:50:21.402792Z','2027-01-05T19:50:21.410803Z',NULL,'dead_lettered','error',NULL,'dead');
INSERT INTO blackops_attempts VALUES('01a2e767-111c-73e4-bb33-213030828dc4',1,1,'2027-01-05T19:50:21.402792Z','2027-01-05T19:50:21.433187Z','2262-04-11T23:47:16.854775Z','waiting',NULL,'signal `flow.answer`',NULL);
INSERT INTO blackops_attempts VALUES('01a2e767-1152-76d7-83d6-5631e870a4fb',1,1,'2027-01-05T19:50:21.402792Z','2027-01-05T19:50:21.442061Z','2027-01-05T19:50:21.729289Z','waiting',NULL,'signal `flow.answer`',NULL);
INSERT INTO blackops_attempts VALUES('01a2e767-1195-7753-adea-b820483e9f10',1,1,'2027-01-05T19:50:21.402792Z','2027-01-05T19:50:21.410753Z',NULL,'completed',NULL,NULL,'""');
INSERT INTO blackops_attempts VALUES('01a2e767-123f-752c-8726-411ec28ed5be',1,1,'2027-01-05T19:50:21.603841Z','2027-01-05T19:50:21.630299Z','2027-01-05T19:50:21.630299Z','retry_scheduled','released',NULL,NULL);
INSERT INTO blackops_attempts VALUES('01a2e767-126a-7759-b60c-a2457643b47e',1,1,'2027-01-05T19:50:21.603841Z','2027-01-05T19:50:21.630317Z','2027-01-05T19:50:21.630317Z','retry_scheduled','released',NULL,NULL);
INSERT INTO blackops_attempts VALUES('01a2e767-13d1-724a-9c0f-eb966974b60b',1,1,'2027-01-05T19:50:21.969663Z','2027-01-05T19:50:21.997851Z','2027-01-05T19:50:22.144680Z','waiting',NULL,'call `billing/billing/invoices/create` (01a2e767-141d-7312-ae23-f6f0b25eb80c)',NULL);
INSERT INTO blackops_attempts VALUES('01a2e767-13d1-724a-9c0f-eb966974b60b',2,1,'2027-01-05T19:50:22.305102Z','2027-01-05T19:50:22.337108Z',NULL,'failed','application',NULL,'{"BooksClosed":{"last":5}}');
INSERT INTO blackops_attempts VALUES('01a2e767-141d-7312-ae23-f6f0b25eb80c',1,1,'2027-01-05T19:50:22.134910Z','2027-01-05T19:50:22.144231Z',NULL,'failed','application',NULL,'{"BooksClosed":{"last":5}}');
INSERT INTO blackops_attempts VALUES('01a2e767-14fc-7147-933f-db19bc740d27',1,1,'2027-01-05T19:50:22.305102Z','2027-01-05T19:50:22.349668Z','2262-04-11T23:47:16.854775Z','waiting',NULL,'call `billing/billing/invoices/create` (01a2e767-157a-76e6-a74e-e63419f9a38f)',NULL);
INSERT INTO blackops_attempts VALUES('01a2e767-1524-739d-8926-4ab19f5327e2',1,1,'2027-01-05T19:50:22.305102Z','2027-01-05T19:50:22.330202Z',NULL,'completed',NULL,NULL,'"01a2e767-156b-7592-8ad6-521d9ff8585d"');
CREATE TABLE schedule_states (
    schedule_name      TEXT NOT NULL,
    namespace          TEXT NOT NULL DEFAULT 'default',
    cursor_at          TEXT NOT NULL,
    first_evaluated_at TEXT, paused_at TEXT, next_at TEXT, operation_type TEXT, cron TEXT, timezone TEXT, value TEXT,
    PRIMARY KEY (schedule_name, namespace)
) STRICT, WITHOUT ROWID;
INSERT INTO schedule_states VALUES('job.deferred:daily','default','2027-01-05T19:50:00.000000Z','2027-01-05T19:50:22.408625Z',NULL,'2027-01-06T09:00:00.000000Z','job.deferred','0 9 * * *','UTC','[]');
INSERT INTO schedule_states VALUES('minutely.deferred','default','2027-01-05T19:50:00.000000Z','2027-01-05T19:50:21.332391Z',NULL,NULL,NULL,NULL,NULL,NULL);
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
    detail         TEXT, source TEXT NOT NULL DEFAULT 'slot', took_over TEXT, turn TEXT, pending_in TEXT,
    PRIMARY KEY (schedule_name, scheduled_at, namespace)
) STRICT, WITHOUT ROWID;
INSERT INTO schedule_occurrences VALUES('minutely.deferred','2027-01-05T19:50:00.000000Z','default','2027-01-05T19:50:21.332391Z','completed',NULL,'01a2e767-1195-7753-adea-b820483e9f10','2027-01-05T19:50:21.342810Z',NULL,NULL,'minutely.deferred','UTC','2027-01-05T19:50:21.332391Z',0,0,NULL,'slot',NULL,'now',NULL);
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
INSERT INTO blackops_links VALUES('01a2e767-13d1-724a-9c0f-eb966974b60b','01a2e767-141d-7312-ae23-f6f0b25eb80c');
INSERT INTO blackops_links VALUES('01a2e767-14fc-7147-933f-db19bc740d27','01a2e767-157a-76e6-a74e-e63419f9a38f');
INSERT INTO blackops_links VALUES('01a2e767-1524-739d-8926-4ab19f5327e2','01a2e767-156b-7592-8ad6-521d9ff8585d');
CREATE TABLE blackops_keys (
    id           TEXT PRIMARY KEY,
    fingerprint  TEXT NOT NULL,
    operation_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_keys VALUES('4fca1395-1060-5a17-4474-a382074cc443','21f00b5e-63aa-5b12-4a4e-5b6b5c3559d9','01a2e767-111c-73e4-bb33-213030828dc4');
CREATE TABLE blackops_gates (
    id           INTEGER PRIMARY KEY,
    needed_until TEXT,
    starts       TEXT NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_gates VALUES(4875238120996992752,NULL,'[[1799178621984779,1],[1799178622338961,1]]');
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
INSERT INTO blackops_queues VALUES('default','default','2027-01-05T19:50:21.686653Z',NULL,'[]',X'');
CREATE TABLE blackops_queue_events (
    id          TEXT PRIMARY KEY,
    occurred_at TEXT NOT NULL,
    namespace   TEXT NOT NULL,
    queue       TEXT NOT NULL,
    event       TEXT NOT NULL,
    limits      TEXT
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_queue_events VALUES('01a2e767-12f7-75a2-8ffc-39ee2ffbc618','2027-01-05T19:50:21.686653Z','default','default','queue.paused','null');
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
INSERT INTO blackops_history VALUES('01a2e767-111c-73e4-bb33-213030828dc4',0,'2027-01-05T19:50:21.420358Z',1,'step','pass','{"ended":{"ok":"\"open\""}}');
INSERT INTO blackops_history VALUES('01a2e767-111c-73e4-bb33-213030828dc4',1,'2027-01-05T19:50:21.427892Z',2,'signal','flow.answer','{"waiting":{"until":null}}');
INSERT INTO blackops_history VALUES('01a2e767-1152-76d7-83d6-5631e870a4fb',0,'2027-01-05T19:50:21.422812Z',1,'step','pass','{"ended":{"ok":"\"open\""}}');
INSERT INTO blackops_history VALUES('01a2e767-1152-76d7-83d6-5631e870a4fb',1,'2027-01-05T19:50:21.427892Z',2,'step','pass','{"ended":{"ok":"\"open\""}}');
INSERT INTO blackops_history VALUES('01a2e767-1152-76d7-83d6-5631e870a4fb',2,'2027-01-05T19:50:21.440101Z',3,'signal','flow.answer','{"waiting":{"until":null}}');
INSERT INTO blackops_history VALUES('01a2e767-126a-7759-b60c-a2457643b47e',0,'2027-01-05T19:50:21.608480Z',1,'step','pass','{"ended":{"ok":"\"open\""}}');
INSERT INTO blackops_history VALUES('01a2e767-13d1-724a-9c0f-eb966974b60b',0,'2027-01-05T19:50:21.974935Z',1,'step','reserve','{"ended":{"ok":"null"}}');
INSERT INTO blackops_history VALUES('01a2e767-13d1-724a-9c0f-eb966974b60b',1,'2027-01-05T19:50:21.982312Z',2,'call','billing/billing/invoices/create','{"called":{"call":"01a2e767-141d-7312-ae23-f6f0b25eb80c","order":"3c2c8e3a-a959-88cd-abb6-43e5ece1f906"}}');
INSERT INTO blackops_history VALUES('01a2e767-13d1-724a-9c0f-eb966974b60b',2,'2027-01-05T19:50:22.330487Z',2,'call','billing/billing/invoices/create','{"ended":{"answered":{"id":"01a2e767-141d-7312-ae23-f6f0b25eb80c","status":"failed","outcome":"handler_failed","result":{"application":"{\"BooksClosed\":{\"last\":5}}"}}}}');
INSERT INTO blackops_history VALUES('01a2e767-14fc-7147-933f-db19bc740d27',0,'2027-01-05T19:50:22.320538Z',1,'step','reserve','{"ended":{"ok":"null"}}');
INSERT INTO blackops_history VALUES('01a2e767-14fc-7147-933f-db19bc740d27',1,'2027-01-05T19:50:22.336471Z',2,'call','billing/billing/invoices/create','{"called":{"call":"01a2e767-157a-76e6-a74e-e63419f9a38f","order":"de4be2f7-7884-fa30-1459-4ac88cbcc401"}}');
INSERT INTO blackops_history VALUES('01a2e767-1524-739d-8926-4ab19f5327e2',0,'2027-01-05T19:50:22.320538Z',1,'call','billing/billing/invoices/remind','{"called":{"call":"01a2e767-156b-7592-8ad6-521d9ff8585d","order":"29862bae-45db-fc7a-a3e0-97f131974845"}}');
INSERT INTO blackops_history VALUES('01a2e767-1524-739d-8926-4ab19f5327e2',1,'2027-01-05T19:50:22.320538Z',1,'call','billing/billing/invoices/remind','{"ended":{"answered":{"id":"01a2e767-156b-7592-8ad6-521d9ff8585d","status":"accepted","outcome":"accepted"}}}');
CREATE TABLE blackops_letters (
    id           TEXT PRIMARY KEY,
    operation_id TEXT NOT NULL,
    sent_at      TEXT NOT NULL,
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,
    data         TEXT NOT NULL
) STRICT;
INSERT INTO blackops_letters VALUES('01a2e767-1323-74d1-bb84-7a1534187446','01a2e767-1152-76d7-83d6-5631e870a4fb','2027-01-05T19:50:21.729289Z','signal','flow.answer','{"text":"early"}');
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
CREATE TABLE blackops_purged_slots (
    schedule_name TEXT NOT NULL,
    namespace     TEXT NOT NULL,
    first_at      TEXT NOT NULL,
    last_at       TEXT NOT NULL,
    PRIMARY KEY (schedule_name, namespace)
) STRICT, WITHOUT ROWID;
CREATE TABLE blackops_tallies (
    namespace       TEXT NOT NULL,
    period          TEXT NOT NULL,
    at              TEXT NOT NULL,
    queue           TEXT NOT NULL,
    completed       INTEGER NOT NULL,
    retried         INTEGER NOT NULL,
    failed          INTEGER NOT NULL,
    started         INTEGER NOT NULL,
    fell_due        INTEGER NOT NULL,
    waited_ms       INTEGER NOT NULL,
    longest_wait_ms INTEGER NOT NULL,
    PRIMARY KEY (namespace, period, at, queue)
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_tallies VALUES('billing','day','2027-01-05T19:45:00.000000Z','default',0,0,1,1,1,152,152);
INSERT INTO blackops_tallies VALUES('billing','hour','2027-01-05T19:50:00.000000Z','default',0,0,1,1,1,152,152);
INSERT INTO blackops_tallies VALUES('billing','week','2027-01-05T18:00:00.000000Z','default',0,0,1,1,1,152,152);
INSERT INTO blackops_tallies VALUES('default','day','2027-01-05T19:45:00.000000Z','default',2,0,1,7,7,1048,283);
INSERT INTO blackops_tallies VALUES('default','hour','2027-01-05T19:50:00.000000Z','default',2,0,1,7,7,1048,283);
INSERT INTO blackops_tallies VALUES('default','week','2027-01-05T18:00:00.000000Z','default',2,0,1,7,7,1048,283);
INSERT INTO blackops_tallies VALUES('shop','day','2027-01-05T19:45:00.000000Z','default',1,0,1,4,4,372,160);
INSERT INTO blackops_tallies VALUES('shop','hour','2027-01-05T19:50:00.000000Z','default',1,0,1,4,4,372,160);
INSERT INTO blackops_tallies VALUES('shop','week','2027-01-05T18:00:00.000000Z','default',1,0,1,4,4,372,160);
CREATE TABLE blackops_catalog (
    address      TEXT PRIMARY KEY,
    built_at     TEXT NOT NULL,
    published_at TEXT NOT NULL,
    removed      INTEGER NOT NULL,
    policy       TEXT NOT NULL,
    target       TEXT
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_catalog VALUES('billing/billing/credit/check','2027-01-05T19:34:45.013450Z','2027-01-05T19:50:21.855913Z',0,'{"allow":["shop"],"mode":"sync","timeout_ms":3000,"limit":{},"cancel_with_caller":true}','{"operation_type":"credit.check","queue":"default","priority":0,"workflow":false,"gate":null,"retry":{"max_attempts":10,"backoff":{"secs":1,"nanos":0},"max_backoff":{"secs":300,"nanos":0},"timeout":{"secs":3600,"nanos":0}}}');
INSERT INTO blackops_catalog VALUES('billing/billing/invoices/create','2027-01-05T19:34:45.005944Z','2027-01-05T19:50:21.855913Z',0,'{"allow":["shop"],"mode":"sync","limit":{"rate":{"count":100,"period_ms":1000}},"cancel_with_caller":true}','{"operation_type":"invoice.create","queue":"default","priority":0,"workflow":false,"gate":null,"retry":{"max_attempts":10,"backoff":{"secs":1,"nanos":0},"max_backoff":{"secs":300,"nanos":0},"timeout":{"secs":3600,"nanos":0}}}');
INSERT INTO blackops_catalog VALUES('billing/billing/invoices/remind','2027-01-05T19:34:45.012687Z','2027-01-05T19:50:21.855913Z',0,'{"allow":["shop"],"mode":"async","limit":{},"cancel_with_caller":true}','{"operation_type":"invoice.remind","queue":"mail","priority":0,"workflow":false,"gate":null,"retry":{"max_attempts":10,"backoff":{"secs":1,"nanos":0},"max_backoff":{"secs":300,"nanos":0},"timeout":{"secs":3600,"nanos":0}}}');
INSERT INTO blackops_catalog VALUES('default/fixture/stage/perform','2027-01-05T19:34:54.717921Z','2027-01-05T19:50:21.384606Z',0,'{"allow":["default"],"mode":"sync","limit":{},"cancel_with_caller":true}','{"operation_type":"call.perform","queue":"default","priority":0,"workflow":false,"gate":null,"retry":{"max_attempts":1,"backoff":{"secs":1,"nanos":0},"max_backoff":{"secs":300,"nanos":0},"timeout":{"secs":3600,"nanos":0}}}');
CREATE TABLE blackops_calls (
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
INSERT INTO blackops_calls VALUES('01a2e767-141d-7312-ae23-f6f0b25eb80c','01a2e767-13d1-724a-9c0f-eb966974b60b','01a2e767-13d1-724a-9c0f-eb966974b60b','f3e725eb-bbcc-6a96-dd83-3de2748df792','5a5556b7-c5e4-1461-db2f-4899719c3dbd','2027-01-05T19:50:21.982312Z',NULL,1,'shop','billing','billing/billing/invoices/create','sync','{"allow":["shop"],"mode":"sync","limit":{"rate":{"count":100,"period_ms":1000}},"cancel_with_caller":true}');
INSERT INTO blackops_calls VALUES('01a2e767-156b-7592-8ad6-521d9ff8585d','01a2e767-1524-739d-8926-4ab19f5327e2','01a2e767-1524-739d-8926-4ab19f5327e2','8ad40040-097a-c84f-5df7-33b06e0394ce',NULL,'2027-01-05T19:50:22.320538Z',NULL,1,'shop','billing','billing/billing/invoices/remind','async','{"allow":["shop"],"mode":"async","limit":{},"cancel_with_caller":true}');
INSERT INTO blackops_calls VALUES('01a2e767-157a-76e6-a74e-e63419f9a38f','01a2e767-14fc-7147-933f-db19bc740d27','01a2e767-14fc-7147-933f-db19bc740d27','524a3488-3d42-33c4-8bb8-a636d11fb6ba','0ec3d89c-9601-a1c8-3056-53e2c9bb02ec','2027-01-05T19:50:22.336471Z',NULL,1,'shop','billing','billing/billing/invoices/create','sync','{"allow":["shop"],"mode":"sync","limit":{"rate":{"count":100,"period_ms":1000}},"cancel_with_caller":true}');
CREATE TABLE blackops_callers (
    call_id        TEXT NOT NULL,
    operation_id   TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    attached       INTEGER NOT NULL,
    waits          INTEGER NOT NULL,
    PRIMARY KEY (call_id, operation_id)
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_callers VALUES('01a2e767-141d-7312-ae23-f6f0b25eb80c','01a2e767-13d1-724a-9c0f-eb966974b60b','01a2e767-13d1-724a-9c0f-eb966974b60b',1,1);
INSERT INTO blackops_callers VALUES('01a2e767-156b-7592-8ad6-521d9ff8585d','01a2e767-1524-739d-8926-4ab19f5327e2','01a2e767-1524-739d-8926-4ab19f5327e2',1,0);
INSERT INTO blackops_callers VALUES('01a2e767-157a-76e6-a74e-e63419f9a38f','01a2e767-14fc-7147-933f-db19bc740d27','01a2e767-14fc-7147-933f-db19bc740d27',1,1);
CREATE TABLE blackops_open_calls (
    id                 TEXT PRIMARY KEY,
    gate               INTEGER NOT NULL,
    lane               INTEGER NOT NULL,
    requested_at       TEXT NOT NULL,
    deadline_at        TEXT,
    watched            INTEGER NOT NULL,
    cancel_with_caller INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO blackops_open_calls VALUES('01a2e767-156b-7592-8ad6-521d9ff8585d',2993229084745707122,8558202359040734096,'2027-01-05T19:50:22.320538Z',NULL,0,1);
INSERT INTO blackops_open_calls VALUES('01a2e767-157a-76e6-a74e-e63419f9a38f',4875238120996992752,4351053264071074268,'2027-01-05T19:50:22.336471Z',NULL,0,1);
CREATE TABLE blackops_call_ends (
    id       TEXT PRIMARY KEY,
    ended_at TEXT NOT NULL,
    gate     INTEGER,
    broke    INTEGER NOT NULL,
    outcome  TEXT NOT NULL,
    result   TEXT
) STRICT;
INSERT INTO blackops_call_ends VALUES('01a2e767-141d-7312-ae23-f6f0b25eb80c','2027-01-05T19:50:22.144680Z',NULL,0,'handler_failed','{"application":"{\"BooksClosed\":{\"last\":5}}"}');
CREATE TABLE blackops_chores (
    kind         TEXT NOT NULL,
    id           TEXT NOT NULL,
    operation_id TEXT NOT NULL,
    lane         INTEGER NOT NULL,
    PRIMARY KEY (kind, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX blackops_attempts_unhappy ON blackops_attempts (state, operation_id)
    WHERE state <> 'completed' AND retry_at IS NULL;
CREATE INDEX blackops_attempts_parked ON blackops_attempts (retry_at) WHERE state = 'parked';
CREATE INDEX blackops_occurrences_pending ON schedule_occurrences (namespace, pending_id)
    WHERE pending_id IS NOT NULL;
CREATE INDEX blackops_keys_operation ON blackops_keys (operation_id);
CREATE INDEX blackops_tickets_line ON blackops_tickets (gate, holds, position, id);
CREATE INDEX blackops_letters_operation ON blackops_letters (operation_id);
CREATE INDEX blackops_schedules_due ON schedule_states (operation_type, next_at)
    WHERE next_at IS NOT NULL;
CREATE INDEX blackops_schedules_ahead ON schedule_states (cursor_at) WHERE cron IS NOT NULL;
CREATE INDEX blackops_occurrences_line
    ON schedule_occurrences (state, pending_in, scheduled_at) WHERE pending_in IS NOT NULL;
CREATE UNIQUE INDEX blackops_calls_key ON blackops_calls (key) WHERE key IS NOT NULL;
CREATE INDEX blackops_callers_correlation ON blackops_callers (correlation_id);
CREATE INDEX blackops_open_calls_gate ON blackops_open_calls (gate);
CREATE INDEX blackops_open_calls_deadline ON blackops_open_calls (deadline_at)
    WHERE deadline_at IS NOT NULL;
CREATE INDEX blackops_call_ends_circuit ON blackops_call_ends (gate, ended_at, id)
    WHERE gate IS NOT NULL;
CREATE INDEX blackops_operations_lane ON blackops_operations (lane, id) WHERE lane > 0;
CREATE INDEX blackops_call_ends_unhappy ON blackops_call_ends (id) WHERE outcome <> 'completed';
COMMIT;
