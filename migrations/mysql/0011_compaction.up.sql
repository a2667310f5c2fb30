-- One row for each erasure whose bytes may still be in the files.

CREATE TABLE IF NOT EXISTS compaction_requests (
    token VARBINARY(32) NOT NULL PRIMARY KEY
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
