-- The twin of the PostgreSQL script.

ALTER TABLE blackops.schedule_states ADD paused_at TEXT;
ALTER TABLE blackops.schedule_states ADD next_at TEXT;
ALTER TABLE blackops.schedule_states ADD operation_type TEXT;
ALTER TABLE blackops.schedule_states ADD cron TEXT;
ALTER TABLE blackops.schedule_states ADD timezone TEXT;
ALTER TABLE blackops.schedule_states ADD value TEXT;
CREATE INDEX blackops_schedules_due ON blackops.schedule_states (operation_type, next_at)
    WHERE next_at IS NOT NULL;
CREATE INDEX blackops_schedules_ahead ON blackops.schedule_states (cursor_at) WHERE cron IS NOT NULL;

ALTER TABLE blackops.schedule_occurrences ADD source TEXT NOT NULL DEFAULT 'slot';
ALTER TABLE blackops.schedule_occurrences ADD took_over TEXT;
ALTER TABLE blackops.schedule_occurrences ADD turn TEXT;
ALTER TABLE blackops.schedule_occurrences ADD pending_in TEXT;
UPDATE blackops.schedule_occurrences SET pending_in = schedule_name WHERE pending_id IS NOT NULL;
CREATE INDEX blackops_occurrences_line
    ON blackops.schedule_occurrences (state, pending_in, scheduled_at) WHERE pending_in IS NOT NULL;

CREATE TABLE blackops.purged_slots (
    schedule_name TEXT NOT NULL,
    namespace     TEXT NOT NULL,
    first_at      TEXT NOT NULL,
    last_at       TEXT NOT NULL,
    PRIMARY KEY (schedule_name, namespace)
) STRICT, WITHOUT ROWID;
INSERT INTO blackops.purged_slots (schedule_name, namespace, first_at, last_at)
SELECT schedule_name, namespace,
       substr(coalesce(first_evaluated_at, '1970-01-01T00:00'), 1, 16) || ':00.000000Z', cursor_at
FROM blackops.schedule_states;
