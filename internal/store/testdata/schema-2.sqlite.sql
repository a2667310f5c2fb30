-- Schema version 2 as the first release created it. Never change this file.
CREATE TABLE schema_versions (version INTEGER NOT NULL PRIMARY KEY);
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
CREATE TABLE catalog_objects (
    kind     TEXT NOT NULL,
    id       INTEGER NOT NULL,
    name     BLOB NOT NULL,
    key_hash TEXT UNIQUE,
    ends     INTEGER,
    doc      BLOB NOT NULL,
    PRIMARY KEY (kind, id),
    UNIQUE (kind, name)
);
CREATE INDEX catalog_objects_ends ON catalog_objects (ends) WHERE ends IS NOT NULL;
CREATE TABLE catalog_state (
    id  INTEGER PRIMARY KEY,
    doc BLOB NOT NULL
);
INSERT INTO catalog_state (id, doc) VALUES (1, '{}');
INSERT INTO schema_versions (version) VALUES (1), (2);
