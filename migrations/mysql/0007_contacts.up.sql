-- Contacts. Each is one document; the other columns are for lookups and filters.

CREATE TABLE IF NOT EXISTS contacts (
    id          BIGINT NOT NULL PRIMARY KEY,
    name        VARBINARY(760) NOT NULL,
    shard       SMALLINT NOT NULL,
    team        VARBINARY(760) NOT NULL,
    tags        BLOB NOT NULL,
    search_text BLOB NOT NULL,
    doc         MEDIUMBLOB NOT NULL,
    UNIQUE KEY contacts_name (name),
    KEY contacts_shard (shard)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
--bun:split
-- The contact lock is a row lock on this table's single row.
CREATE TABLE IF NOT EXISTS contact_state (
    id  TINYINT NOT NULL PRIMARY KEY,
    doc LONGBLOB NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
--bun:split
INSERT IGNORE INTO contact_state (id, doc) VALUES (1, '{}');
