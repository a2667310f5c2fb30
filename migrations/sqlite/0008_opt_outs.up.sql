-- The copy of the opt-out bucket. An id is the hash of a contact or an address, a dot, and the hash of a category.

CREATE TABLE opt_outs (
    id         TEXT NOT NULL PRIMARY KEY,
    state      INTEGER NOT NULL,
    category   TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    doc        BLOB NOT NULL
);

CREATE INDEX opt_outs_state ON opt_outs (state, created_at, id);
