-- Sums for the console's charts. Each period has a row for each of its steps and each queue.
CREATE TABLE blackops.tallies (
    at              timestamptz NOT NULL,
    completed       bigint NOT NULL,
    retried         bigint NOT NULL,
    failed          bigint NOT NULL,
    started         bigint NOT NULL,
    fell_due        bigint NOT NULL,
    waited_ms       bigint NOT NULL,
    longest_wait_ms bigint NOT NULL,
    namespace       text NOT NULL,
    period          text NOT NULL,
    queue           text NOT NULL,
    PRIMARY KEY (namespace, period, at, queue)
) WITH (fillfactor = 70);
