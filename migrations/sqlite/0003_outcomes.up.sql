-- Package store explains log_outcomes and log_event_names.

CREATE TABLE log_outcomes (
    status INTEGER,
    start  INTEGER,
    route  INTEGER,
    n      INTEGER,
    latest INTEGER,
    reason BLOB,
    PRIMARY KEY (status, start, route)
) WITHOUT ROWID;

CREATE TABLE log_event_names (
    id       TEXT PRIMARY KEY,
    name_key BLOB
) WITHOUT ROWID;

CREATE INDEX log_event_names_key ON log_event_names (name_key, id);

-- One random value, which tells this database from others.
CREATE TABLE database_identity (
    id    INTEGER PRIMARY KEY,
    token TEXT NOT NULL
);

INSERT INTO database_identity (id, token) VALUES (1, HEX(RANDOMBLOB(16)));
