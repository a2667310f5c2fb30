-- The message log. Package store explains how these tables work together.
-- All text is binary, so that it is stored and compared byte for byte regardless of server defaults.

CREATE TABLE IF NOT EXISTS log_events (
    id  VARBINARY(64) NOT NULL PRIMARY KEY,
    doc LONGBLOB NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
--bun:split
CREATE TABLE IF NOT EXISTS log_rows (
    id      VARBINARY(64) NOT NULL PRIMARY KEY,
    route   BIGINT NOT NULL,
    status  TINYINT NOT NULL,
    updated BIGINT NOT NULL,
    ref     VARBINARY(128),
    doc     LONGBLOB,
    KEY log_rows_ref (ref)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
--bun:split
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
--bun:split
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
--bun:split
-- The log's write lock is a row lock on this table's single row.
CREATE TABLE IF NOT EXISTS log_lock (
    id TINYINT NOT NULL PRIMARY KEY
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
--bun:split
INSERT IGNORE INTO log_lock (id) VALUES (1);
