-- Contacts. Each is one document; the other columns are for lookups and filters.

CREATE TABLE contacts (
    id          INTEGER PRIMARY KEY,
    name        BLOB NOT NULL UNIQUE,
    shard       INTEGER NOT NULL,
    team        BLOB NOT NULL,
    tags        BLOB NOT NULL,
    search_text BLOB NOT NULL,
    doc         BLOB NOT NULL
);

CREATE INDEX contacts_shard ON contacts (shard);

-- The contact lock is a row lock on this table's single row.
CREATE TABLE contact_state (
    id  INTEGER PRIMARY KEY,
    doc BLOB NOT NULL
);

INSERT INTO contact_state (id, doc) VALUES (1, '{}');
