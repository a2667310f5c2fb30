-- Schema version 2 as the first release created it. Never change this file.
CREATE TABLE schema_versions (version INTEGER NOT NULL PRIMARY KEY);
CREATE TABLE IF NOT EXISTS log_events (
    id  VARBINARY(64) NOT NULL PRIMARY KEY,
    doc LONGBLOB NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
CREATE TABLE IF NOT EXISTS log_rows (
    id      VARBINARY(64) NOT NULL PRIMARY KEY,
    route   BIGINT NOT NULL,
    status  TINYINT NOT NULL,
    updated BIGINT NOT NULL,
    ref     VARBINARY(128),
    doc     LONGBLOB,
    KEY log_rows_ref (ref)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
CREATE TABLE IF NOT EXISTS log_routes (
    id         BIGINT NOT NULL PRIMARY KEY,
    source     LONGBLOB,
    event      LONGBLOB,
    rule       LONGBLOB,
    channel    LONGBLOB,
    channel_id BIGINT NOT NULL,
    KEY log_routes_source (source(128)),
    KEY log_routes_event (event(128)),
    KEY log_routes_rule (rule(128)),
    KEY log_routes_channel (channel(128))
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
CREATE TABLE IF NOT EXISTS log_counts (
    level  TINYINT NOT NULL,
    start  BIGINT NOT NULL,
    route  BIGINT NOT NULL,
    status TINYINT NOT NULL,
    n      BIGINT NOT NULL,
    PRIMARY KEY (level, start, route, status),
    KEY log_counts_empty (n),
    KEY log_counts_waiting (status, level)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
CREATE TABLE IF NOT EXISTS log_lock (
    id TINYINT NOT NULL PRIMARY KEY
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
INSERT IGNORE INTO log_lock (id) VALUES (1);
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
CREATE TABLE IF NOT EXISTS catalog_state (
    id  TINYINT NOT NULL PRIMARY KEY,
    doc LONGBLOB NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
INSERT IGNORE INTO catalog_state (id, doc) VALUES (1, '{}');
INSERT INTO schema_versions (version) VALUES (1), (2);
