CREATE TABLE blackops.tallies (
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
