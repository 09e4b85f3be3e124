-- Pauses, schedules made at run time, and slots that wait for their turn.

ALTER TABLE blackops.schedule_states
    ADD paused_at      timestamptz,
    ADD next_at        timestamptz,
    ADD operation_type text,
    ADD cron           text,
    ADD timezone       text,
    ADD value          text;
CREATE INDEX schedule_states_due ON blackops.schedule_states (operation_type, next_at)
    WHERE next_at IS NOT NULL;
CREATE INDEX schedule_states_ahead ON blackops.schedule_states (cursor_at) WHERE cron IS NOT NULL;

-- `pending_in` repeats the name until the operation has ended. No other index has that column, so
-- a query for unfinished occurrences cannot be planned as a walk through history.
ALTER TABLE blackops.schedule_occurrences
    ADD source     text NOT NULL DEFAULT 'slot',
    ADD took_over  text,
    ADD turn       text,
    ADD pending_in text COLLATE "C";
UPDATE blackops.schedule_occurrences SET pending_in = schedule_name WHERE pending_id IS NOT NULL;
CREATE INDEX schedule_occurrences_line
    ON blackops.schedule_occurrences (state, pending_in, scheduled_at) WHERE pending_in IS NOT NULL;

CREATE TABLE blackops.purged_slots (
    first_at      timestamptz NOT NULL,
    last_at       timestamptz NOT NULL,
    schedule_name text COLLATE "C" NOT NULL,
    namespace     text NOT NULL,
    PRIMARY KEY (schedule_name, namespace)
);
-- Earlier purges left no trace, and each state had its own retention. So any slot that has been
-- evaluated and has no record may have run.
INSERT INTO blackops.purged_slots (schedule_name, namespace, first_at, last_at)
SELECT schedule_name, namespace, date_trunc('minute', coalesce(first_evaluated_at, 'epoch')), cursor_at
FROM blackops.schedule_states;
