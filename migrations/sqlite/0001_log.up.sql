-- The message log. Package store explains how these tables work together.

CREATE TABLE log_events (
    id  TEXT PRIMARY KEY,
    doc BLOB
);

CREATE TABLE log_rows (
    id      TEXT PRIMARY KEY,
    route   INTEGER,
    status  INTEGER,
    updated INTEGER,
    ref     BLOB,
    doc     BLOB
);

CREATE INDEX log_rows_ref ON log_rows (ref, id) WHERE ref IS NOT NULL;

CREATE TABLE log_routes (
    id         INTEGER PRIMARY KEY,
    source     BLOB,
    event      BLOB,
    rule       BLOB,
    channel    BLOB,
    channel_id INTEGER
);

CREATE INDEX log_routes_source ON log_routes (source);
CREATE INDEX log_routes_event ON log_routes (event);
CREATE INDEX log_routes_rule ON log_routes (rule);
CREATE INDEX log_routes_channel ON log_routes (channel);

CREATE TABLE log_counts (
    level  INTEGER,
    start  INTEGER,
    route  INTEGER,
    status INTEGER,
    n      INTEGER,
    PRIMARY KEY (level, start, route, status)
) WITHOUT ROWID;

CREATE INDEX log_counts_empty ON log_counts (n) WHERE n = 0;
CREATE INDEX log_counts_waiting ON log_counts (level, status) WHERE level = 0 AND status IN (1, 2);
