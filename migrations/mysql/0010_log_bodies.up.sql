-- Package store explains log_bodies.

CREATE TABLE IF NOT EXISTS log_bodies (
    id       VARBINARY(64) NOT NULL PRIMARY KEY,
    event_id VARBINARY(64) NOT NULL,
    doc      LONGBLOB NOT NULL,
    KEY log_bodies_event (event_id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;
