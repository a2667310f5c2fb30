-- Package store explains log_bodies.

CREATE TABLE log_bodies (
    id       TEXT PRIMARY KEY,
    event_id TEXT,
    doc      BLOB
);

CREATE INDEX log_bodies_event ON log_bodies (event_id);
