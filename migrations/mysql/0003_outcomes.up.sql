-- Package store explains log_outcomes and log_event_names.

CREATE TABLE IF NOT EXISTS log_outcomes (
    status TINYINT NOT NULL,
    start  BIGINT NOT NULL,
    route  BIGINT NOT NULL,
    n      BIGINT NOT NULL,
    latest BIGINT NOT NULL,
    reason VARBINARY(1024),
    PRIMARY KEY (status, start, route)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
--bun:split
CREATE TABLE IF NOT EXISTS log_event_names (
    id       VARBINARY(64) NOT NULL PRIMARY KEY,
    name_key VARBINARY(128) NOT NULL,
    KEY log_event_names_key (name_key)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
--bun:split
-- One random value, which tells this database from others.
CREATE TABLE IF NOT EXISTS database_identity (
    id    TINYINT NOT NULL PRIMARY KEY,
    token VARBINARY(64) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
--bun:split
INSERT IGNORE INTO database_identity (id, token) VALUES (1, HEX(RANDOM_BYTES(16)));
