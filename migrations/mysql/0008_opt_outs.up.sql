-- The copy of the opt-out bucket. An id is the hash of a contact or an address, a dot, and the hash of a category.

CREATE TABLE IF NOT EXISTS opt_outs (
    id         VARBINARY(33) NOT NULL PRIMARY KEY,
    state      TINYINT NOT NULL,
    category   VARBINARY(256) NOT NULL,
    created_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    doc        BLOB NOT NULL,
    KEY opt_outs_state (state, created_at, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
