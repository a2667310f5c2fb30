-- The catalog. Each object is one document; the other columns are its lookup keys.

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

-- The catalog lock is a row lock on this table's single row.
CREATE TABLE catalog_state (
    id  INTEGER PRIMARY KEY,
    doc BLOB NOT NULL
);

INSERT INTO catalog_state (id, doc) VALUES (1, '{}');
