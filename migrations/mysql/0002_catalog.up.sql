-- The catalog. Each object is one document; the other columns are its lookup keys.

CREATE TABLE IF NOT EXISTS catalog_objects (
    kind     VARBINARY(16) NOT NULL,
    id       BIGINT NOT NULL,
    name     VARBINARY(760) NOT NULL,
    key_hash VARBINARY(64),
    ends     BIGINT,
    doc      LONGBLOB NOT NULL,
    PRIMARY KEY (kind, id),
    UNIQUE KEY catalog_objects_name (kind, name),
    UNIQUE KEY catalog_objects_key_hash (key_hash),
    KEY catalog_objects_ends (ends)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
--bun:split
-- The catalog lock is a row lock on this table's single row.
CREATE TABLE IF NOT EXISTS catalog_state (
    id  TINYINT NOT NULL PRIMARY KEY,
    doc LONGBLOB NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
--bun:split
INSERT IGNORE INTO catalog_state (id, doc) VALUES (1, '{}');
