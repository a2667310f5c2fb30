-- One row for each erasure whose bytes may still be in the files.

CREATE TABLE compaction_requests (
    token TEXT NOT NULL PRIMARY KEY
);
